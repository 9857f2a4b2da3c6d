"""Fewer rows to fit, and fewer windows to fit them in, so that many candidates can be scored cheaply."""

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.local.points import Points, combine, merged, quantiles, ranks, thinned
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations

MAX_ROWS = 100_000


def condensed(rows: Observations) -> Observations:
    """Far fewer rows, on which windows score almost as they do on all."""
    if rows.sampling is not None or rows.clusters is not None or rows.size <= 1_000:
        return thinned(rows, MAX_ROWS)
    values = Points.of(rows).columns_and_offset
    continuous = sum(len(np.unique(column[:: len(column) // 5_000 + 1])) > 32 for column in values)
    if continuous > 2 or (continuous == 2 and rows.size <= 5_000):
        return thinned(rows, MAX_ROWS)
    bins = 300 if continuous < 2 else int(np.clip(np.sqrt(rows.size / 30), 40, 120))

    def binned(column: Floats) -> Integers:
        edges = np.unique(quantiles(column, rows.counts, np.arange(1, bins + 1) / bins))
        if len(edges) < bins / 2:  # with ties, equal shares would lump the rare values with the common ones
            distinct = np.unique(column)
            edges = np.union1d(edges, distinct[:: -(-len(distinct) // bins)])
        return np.searchsorted(np.union1d(edges, _outlier_fences(column, rows.counts, 8, start=-0.75)), column)

    return thinned(merged(rows, map(binned, values)), MAX_ROWS)


class SharedWindows:
    """A fit at every row would cost rows² for each candidate. A window changes little over a small part of its width,
    so rows that close together share the window at their mean, and each is read off its polynomial at its own place.
    """

    def __init__(self, rows: Observations) -> None:
        self.rows = rows
        self._places: dict[int, tuple[Floats, Integers]] = {}

    def of(self, smoother: Smoother, fineness: float = 1) -> Integers:
        """Number each row's cell, which is about a sixth of a window wide along one term, and coarser along several."""
        rows, dimensions = self.rows, len(smoother.terms)
        labels: list[Integers] = [np.zeros(len(rows), dtype=np.intp) if rows.groups is None else rows.groups]
        steps = fineness * {1: 6, 2: 3.5}.get(dimensions, 2.5)
        for term, scale in zip(smoother.terms, smoother.scale, strict=True):
            if smoother.span is None:
                labels.append(ranks(np.floor(rows.matrix[:, term] / scale * steps / 2)))
                continue
            shares, remoteness = self._place_along(term)
            width = min(smoother.span ** (1 / dimensions) * scale / np.exp(np.log(smoother.scale).mean()), 1)
            labels.append((shares * np.ceil(steps / width)).astype(np.intp) + remoteness)
        return combine(labels)

    def _place_along(self, term: int) -> tuple[Floats, Integers]:
        """Each row's share of rows below it, and how many outlier fences."""
        if term not in self._places:
            column, counts = self.rows.matrix[:, term], self.rows.counts
            fences = _outlier_fences(column, counts, 1, start=0)
            self._places[term] = shares_below(column, counts), np.searchsorted(fences, column)
        return self._places[term]


def shares_below(values: Floats, counts: Floats | None) -> Floats:
    """Each value's place in its distribution, from 0 to 1. Ties share the middle of their stretch."""
    rank = ranks(values)
    mass = np.bincount(rank, counts)
    return np.take((np.cumsum(mass) - mass / 2) / mass.sum(), rank)


def _outlier_fences(column: Floats, counts: Floats | None, per_doubling: float, start: float) -> Floats:
    """Cuts beyond the bulk of a column, ever wider apart, so that no outlier shares a cell and drags its mean away."""
    low, middle, high = quantiles(column, counts, np.array([0.05, 0.5, 0.95]))
    bulk, farthest = high - low or 1e-9, np.abs(column - middle).max()
    distances = bulk * 2 ** np.arange(start, np.log2(farthest / bulk + 1), 1 / per_doubling)
    return np.concatenate([middle - distances[::-1], middle + distances])
