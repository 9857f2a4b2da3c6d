"""Residuals of the training rows, as R gives them, with each row's influence on a model that has coefficients."""

from dataclasses import dataclass

import numpy as np

from locallogit import progress
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats, Integers, finite
from locallogit.encoding.encoding import Queries
from locallogit.encoding.observing import observe
from locallogit.engine.observations import BinomialRows
from locallogit.models.base import Model
from locallogit.schemas.inference import ResidualPage, ResidualRow, ResidualsRequest, ResidualSummary, ResidualType
from locallogit.tables.table import Table


@dataclass(frozen=True)
class Residuals:
    """One entry for each dataset row that the fit used. A number that is undefined is NaN."""

    source_rows: Integers  # counted from zero
    fitted: Floats
    residual: Floats
    leverage: Floats
    cooks_distance: Floats

    def __len__(self) -> int:
        return len(self.source_rows)

    @property
    def summary(self) -> ResidualSummary:
        known = self.residual[np.isfinite(self.residual)]
        known = known if len(known) else np.array([np.nan])
        low, q1, median, q3, high = map(finite, np.quantile(known, [0, 0.25, 0.5, 0.75, 1]))
        return ResidualSummary(min=low, q1=q1, median=median, mean=finite(known.mean()), q3=q3, max=high)

    def rows(self, start: int, stop: int) -> list[ResidualRow]:
        columns = (self.source_rows + 1, self.fitted, self.residual, self.leverage, self.cooks_distance)
        return [
            ResidualRow(row=row, fitted=finite(p), residual=finite(r), leverage=finite(h), cooks_distance=finite(d))
            for row, p, r, h, d in zip(*(column[start:stop].tolist() for column in columns), strict=True)
        ]


def analyse(subject: Subject, request: ResidualsRequest) -> ResidualPage:
    found = residuals(subject.model, subject.training, request.type)
    start, stop, following = request.window(len(found))
    return ResidualPage(type=request.type, summary=found.summary, items=found.rows(start, stop), next=following)


def residuals(model: Model, table: Table, type: ResidualType) -> Residuals:
    """`table` is the model's training data."""
    observations = observe(model.encoding, table)
    rows = BinomialRows.gather(observations)
    source_rows = observations.source_rows[rows.first]
    queries = Queries.of(observations)
    progress.expect(model.seconds_to_predict(queries, None))
    log_odds = model.log_odds(queries)[rows.first]
    events, non_events, total = rows.events, rows.non_events, rows.events + rows.non_events
    with np.errstate(all="ignore"):
        # p and 1 − p each come from the log-odds, so that neither is lost to rounding.
        log_p, log_q = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
        p, q = np.exp(log_p), np.exp(log_q)
        response = (events * q - non_events * p) / total
        pearson = np.where(response == 0, 0, response * np.sqrt(total / (p * q)))
        residual = pearson if type == "pearson" else response
        if type == "deviance":
            deviance = 2 * (rows.saturated() - events * log_p - non_events * log_q)
            residual = np.sign(response) * np.sqrt(np.maximum(deviance, 0))

        leverage = np.minimum(total * p * q * model.likelihood_variances(queries)[rows.first], 1)
        cooks_distance = (pearson / (1 - leverage)) ** 2 * leverage / leverage.sum()
        cooks_distance[leverage > 1 - 1e-6] = np.nan  # without the row, its coefficient has no estimate
    return Residuals(source_rows, p, residual, leverage, cooks_distance)
