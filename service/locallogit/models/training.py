"""What a kind of model does with training rows. What it then predicts with is its `Model`, which knows none of this."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from locallogit.encoding.bins import SAMPLE_ROWS, random_rows
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.learning import Chosen, TrainingSet
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.schemas.inference import CoefficientTable, IntervalMethod, TermTests
from locallogit.tables.table import Table

Trained = TypeVar("Trained", bound=Model)

INSTEAD = 'Predict with "explain": true for the odds ratios at a row, or fit a global model.'


class Kind(ABC, Generic[Trained, Chosen]):
    model: type[Trained]

    def encoding_class(self, options: Chosen) -> type[Encoding]:
        return self.model.encoding_class

    @abstractmethod
    def train(self, training: TrainingSet[Chosen]) -> Trained: ...

    @abstractmethod
    def seconds_to_train(self, training: TrainingSet[Chosen]) -> float:
        """Roughly, on one core. A formula or an option that would make it take too long is refused here."""

    def refit(self, model: Trained, training: TrainingSet[Chosen]) -> Model:
        """For a fold of a cross-validation, which asks only for `log_odds`. Every choice is made afresh."""
        return self.train(training)

    def refuse_design(self, design: Design, limits: Limits) -> None:
        """Called before the design matrix is built."""

    def coefficient_table(
        self, model: Trained, table: Table, level: float, method: IntervalMethod | None, limits: Limits
    ) -> CoefficientTable:
        raise Refusal("invalid_request", f"This {model.fit.kind} model has no coefficients.", hint=INSTEAD)

    def term_tests(self, model: Trained, table: Table, limits: Limits) -> TermTests:
        raise Refusal("invalid_request", f"This {model.fit.kind} model has no tests of terms.", hint=INSTEAD)


def with_mean_probability(model: Trained, rows: Observations) -> Trained:
    """A local model gets the share of events, which its mean is near: scoring its rows could outlast the fit."""
    if model.has_windows:
        mean = rows.mean(rows.outcome)
    else:
        rows = rows.take(random_rows(len(rows), SAMPLE_ROWS))
        risks = expit(model.log_odds(Queries.of(rows)))
        answered = np.flatnonzero(~np.isnan(risks))
        mean = rows.take(answered).mean(risks[answered])
    model.fit = model.fit.model_copy(update={"mean_probability": mean if np.isfinite(mean) else None})
    return model
