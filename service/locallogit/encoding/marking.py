"""A batch in which a bad row is set aside, where it would otherwise refuse all the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import ArrayRecord, Booleans
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.inputs import Input
from locallogit.errors import Refusal
from locallogit.formula.cells import MISSING_CODE, UNKNOWN_CODE, Unreadable
from locallogit.formula.design import missing_rows
from locallogit.formula.expressions import Data
from locallogit.tables.table import Column, Table

ROW_FAULTS = ("invalid_value", "unknown_level", "mixed_column", "suspect_code")  # refusals that one row can cause

Cells = tuple[NDArray[Any], Booleans]  # a column's values as the model reads them, and which could not be read
Rows = Sequence[Mapping[str, object]]


@dataclass
class Marks(ArrayRecord):
    """The cells at fault, shaped (rows, inputs)."""

    invalid: Booleans
    unknown: Booleans  # levels that training never saw

    @property
    def cells(self) -> Booleans:
        return self.invalid | self.unknown


def with_offer_to_mark(refusal: Refusal) -> Refusal:
    if refusal.code in ROW_FAULTS and refusal.row is not None:
        offer = 'To have the other rows answered, give "invalid_rows": "mark".'
        refusal.hint = f"{refusal.hint} {offer}" if refusal.hint else offer
    return refusal


def marked_table(encoding: Encoding, source: Table | Rows) -> tuple[Table, Marks]:
    """The model's inputs, in which a marked row has only gaps."""
    count = source.rows if isinstance(source, Table) else len(source)
    marks, data = Marks(*np.zeros((2, count, len(encoding.inputs)), dtype=bool)), {}
    for place, (name, column) in enumerate(encoding.inputs.items()):
        cells = _from_table(column, source) if isinstance(source, Table) else _from_rows(column, source)
        data[name], marks.invalid[:, place] = cells
        if column.has_levels and name not in encoding.open_categories:
            marks.unknown[:, place] = data[name] == UNKNOWN_CODE
    if encoding.design.can_fail:
        _mark_failed_terms(encoding, data, marks)

    is_marked = marks.cells.any(axis=1)
    for name, own in encoding.inputs.items():
        data[name] = np.where(is_marked, MISSING_CODE if own.has_levels else np.nan, data[name])
    return encoding.table_of(data, count), marks


def _mark_failed_terms(encoding: Encoding, data: Data, marks: Marks) -> None:
    """Values that can be read, but that the formula has no value for, as log(x) has none for 0."""
    rows = np.flatnonzero(~marks.cells.any(axis=1) & ~missing_rows(encoding.variables, data, len(marks.invalid)))
    if not len(failed := encoding.design.failing_rows(data, rows)):
        return
    own = {name: values[failed] for name, values in data.items()}
    for variable in encoding.design.variables.values():
        cells = marks.unknown if variable.type == "category" else marks.invalid
        is_read = np.array([name in variable.columns for name in encoding.inputs])
        cells[failed[encoding.design.lacks_value(variable, own, len(failed))]] |= is_read
    marks.invalid[failed[~marks.cells[failed].any(axis=1)]] = True  # a product that overflows


def _from_rows(column: Input, rows: Rows) -> Cells:
    """A name that some rows lack is their fault. One that all of them lack is the request's."""
    if not any(column.name in row for row in rows):
        column.column_from(rows)
    return _read(column, [row.get(column.name, ()) for row in rows])


def _read(column: Input, cells: Sequence[object]) -> Cells:
    values = np.full(len(cells), np.int32(MISSING_CODE) if column.has_levels else np.nan)
    invalid = np.zeros(len(cells), dtype=bool)
    for row, cell in enumerate(cells):
        try:
            values[row] = column.reader.read(cell)
        except Unreadable as error:
            if error.code == "unknown_level":
                values[row] = UNKNOWN_CODE
            else:
                invalid[row] = True
    return values, invalid


def _from_table(column: Input, table: Table) -> Cells:
    invalid = np.zeros(table.rows, dtype=bool)
    try:
        return column.conform(table), invalid
    except Refusal as refusal:
        if refusal.code not in ROW_FAULTS:
            raise
        sent = table.columns[column.name]
        if sent.fault and sent.fault.code == refusal.code and not (invalid := _rows_at_fault(column, sent)).any():
            raise
    if sent.type != column.type or sent.has_levels:
        distinct, positions = np.unique(sent.values, return_inverse=True)
        invalid |= _read(column, list(map(Input.of_outcome(sent).cell, distinct)))[1][positions]
    blanked = np.where(invalid, MISSING_CODE if sent.has_levels else np.nan, sent.values)
    return column.conform(Table({sent.name: replace(sent, values=blanked, fault=None)}, table.rows)), invalid


def _rows_at_fault(column: Input, sent: Column) -> Booleans:
    """None of them if the doubt is about the whole column, as it is when the day or the month could come first."""
    fault, rows = sent.fault, np.zeros(len(sent.values), dtype=bool)
    assert fault is not None
    if fault.code == "suspect_code":
        codes = _read(Input(sent.name, sent.type), fault.cells)[0]
        return np.isin(sent.values, codes[(codes < column.bounds[0]) | (codes > column.bounds[1])])
    if fault.rows:
        rows[list(fault.rows)] = True
    elif fault.cells or not sent.missing.all():  # the cells were stored as gaps, so any gap may be one of them
        rows = sent.missing
    return rows
