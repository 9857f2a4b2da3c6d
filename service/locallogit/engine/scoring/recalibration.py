"""The line a + b × log-odds that suits new rows, and the errors of the model that results.

The line is fitted to the old model's log-odds, errors and all. So it takes out whatever part of those errors is
itself a line in the log-odds, and puts its own error in their place.
"""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.solver.newton import maximise
from locallogit.errors import Refusal

LEAST_SPREAD = 1e-8  # log-odds closer together than this differ only by rounding


@dataclass(frozen=True)
class LineFit:
    intercept: float
    slope: float
    root: Floats  # (2, 2): L, where LLᵀ is the covariance of the two
    projection: Floats  # (2, rows): times any values of the rows, this gives the line that the fit would see in them

    @property
    def std_errors(self) -> list[float]:
        return [float(error) for error in np.linalg.norm(self.root, axis=1)]


def fit_line(sample: Observations, log_odds: Floats, *, with_slope: bool) -> LineFit:
    if not sample.has_both_outcomes:
        detail = "Recalibration needs both events and non-events, and these rows have only one of them."
        raise Refusal("invalid_outcome", detail)
    hint = 'Use "method": "intercept", or more rows.'
    if with_slope and np.ptp(log_odds) < LEAST_SPREAD:
        raise Refusal("invalid_request", "The model gives every row the same risk, so there is no slope.", hint=hint)

    centre, rate = sample.mean(log_odds), sample.mean(sample.outcome)
    design = np.array([np.ones(len(log_odds)), log_odds - centre])
    start = np.array([[np.log(rate / (1 - rate)), 0.0 if with_slope else 1.0]])
    likelihood = Likelihoods(design * signs(sample.outcome), sample.weights[None])
    solution = maximise(likelihood, start, free=np.array([[True, with_slope]]), flat=1e-9 * with_slope)
    if not solution.converged[0]:
        detail = "The model's risks separate these events from the non-events, so the line has no finite estimate."
        raise Refusal("invalid_outcome", detail, hint=hint if with_slope else None)

    coefficients, covariance = solution.coefficients[0], solution.covariance[0]
    risk = expit(coefficients @ design)
    projection = covariance @ (design * (sample.weights * risk * (1 - risk)))
    if sample.survey:
        scores = sample.weights * (sample.outcome - risk)
        covariance = covariance @ sample.survey.meat(design, scores[None])[0] @ covariance
    variances, directions = np.linalg.eigh(covariance)
    uncentre = np.array([[1, -centre], [0, 1]])
    intercept, slope = (uncentre @ coefficients).tolist()
    root = uncentre @ (directions * np.sqrt(np.maximum(variances, 0)))
    return LineFit(intercept, slope, root, uncentre @ projection)
