"""Refits of an unpenalised global model to several folds at once, each starting from the fit to all rows.

The maximum of the likelihood does not depend on where the climb starts, so nothing leaks from the rows left out.
"""

from dataclasses import replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.observing import Observations
from locallogit.engine.solver.row_sums import ThreadedLikelihoods
from locallogit.models.base import Model
from locallogit.models.global_.estimation import build_objective
from locallogit.models.global_.model import GlobalModel

TOLERANCE = 1e-4  # of the last step, which leaves an error of about its square
MOST_VARIANCE_GROWTH = 100


class WarmRefits:
    def __init__(self, model: GlobalModel, observations: Observations) -> None:
        self._model, self._sampling = model, observations.sampling
        self._objective = build_objective(model.fitted.basis, observations, "none")

    @classmethod
    def of(cls, model: Model, observations: Observations) -> "WarmRefits | None":
        return cls(model, observations) if isinstance(model, GlobalModel) and model.fit.penalty == "none" else None

    def refit(self, counts: Floats) -> list[Model | None]:
        """For each row of `counts`, a model good only for its `log_odds`, or None if it must be trained in full."""
        model, fitted = self._model, self._model.fitted
        weights = counts if self._sampling is None else counts * self._sampling
        likelihoods = ThreadedLikelihoods(self._objective.design, weights)
        start = np.tile(fitted.coefficients, (len(counts), 1))
        solution = self._objective.maximise(likelihoods, start, tolerance=TOLERANCE, flat=1e-5, max_steps=10)
        # Separation shows as no convergence. But a coefficient whose rows were all left out would quietly keep its
        # starting value, and shows only in its variance.
        growth = solution.covariance.diagonal(axis1=1, axis2=2) / (fitted.model_root**2).sum(axis=1)
        sound = solution.converged & ((growth > 0) & (growth < MOST_VARIANCE_GROWTH)).all(axis=1)
        return [
            GlobalModel(model.options, model.encoding, model.fit, replace(fitted, coefficients=own), 0) if ok else None
            for own, ok in zip(solution.coefficients, sound, strict=True)
        ]
