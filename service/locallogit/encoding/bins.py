"""How the training rows were spread over each input, for a monitor to compare later rows with."""

from dataclasses import replace

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.encoding.inputs import Input
from locallogit.engine.rounding import is_common, rounded_points
from locallogit.tables.table import Table

SAMPLE_ROWS = 10_000
DECILES = np.arange(1, 10) / 10


def with_bins(
    columns: dict[str, Input], table: Table, rows: Integers | None, weights: Floats | None
) -> dict[str, Input]:
    """`weights` run over `rows`, which are all of the table's if None."""
    count = table.rows if rows is None else len(rows)
    chosen = np.random.default_rng(0).choice(count, SAMPLE_ROWS, False) if count > SAMPLE_ROWS else np.arange(count)
    places, weights = chosen if rows is None else rows[chosen], None if weights is None else weights[chosen]
    sample = Table({name: table.columns[name] for name in columns}, table.rows).take(places)
    return {name: _binned(column, column.conform(sample), weights) for name, column in columns.items()}


def _binned(column: Input, values: Floats, weights: Floats | None) -> Input:
    edges: Floats
    if column.has_levels:
        edges, gap = np.empty(0), len(column.levels)
        bins = np.where(values < 0, gap, values)
    else:
        is_gap = np.isnan(values)
        edges = _edges(column, values[~is_gap], None if weights is None else weights[~is_gap])
        gap = len(edges) + 1
        bins = np.where(is_gap, gap, edges.searchsorted(values))
    totals = np.bincount(bins, weights, minlength=gap + 1)
    return replace(column, edges=tuple(edges.tolist()), shares=tuple((totals / totals.sum()).round(6).tolist()))


def _edges(column: Input, values: Floats, weights: Floats | None) -> Floats:
    if column.values or not len(values):
        return np.array(column.values[:-1], dtype=float)
    deciles = np.unique(np.quantile(values, DECILES, method="inverted_cdf", weights=weights))
    is_shared = is_common(np.count_nonzero(values == deciles[:, None], axis=1), len(values))
    edges = np.unique(np.where(is_shared, deciles, rounded_points(deciles)))
    return np.asarray(edges[edges < values.max()])
