"""The training rows of a local model, and ways to merge those that are alike."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Booleans, Floats, Integers

Array = TypeVar("Array", bound=NDArray[Any])

PILOT_ROWS = 20_000  # enough to tell whether ties are common


def pick(values: Array | None, rows: Integers | slice) -> Array | None:
    return None if values is None else values[rows]  # type: ignore[return-value]


@dataclass(frozen=True)
class Points:
    """Rows to predict for, or to learn from."""

    columns: Floats  # (columns, rows): the standardised design, without its intercept
    offset: Floats | None = None
    groups: Integers | None = None  # a neighbour must be in the query's group

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    @property
    def columns_and_offset(self) -> list[Floats]:
        return [*self.columns] if self.offset is None else [*self.columns, self.offset]

    def take(self, rows: Integers | slice) -> "Points":
        columns = self.columns[:, rows] if isinstance(rows, slice) else self.columns.take(rows, axis=1)
        return Points(columns, pick(self.offset, rows), pick(self.groups, rows))


@dataclass(frozen=True)
class Sample:
    points: Points
    outcome: Booleans
    counts: Floats | None = None
    sampling: Floats | None = None
    clusters: Integers | None = None
    cluster_strata: Integers | None = None
    trials: Floats | None = None  # with grouped outcomes, those of the table's row that each row came from
    shares: Floats | None = None  # and the share of them that had this row's outcome
    whole: "Sample | None" = None  # if these are only the rows near some queries

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def size(self) -> float:
        """The number of rows, with each repeat counted."""
        return len(self) if self.counts is None else float(self.counts.sum())

    @cached_property
    def weights(self) -> Floats:
        weights = np.ones(len(self)) if self.counts is None else self.counts
        return weights if self.sampling is None else weights * self.sampling

    @cached_property
    def by_group(self) -> dict[int, "Sample"]:
        if self.points.groups is None:
            return {0: self}
        return {group: self.take(rows) for group, rows in members(self.points.groups).items()}

    @cached_property
    def _distinct(self) -> dict[int, Floats]:
        return {}

    def distinct_values(self, term: int) -> Floats:
        return self._padded_values(term)[3:-3]

    def _padded_values(self, term: int) -> Floats:
        if self.whole is not None:
            return self.whole._padded_values(term)
        if term not in self._distinct:
            self._distinct[term] = np.pad(np.unique(self.points.columns[term]), 3, constant_values=(-np.inf, np.inf))
        return self._distinct[term]

    def gaps_to_values(self, term: int, at: Floats) -> Floats:
        """Shape (points, 3): how far each point is from the three nearest distinct values of a column, or inf."""
        values = self._padded_values(term)
        around = values.take(np.searchsorted(values, at)[:, None] + np.arange(-3, 3), mode="clip")
        return np.sort(np.abs(around - at[:, None]))[:, :3]

    def take(self, rows: Integers | slice) -> "Sample":
        extras = pick(self.counts, rows), pick(self.sampling, rows), pick(self.clusters, rows)
        grouped = pick(self.trials, rows), pick(self.shares, rows)
        return Sample(self.points.take(rows), self.outcome[rows], *extras, self.cluster_strata, *grouped)

    def merged(self, labels: Iterable[Integers]) -> "Sample":
        """Move the rows that share every label to their mean, and count the events and the non-events there.

        Both outcomes must land on one spot: a mean for each would let a row's place give its outcome away.
        """
        places = combine([*labels, *(exact for exact in (self.points.groups, self.clusters) if exact is not None)])
        cells = ranks(2 * places + self.outcome)
        rows = representatives(cells)
        points = centroids(self.points, places, self.counts).take(places[rows])
        return replace(self.take(rows), points=points, counts=np.bincount(cells, self.counts).astype(float))

    def canonical_order(self) -> Integers:
        """An order of the rows that does not depend on the one they came in."""
        key = np.pi * self.outcome
        for index, column in enumerate(
            self.points.columns
        ):  # unlike a matrix product, this gives equal rows equal bits
            key += np.sqrt(index + 2) * column
        tie_breakers = self.clusters, self.sampling, self.counts, self.points.offset, self.points.groups
        return np.lexsort([*(values for values in tie_breakers if values is not None), key])

    def thinned(self, most: int) -> "Sample":
        if len(self) <= most:
            return self
        return self.take(self.canonical_order()[np.random.default_rng(0).choice(len(self), most, replace=False)])

    def with_ties_counted(self) -> "Sample":
        """The same data in fewer rows, where that is worth the slower search for neighbours among counted rows."""
        values = self.points.columns_and_offset
        if self.trials is not None and self.shares is not None:
            values += [self.trials, np.where(self.outcome, self.shares, -self.shares)]
        pilot = slice(None, None, len(self) // PILOT_ROWS + 1)
        pilot_rows = len(self.outcome[pilot])
        if self.sampling is not None or not values:
            return self
        if combine(ranks(column[pilot]) for column in values).max() > pilot_rows * (0.2 if pilot.step == 1 else 0.7):
            return self
        merged = self.merged(ranks(column) for column in values)
        return merged if len(merged) < len(self) / 3 else self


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
        cells = (ranks(cells) if int(cells.max()) * size > 2**60 else cells.astype(np.int64, copy=False)) * size + label
    return ranks(cells)


def representatives(cells: Integers) -> Integers:
    """One row of each cell."""
    rows = np.empty(cells.max() + 1, dtype=np.intp)
    rows[cells] = np.arange(len(cells))
    return rows


def members(labels: Integers) -> dict[int, Integers]:
    order = np.argsort(labels, kind="stable")
    return {int(labels[rows[0]]): rows for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)}


def centroids(points: Points, cells: Integers, counts: Floats | None) -> Points:
    first, total = representatives(cells), np.bincount(cells, counts)

    def mean(values: Floats) -> Floats:
        # Averaging the differences from one member keeps tied values exact.
        differences = values[first][cells]
        differences -= values
        return values[first] - np.bincount(cells, differences if counts is None else differences * counts) / total

    columns = np.array([mean(column) for column in points.columns]).reshape(-1, len(first))
    return Points(columns, None if points.offset is None else mean(points.offset), pick(points.groups, first))


def quantiles(values: Floats, counts: Floats | None, shares: Floats) -> Floats:
    """The least values at or below which the given shares of the rows lie."""
    if counts is None:
        return np.sort(values)[np.maximum(np.ceil(shares * len(values)).astype(np.intp) - 1, 0)]
    order = np.argsort(values)
    cumulative = np.cumsum(counts[order])
    return np.asarray(values[order[np.searchsorted(cumulative, shares * cumulative[-1])]])


def shares_below(values: Floats, counts: Floats | None) -> Floats:
    """Each value's place in its distribution, from 0 to 1. Ties share the middle of their stretch."""
    rank = ranks(values)
    mass = np.bincount(rank, counts)
    return np.take((np.cumsum(mass) - mass / 2) / mass.sum(), rank)
