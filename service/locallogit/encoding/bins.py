"""How the training rows were spread over each input, for a monitor to compare later rows with."""

from dataclasses import replace

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.encoding.inputs import Input
from locallogit.engine.rounding import is_common, rounded_points
from locallogit.tables.table import Table

SAMPLE_ROWS = 10_000
DECILES = np.arange(1, 10) / 10


def random_rows(count: int, most: int) -> Integers:
    """In order. At random, since every hundredth row of a sorted panel could be the same visit."""
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else np.arange(count)


def with_bins(
    columns: dict[str, Input], table: Table, rows: Integers | None, weights: Floats | None
) -> dict[str, Input]:
    """`weights` run over `rows`, which are all of the table's if None."""
    chosen = random_rows(table.rows if rows is None else len(rows), SAMPLE_ROWS)
    places = chosen if rows is None else rows[chosen]
    weights = np.ones(len(chosen)) if weights is None else weights[chosen]
    sample = Table({name: table.columns[name] for name in columns}, table.rows).take(places)
    return {name: _binned(column, column.conform(sample), weights) for name, column in columns.items()}


def _binned(column: Input, values: Floats, weights: Floats) -> Input:
    edges: Floats
    if column.has_levels:
        edges, gap = np.empty(0), len(column.levels)
        totals = np.bincount(np.where(values < 0, gap, values), weights, minlength=gap + 1)
    else:
        present = np.flatnonzero(~np.isnan(values))
        order = present[values[present].argsort()]
        ordered, weight_below = values[order], np.append(0, weights[order].cumsum())
        edges = _edges(column, ordered, weight_below)
        ends = weight_below[ordered.searchsorted([*edges, np.inf], "right")]
        totals = np.append(np.diff(ends, prepend=0), weights[np.isnan(values)].sum())
    return replace(column, edges=tuple(edges.tolist()), shares=tuple((totals / totals.sum()).round(6).tolist()))


def _edges(column: Input, ordered: Floats, weight_below: Floats) -> Floats:
    if column.values or not len(ordered):
        return np.array(column.values[:-1], dtype=float)
    deciles = np.unique(ordered[(weight_below[1:] / weight_below[-1]).searchsorted(DECILES)])
    is_shared = is_common(ordered.searchsorted(deciles, "right") - ordered.searchsorted(deciles), len(ordered))
    edges = np.unique(np.where(is_shared, deciles, rounded_points(deciles)))
    return np.asarray(edges[edges < ordered[-1]])
