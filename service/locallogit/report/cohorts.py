"""The rows that a model was fitted to and those that it was scored on, described side by side."""

from dataclasses import dataclass

import numpy as np

from locallogit.analyses.scoring import Scoring
from locallogit.analyses.subject import Subject
from locallogit.encoding.inputs import Input
from locallogit.engine.observations import Observations
from locallogit.models.base import Model
from locallogit.plots.labels import column_label, show
from locallogit.report.numbers import UNDEFINED, count, figure, share
from locallogit.schemas.datasets import Dataset
from locallogit.schemas.evaluation import ReportRequest
from locallogit.tables.table import Table

LEVELS_SHOWN = 6


@dataclass(frozen=True)
class Cohort:
    """`dataset`, `table` and `rows` are None if the dataset has been deleted."""

    heading: str
    subset: str | None
    rows_used: int
    rows_dropped: int
    dataset: Dataset | None = None
    table: Table | None = None
    rows: Observations | None = None

    @property
    def events(self) -> str:
        if self.rows is None:
            return UNDEFINED
        events, size = self.rows.repeats[self.rows.outcome].sum(), self.rows.size
        weighted = "" if self.rows.sampling is None else f"; {share(self.rows.mean(self.rows.outcome))} weighted"
        return f"{count(events)} of {count(size)} ({share(events / size)}{weighted})"

    def summary(self, column: Input) -> str:
        """The shares of the commonest levels, or the median and quartiles."""
        if self.table is None or self.rows is None:
            return UNDEFINED
        values, weights = column.conform(self.table)[self.rows.source_rows], self.rows.weights
        known = values >= 0 if column.has_levels else ~np.isnan(values)
        gaps = "" if known.all() else f"{share(self.rows.mean(~known))} missing" + " or new" * column.has_levels
        if not known.any():
            return gaps
        if column.has_levels or 0 < len(column.values) <= 2 or column.is_discrete:
            distinct, codes = np.unique(values[known], return_inverse=True)
            shares = np.bincount(codes, weights[known]) / weights.sum()
            shown = np.sort(np.argsort(-shares)[:LEVELS_SHOWN])
            parts = [f"{show(column.cell(distinct[code].item()))}: {share(shares[code])}" for code in shown]
            parts += [f"{len(shares) - len(shown):,} more"] * (len(shares) > len(shown))
        else:
            quartiles = np.quantile(values[known], [0.5, 0.25, 0.75], weights=weights[known], method="inverted_cdf")
            parts = ["{} ({} to {})".format(*(_value(column, value) for value in quartiles.tolist()))]
        return "; ".join(filter(None, [*parts, gaps]))


@dataclass(frozen=True)
class Predictor:
    name: str
    label: str
    accepts: str
    summaries: list[str]  # one for each cohort


def cohorts_of(subject: Subject, request: ReportRequest, scoring: Scoring) -> list[Cohort]:
    fit, origin, describe = subject.model.fit, subject.origin, subject.describe_dataset
    assert origin is not None and describe is not None
    stage = "Development" if fit is subject.model.first_fit else "Recalibration"
    if origin.dataset_id is None or not subject.has_rows:
        cohorts = [Cohort(stage, fit.subset, fit.rows_used, fit.rows_dropped)]
    else:
        dataset = describe(origin.dataset_id)
        cohorts = [
            Cohort(stage, fit.subset, fit.rows_used, fit.rows_dropped, dataset, subject.training, subject.observations)
        ]
    if request.dataset_id is not None:
        scored, asked = int(scoring.scored_rows.sum()), int(scoring.within.sum())
        source = describe(request.dataset_id), subject.held_out, scoring.forecasts[0].sample
        cohorts.append(Cohort("Evaluation", request.subset, scored, asked - scored, *source))
    return cohorts


def predictors(model: Model, cohorts: list[Cohort]) -> list[Predictor]:
    return [
        Predictor(name, column_label(model, name), _accepts(column), [cohort.summary(column) for cohort in cohorts])
        for name, column in model.encoding.inputs.items()
    ]


def _accepts(column: Input) -> str:
    if column.has_levels:
        return f"{len(column.levels):,} level{'s' * (len(column.levels) != 1)}"
    shown = column.as_shown
    return UNDEFINED if shown.min is None else " to ".join(_value(column, end) for end in shown.bounds)


def _value(column: Input, value: float) -> str:
    return str(column.cell(value))[:7] if column.type == "date" else figure(value)
