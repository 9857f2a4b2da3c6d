"""Places in the design, and ways to number, group and merge them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats, Integers
from locallogit.engine.observations import Observations

PILOT_ROWS = 20_000  # enough to tell whether ties are common


@dataclass(frozen=True)
class Points:
    """Rows without outcomes: queries, or the centres of windows."""

    columns: Floats  # (columns, points): the standardised design, without its intercept
    offset: Floats | None = None
    groups: Integers | None = None  # a neighbour must be in the query's group

    @staticmethod
    def of(rows: Observations) -> "Points":
        return Points(rows.matrix.T, rows.offset, rows.groups)

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @property
    def columns_and_offset(self) -> list[Floats]:
        return [*self.columns] if self.offset is None else [*self.columns, self.offset]

    def take(self, places: Integers) -> "Points":
        offset = None if self.offset is None else self.offset[places]
        groups = None if self.groups is None else self.groups[places]
        return Points(self.columns.take(places, axis=1), offset, groups)


def ranks(values: NDArray[Any]) -> Integers:
    """0 for the least value, 1 for the next distinct one, and so on."""
    if values.dtype.kind == "i" and 0 <= values.min() <= values.max() < 4 * len(values):
        return (np.cumsum(np.bincount(values) > 0) - 1).take(values)
    return np.unique(values, return_inverse=True)[1]


def combine(labels: Iterable[Integers]) -> Integers:
    """Number the distinct combinations of some labels, from 0."""
    cells, *others = labels
    for label in others:
        size = int(label.max()) + 1
        if int(cells.max()) * size > 2**60:
            cells = ranks(cells)
        cells = cells.astype(np.int64, copy=False) * size + label
    return ranks(cells)


def representatives(cells: Integers) -> Integers:
    """One row of each cell."""
    rows = np.empty(cells.max() + 1, dtype=np.intp)
    rows[cells] = np.arange(len(cells))
    return rows


def members(labels: Integers) -> dict[int, Integers]:
    """The places of each label."""
    order = np.argsort(labels, kind="stable")
    return {int(labels[rows[0]]): rows for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)}


def quantiles(values: Floats, counts: Floats | None, shares: Floats) -> Floats:
    """The least values at or below which the given shares of the rows lie."""
    if counts is None:
        return np.sort(values)[np.maximum(np.ceil(shares * len(values)).astype(np.intp) - 1, 0)]
    order = np.argsort(values)
    cumulative = np.cumsum(counts[order])
    return np.asarray(values[order[np.searchsorted(cumulative, shares * cumulative[-1])]])


def centroids(points: Points, cells: Integers, counts: Floats | None) -> Points:
    first, total = representatives(cells), np.bincount(cells, counts)

    def mean(values: Floats) -> Floats:
        # Averaging the differences from one member keeps tied values exact.
        differences = values[first][cells] - values
        return values[first] - np.bincount(cells, differences if counts is None else differences * counts) / total

    columns = np.array([mean(column) for column in points.columns]).reshape(-1, len(first))
    offset = None if points.offset is None else mean(points.offset)
    return replace(points.take(first), columns=columns, offset=offset)


def merged(rows: Observations, labels: Iterable[Integers]) -> Observations:
    """Move the rows that share every label to their mean, and count the events and the non-events there.

    Both outcomes must land on one spot: a mean for each would let a row's place give its outcome away.
    """
    places = combine([*labels, *(exact for exact in (rows.groups, rows.clusters) if exact is not None)])
    cells = ranks(2 * places + rows.outcome)
    kept = representatives(cells)
    points = centroids(Points.of(rows), places, rows.counts).take(places[kept])
    counts = np.bincount(cells, rows.counts).astype(float)
    return replace(rows.take(kept), matrix=points.columns.T, offset=points.offset, counts=counts)


def with_ties_counted(rows: Observations) -> Observations:
    """The same data in fewer rows, where that is worth the slower search for neighbours among counted rows."""
    values = Points.of(rows).columns_and_offset
    if rows.sampling is not None or rows.trials is not None or not values:  # such rows differ in more than place
        return rows
    stride = len(rows) // PILOT_ROWS + 1
    places = combine(ranks(column[::stride]) for column in values)
    if places.max() > len(places) * (0.2 if stride == 1 else 0.7):
        return rows
    fewer = merged(rows, (ranks(column) for column in values))
    return fewer if len(fewer) < len(rows) / 3 else rows


def in_canonical_order(rows: Observations) -> Integers:
    """An order of the rows that does not depend on the one they came in."""
    key = np.pi * rows.outcome
    for index, column in enumerate(rows.matrix.T):  # unlike a matrix product, this gives equal rows equal bits
        key += np.sqrt(index + 2) * column
    tie_breakers = rows.clusters, rows.sampling, rows.counts, rows.offset, rows.groups
    return np.lexsort([*(values for values in tie_breakers if values is not None), key])


def thinned(rows: Observations, most: int) -> Observations:
    """A random part of the rows, which is the same whatever their order."""
    if len(rows) <= most:
        return rows
    return rows.take(in_canonical_order(rows)[np.random.default_rng(0).choice(len(rows), most, replace=False)])
