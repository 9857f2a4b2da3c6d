"""A table as callers see it: a line about each column, and its rows as JSON values."""

import numpy as np

from locallogit.schemas.common import Cell
from locallogit.schemas.datasets import ColumnSummary
from locallogit.tables.table import Column, Table

LEVELS_LISTED = 100
MILLISECONDS_A_DAY = 86_400_000


def summarise(table: Table) -> list[ColumnSummary]:
    return [_summarise(column) for column in table.columns.values()]


def records(table: Table, start: int, stop: int) -> list[dict[str, Cell]]:
    columns = [_cells(column, slice(start, stop)) for column in table.columns.values()]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def iso_date(days: float) -> str:
    """Days since 1970 as a date, with the time of day unless it is midnight."""
    moment = np.datetime64(round(days * MILLISECONDS_A_DAY), "ms")
    return str(moment).removesuffix(".000").removesuffix("T00:00:00")


def _summarise(column: Column) -> ColumnSummary:
    summary = ColumnSummary(name=column.name, type=column.type, missing=int(np.count_nonzero(column.missing)))
    if column.has_levels:
        summary.levels, summary.level_count = list(column.levels[:LEVELS_LISTED]), len(column.levels)
    elif summary.missing < len(column.values):
        ends = float(np.fmin.reduce(column.values)), float(np.fmax.reduce(column.values))
        summary.min, summary.max = map(iso_date, ends) if column.type == "date" else ends
    return summary


def _cells(column: Column, rows: slice) -> list[Cell]:
    values = column.values[rows].tolist()
    if column.type == "category":
        return [column.levels[code] if code >= 0 else None for code in values]
    if column.type == "boolean":
        return [bool(code) if code >= 0 else None for code in values]
    show = iso_date if column.type == "date" else _plain_number
    return [show(value) if value == value else None for value in values]


def _plain_number(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value
