"""How much the risk changes with a column: mean predictions with its value set in every row, and their errors.

Errors are by the delta method, with the rows held fixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import isnan, prod

import numpy as np

from locallogit import progress
from locallogit.analyses.effects import input_named, read_cell
from locallogit.analyses.population import Population, Setting, population_of, queries_at, with_setting
from locallogit.analyses.subgroups import subgroups
from locallogit.analyses.subject import Subject
from locallogit.analyses.support import support_notices
from locallogit.arrays import Floats, Integers, finite
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.inputs import Input
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.scoring.metrics import expit
from locallogit.errors import Refusal, refuse_if_over
from locallogit.formula.cells import show
from locallogit.formula.expressions import Data
from locallogit.models.base import Model
from locallogit.schemas.common import Cell
from locallogit.schemas.contrasts import (
    Contrasts,
    ContrastsRequest,
    ContrastTable,
    Risk,
    RiskDifference,
    SubgroupContrasts,
)
from locallogit.threads import map_in_threads

MAX_SETTINGS = 1_001  # a curve of 1,000 points, and its reference
MAX_PREDICTIONS = 1_000_000_000  # rows × settings
CHUNK_CELLS = 2**18


@dataclass(frozen=True)
class Totals:
    """Weighted sums over some rows, at one setting. All but the first are of the model that gives the intervals."""

    predicted: float
    events: float  # expected
    non_events: float
    loadings: Floats  # the error of `events`, as multiples of independent normals

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(vars(self)[name] + total for name, total in vars(other).items()))

    @property
    def weight(self) -> float:
        return self.events + self.non_events

    @property
    def risk(self) -> float:
        return min(self.predicted / self.weight, 1)


NO_ROWS = Totals(0.0, 0.0, 0.0, np.zeros(1))


def analyse(subject: Subject, request: ContrastsRequest) -> Contrasts:
    model = subject.model
    refuse_without_contrasts(model)
    settings = _settings(model.encoding, request)
    population = population_of(subject, request, settings[0])
    used = population.weights > 0
    groups = [(None, used)] if request.by is None else subgroups(population.table, request.by, used, subject.limits)
    members = [(value, np.flatnonzero(rows)) for value, rows in groups]
    predictions, risks = len(settings) * int(used.sum()), len(settings) * len(members)
    refuse_if_over(MAX_PREDICTIONS, predictions, f"This needs {predictions:,} predictions", "Set fewer values.")
    refuse_if_over(subject.limits.max_grid_points, risks, f"This has {risks:,} risks")

    labels = [{name: model.encoding.inputs[name].cell(value) for name, value in one.items()} for one in settings]
    critical = pointwise_critical_value(request.conf_level, model.degrees_of_freedom())
    unshrunk = model.unshrunk_in(request.set.keys())
    overall, tables = [NO_ROWS] * len(settings), []
    for index, (value, rows) in enumerate(members):
        with progress.part(index, len(members)):
            totals = _totals_at_each(model, unshrunk, population, settings, rows)
        overall = [so_far + own for so_far, own in zip(overall, totals, strict=True)]
        tables.append(SubgroupContrasts(value=value, **dict(_table(labels, totals, len(rows), critical))))
    return Contrasts(
        model_id=subject.model_id,
        event=model.fit.event,
        conf_level=request.conf_level,
        degrees_of_freedom=model.degrees_of_freedom(),
        warnings=[*population.warnings, *support_notices(model, population, settings)],
        **dict(_table(labels, overall, int(used.sum()), critical)),
        by=request.by,
        groups=None if request.by is None else tables,
    )


def refuse_without_contrasts(model: Model) -> None:
    if "contrasts" not in model.fit.capabilities:
        detail = f"This {model.fit.kind} model has no contrasts. Global and additive models have them."
        raise Refusal("invalid_request", detail, hint='For curves, fit the same formula with "kind": "additive".')


def _settings(encoding: Encoding, request: ContrastsRequest) -> list[Setting]:
    """Each combination of the values. The first column runs fastest, as in R's expand.grid."""
    count = min(prod(map(len, request.set.values())), 10**15)
    refuse_if_over(MAX_SETTINGS, count, f"`set` has {count:,} values or combinations of them")
    values = {name: [_read(input_named(encoding, name), cell) for cell in cells] for name, cells in request.set.items()}
    if request.rows is not None and request.by is not None:
        input_named(encoding, request.by)
        if request.by in values:
            raise Refusal("invalid_request", "With `rows`, `by` cannot be a column that is set.", column=request.by)
    return [dict(zip(values, reversed(one), strict=True)) for one in product(*reversed(values.values()))]


def _read(column: Input, cell: Cell) -> float:
    value = read_cell(column, cell, "set")
    if isnan(value) or (column.has_levels and value < 0):
        raise Refusal("invalid_value", f"{column.name} cannot be set to a missing value.", column=column.name)
    return value


def _totals_at_each(
    model: Model, unshrunk: Model, population: Population, settings: Sequence[Setting], rows: Integers
) -> list[Totals]:
    encoding, totals = model.encoding, []
    for index, setting in enumerate(settings):
        data = with_setting(population.data, setting, encoding, population.table.rows)
        try:
            with progress.part(index, len(settings)):
                totals.append(_totals(model, unshrunk, data, population.weights, rows))
        except Refusal as refusal:
            cells = [f"{name} set to {show(encoding.inputs[name].cell(value))}" for name, value in setting.items()]
            detail = f"With {' and '.join(cells)}: {refusal.detail}"
            raise Refusal(refusal.code, detail, hint=refusal.hint, column=refusal.column, row=refusal.row) from refusal
    return totals


def _totals(model: Model, unshrunk: Model, data: Data, weights: Floats, rows: Integers) -> Totals:
    length = max(CHUNK_CELLS // max(model.encoding.design.width, 8), 256)

    def of_chunk(chunk: Integers) -> Totals:
        queries, own_weights = queries_at(model.encoding, data, chunk), weights[chunk]
        log_odds = unshrunk.log_odds(queries)
        if (unanswered := ~np.isfinite(log_odds)).any():
            # To leave it out would change the population from one setting to the next.
            row = int(chunk[unanswered.argmax()]) + 1
            hint = "No training row has such values together. Leave such rows out with `subset`, or simplify the model."
            raise Refusal("invalid_value", f"the model has no estimate for row {row}.", hint=hint, row=row)
        risk, safety = expit(log_odds), expit(-log_odds)
        predicted = risk if unshrunk is model else expit(model.log_odds(queries))
        loadings = unshrunk.summed_loadings(queries, own_weights * risk * safety)  # the slope of the risk in log-odds
        return Totals(float(own_weights @ predicted), float(own_weights @ risk), float(own_weights @ safety), loadings)

    chunks = [rows[start : start + length] for start in range(0, len(rows), length)]
    return sum(map_in_threads(of_chunk, chunks, parallel=False), NO_ROWS)


def _table(labels: list[dict[str, Cell]], totals: list[Totals], rows: int, critical: float) -> ContrastTable:
    pairs = list(zip(labels, totals, strict=True))
    with np.errstate(all="ignore"):
        risks = [_risk(label, own, critical) for label, own in pairs]
        differences = [_difference(label, own, totals[0], critical) for label, own in pairs[1:]]
    return ContrastTable(rows=rows, risks=risks, differences=differences)


def _risk(label: dict[str, Cell], own: Totals, critical: float) -> Risk:
    log_odds = np.log(own.events) - np.log(own.non_events)
    limits = _limits(log_odds, own.loadings / own.events + own.loadings / own.non_events, critical)
    low, high = _holding(own.risk, expit(limits))
    error = float(np.linalg.norm(own.loadings / own.weight))
    return Risk(set=label, probability=own.risk, std_error=finite(error), conf_low=low, conf_high=high)


def _difference(label: dict[str, Cell], own: Totals, first: Totals, critical: float) -> RiskDifference:
    difference, ratio = own.risk - first.risk, np.divide(own.risk, first.risk)
    loadings = (own.loadings - first.loadings) / own.weight
    low, high = _holding(difference, _limits((own.events - first.events) / own.weight, loadings, critical))
    log_ratio = np.log(own.events) - np.log(first.events)
    log_limits = _limits(log_ratio, own.loadings / own.events - first.loadings / first.events, critical)
    ratio_low, ratio_high = _holding(ratio, np.exp(log_limits))
    return RiskDifference(
        set=label,
        difference=difference,
        std_error=finite(float(np.linalg.norm(loadings))),
        conf_low=low,
        conf_high=high,
        ratio=finite(ratio),
        ratio_low=ratio_low,
        ratio_high=ratio_high,
    )


def _limits(centre: float, loadings: Floats, critical: float) -> Floats:
    reach = critical * np.linalg.norm(loadings)
    return np.array([centre - reach, centre + reach])


def _holding(estimate: float, limits: Floats) -> tuple[float | None, float | None]:
    """An interval about an unshrunk estimate is stretched, if need be, to reach the model's own."""
    return finite(np.minimum(limits[0], estimate)), finite(np.maximum(limits[1], estimate))
