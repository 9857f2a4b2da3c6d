"""Predictions along one or two columns, with the others held still."""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from locallogit import progress
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats, Integers
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.inputs import Input
from locallogit.engine.scoring.metrics import expit
from locallogit.errors import Refusal
from locallogit.formula.cells import Unreadable, listing
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.prediction import Predictions, predict
from locallogit.schemas.common import Cell
from locallogit.schemas.predictions import EffectPoint, Effects, EffectsRequest, PredictOptions

LARGEST = 1e200


@dataclass(frozen=True)
class Axis:
    column: Input
    values: Floats  # numbers, days, or the positions of levels
    is_continuous: bool = False

    @property
    def cells(self) -> list[Cell]:
        return [self.column.cell(value) for value in self.values.tolist()]

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])


@dataclass(frozen=True)
class Grid:
    """A curve or a surface for each value of `by`. Within one, the first axis runs fastest, as in R's expand.grid."""

    axes: list[Axis]
    by: Axis | None
    held: list[Axis]  # of one value each

    @classmethod
    def plan(cls, encoding: Encoding, request: EffectsRequest, limits: Limits) -> "Grid":
        named = [*request.vary, *([] if request.by is None else [request.by]), *request.at]
        for name in named:
            input_named(encoding, name)
            if named.count(name) > 1:
                detail = f"{name!r} is named twice among `vary`, `by` and `at`, and can play only one part."
                raise Refusal("invalid_request", detail, column=name)
        inputs, ranges = encoding.inputs, _ranges(request)
        still = {name: column.typical for name, column in inputs.items() if name not in named} | request.at
        grid = cls(
            [along(inputs[name], request.points, ranges.get(name)) for name in request.vary],
            None if request.by is None else _groups(inputs[request.by]),
            [_held_at(inputs[name], still[name]) for name in inputs if name in still],
        )
        points = grid.size * grid.curves
        most = min(limits.max_grid_points, limits.max_band_points if request.simultaneous else points)
        if points > most:
            detail = f"This grid has {points:,} points, and the limit is {most:,}"
            raise Refusal(
                "limit_exceeded", detail + " for a band" * request.simultaneous + ".", hint="Ask for fewer `points`."
            )
        return grid

    @property
    def size(self) -> int:
        return prod(len(axis.values) for axis in self.axes)

    @property
    def curves(self) -> int:
        return 1 if self.by is None else len(self.by.values)

    def queries(self, encoding: Encoding, curve: int, points: Integers | slice = slice(None)) -> Queries:
        fixed = [*self.held, *([] if self.by is None else [Axis(self.by.column, self.by.values[curve : curve + 1])])]
        values = [mesh.ravel()[points] for mesh in np.meshgrid(*(axis.values for axis in self.axes))]
        values += [axis.values.repeat(len(values[0])) for axis in fixed]
        columns = [axis.column for axis in [*self.axes, *fixed]]
        data = {column.name: own.astype(column.dtype) for column, own in zip(columns, values, strict=True)}
        try:
            return encoding.queries(encoding.table_of(data, len(values[0])))
        except Refusal as refusal:
            detail = f"Part of the grid is outside what the model accepts. {refusal.detail}"
            hint = "Hold the other columns at suitable values with `at`."
            raise Refusal(refusal.code, detail, hint=hint, column=refusal.column) from refusal

    def probabilities(self, model: Model, curve: int, points: Integers | slice = slice(None)) -> Floats:
        """Without intervals, and NaN where there is no answer."""
        queries = self.queries(model.encoding, curve, points)
        probability = np.full(len(queries.complete), np.nan)
        if queries.complete.any():
            probability[queries.complete] = expit(model.log_odds(queries))
        return probability

    def predict(self, model: Model, request: EffectsRequest) -> list[Predictions]:
        """Curve by curve, so that a simultaneous band holds each one."""
        options = PredictOptions(conf_level=request.conf_level, interval=request.interval)
        names = list(model.encoding.inputs)
        shares = [names.index(axis.column.name) for axis in self.held if _is_share(axis)]
        curves = []
        for curve in range(self.curves):
            with progress.part(curve, self.curves):
                queries = self.queries(model.encoding, curve)
                curves.append(predict(model, queries, options, simultaneous=request.simultaneous, shares=shares))
        return curves


def analyse(subject: Subject, request: EffectsRequest) -> Effects:
    model, limits = subject.model, subject.limits
    grid = Grid.plan(model.encoding, request, limits)
    curves = grid.predict(preview(model, request, limits), request)
    slowest_first = [*grid.held, *([] if grid.by is None else [grid.by]), *reversed(grid.axes)]
    names = [axis.column.name for axis in reversed(slowest_first)]
    points = product(*(axis.cells for axis in slowest_first))
    records = (record for curve in curves for record in curve.records())
    return Effects(
        model_id=subject.model_id,
        event=model.fit.event,
        conf_level=request.conf_level,
        interval=curves[0].interval,
        simultaneous=request.simultaneous,
        predictions=[
            EffectPoint(inputs=dict(zip(names, reversed(cells), strict=True)), **record)
            for cells, record in zip(points, records, strict=True)
        ],
    )


def preview(model: Model, request: EffectsRequest, limits: Limits) -> Model:
    """The model with the window that the request asks for, if it asks for one."""
    if request.bandwidth is None and request.span is None:
        return model
    if request.bandwidth is not None and request.span is not None:
        raise Refusal("invalid_request", "Give `bandwidth` or `span`, not both.")
    return model.with_window(request.bandwidth, request.span, limits)


def input_named(encoding: Encoding, name: str) -> Input:
    if name not in encoding.inputs:
        hint = f"It uses {listing(list(encoding.inputs))}."
        raise Refusal("unknown_column", f"The model has no input {name[:200]!r}.", hint=hint, column=name)
    if max(map(abs, encoding.inputs[name].bounds)) > LARGEST:
        raise Refusal("invalid_value", f"{name!r} has values beyond {LARGEST:g}, too large for a grid.", column=name)
    return encoding.inputs[name]


def is_continuous(column: Input) -> bool:
    return not (column.has_levels or column.is_discrete or 0 < len(column.values) <= 2)


def _is_share(held: Axis) -> bool:
    """Whether a column of two values, such as 0 and 1, is held at its mean."""
    column = held.column
    return len(column.values) == 2 and not column.is_discrete and bool(held.values[0] == column.typical)


def _ranges(request: EffectsRequest) -> dict[str, list[Cell]]:
    if isinstance(request.range, list):
        if len(request.vary) > 1:
            detail = "With two columns in `vary`, a `range` must name its column."
            raise Refusal("invalid_request", detail, hint='For example: "range": {"age": [20, 80]}')
        return {request.vary[0]: request.range}
    for name in request.range or {}:
        if name not in request.vary:
            raise Refusal("invalid_request", f"{name[:200]!r} has a `range`, but is not in `vary`.", column=name)
    return request.range or {}


def _read_range(column: Input, ends: list[Cell]) -> tuple[float, float]:
    if column.has_levels or column.is_discrete:
        detail = f"{column.name!r} takes only separate values, so it has no `range`."
        raise Refusal("invalid_request", detail, column=column.name)
    values = [read_cell(column, cell, "range") for cell in ends]
    if len(values) != 2 or not -LARGEST <= values[0] < values[1] <= LARGEST:
        detail = f"The `range` of {column.name} is {listing(ends)}, but must be a lower value and then a higher one."
        raise Refusal("invalid_request", detail, column=column.name)
    return values[0], values[1]


def along(column: Input, points: int, ends: list[Cell] | None = None) -> Axis:
    """By default without the extremes, where a few rows would take up most of a curve."""
    if ends is None and not is_continuous(column):
        return _groups(column)
    low, high = (column.bulk or column.bounds) if ends is None else _read_range(column, ends)
    if ends is None and column.type == "date" and high - low >= points and column.bounds[0] % 1 == 0:
        low, high = round(low), round(high)
    values = np.linspace(low, high, points)
    if column.type == "date" and high - low >= points and low % 1 == high % 1 == 0:
        values = values.round()  # whole days, as in the data
    return Axis(column, values, is_continuous=True)


def _groups(column: Input) -> Axis:
    """Each level or value; for a number that takes many, its quartiles."""
    values = np.arange(len(column.levels)) if column.has_levels else np.unique(column.values or column.quartiles)
    if not len(values):
        raise Refusal("invalid_request", f"{column.name!r} has no value in any training row.", column=column.name)
    return Axis(column, values.astype(float))


def _held_at(column: Input, cell: Cell) -> Axis:
    return Axis(column, np.array([read_cell(column, cell, "at")]))


def read_cell(column: Input, cell: Cell, option: str) -> float:
    try:
        return float(column.reader.read(cell))
    except Unreadable as error:
        raise Refusal(error.code, error.describe(f"in `{option}`"), column=column.name) from None
