"""A table of any size, answered a part at a time, so that the memory for the work does not grow with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from locallogit import progress
from locallogit.encoding.marking import Marks, Rows, marked_table
from locallogit.engine.estimates import INVALID_VALUE, UNKNOWN_LEVEL
from locallogit.models.base import Model
from locallogit.models.doubts import marked_notices, range_notices
from locallogit.models.prediction import Predictions, predict, refuse_long_explanations
from locallogit.schemas.common import Notice
from locallogit.schemas.predictions import BatchOptions, PredictOptions
from locallogit.tables.table import Table

PART_ROWS, PART_CELLS, WINDOW_PART_CELLS = 2**16, 2**21, 2**24


@dataclass(frozen=True)
class Batch:
    warnings: list[Notice]
    parts: Iterator[Predictions]  # in order, and at least one


def predict_batch(model: Model, source: Table | Rows, options: BatchOptions) -> Batch:
    encoding, marks = model.encoding, None
    if options.invalid_rows == "mark":
        table, marks = marked_table(encoding, source)
    else:
        table = source if isinstance(source, Table) else encoding.table_from_rows(source)
    if options.explain:
        refuse_long_explanations(encoding, table.rows)
    parts = _parts(model, table, marks, options)
    first = next(parts)
    warnings = [] if marks is None else marked_notices(encoding, marks)
    warnings += range_notices(encoding, encoding.inputs_of(table)) + first.explanation_warnings()
    return Batch(warnings, chain([first], parts))


def _parts(model: Model, table: Table, marks: Marks | None, options: PredictOptions) -> Iterator[Predictions]:
    encoding = model.encoding
    cells = encoding.design.width + (3 * len(encoding.explainer.effects) if options.explain else 0) or 1
    length = min(PART_ROWS, PART_CELLS // cells + 1)
    if model.has_windows:  # they share work among queries that are near each other, wherever those are in the table
        length = WINDOW_PART_CELLS // cells + 1
    count = -(-table.rows // length) or 1
    left_out = np.zeros(table.rows, dtype=bool) if marks is None else np.asarray(marks.cells.any(axis=1))
    for index, queries in enumerate(encoding.queries_in_parts(table, length, left_out)):
        if index == 0 and count > 1:
            progress.expect(table.rows / length * model.seconds_to_predict(queries, options))
        with progress.part(index, count):
            predictions = predict(model, queries, options)
        if marks is not None:
            _mark(predictions, marks.take(slice(index * length, (index + 1) * length)))
        yield predictions


def _mark(predictions: Predictions, marks: Marks) -> None:
    """A marked row has no answer, and its status and causes say why."""
    predictions.status[marks.unknown.any(axis=1)] = UNKNOWN_LEVEL
    predictions.status[marks.invalid.any(axis=1)] = INVALID_VALUE
    if predictions.causes is not None:
        cells = marks.cells
        predictions.causes = np.where(cells.any(axis=1, keepdims=True), cells, predictions.causes)
