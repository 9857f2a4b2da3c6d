"""Predict each row without its own outcome, for many candidate windows, cheaply.

Fitting at every row would cost rows² for each candidate. A window changes little over a small part of its width, so
rows that close together share the window at their mean, and each is read off that polynomial at its own place.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.estimates import REDUCED
from locallogit.engine.local.fitting import basis_for, distinct_windows, readings
from locallogit.engine.local.sample import Sample, centroids, combine, quantiles, ranks, shares_below
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.scoring.metrics import expit

MAX_ROWS = 100_000
MAX_LEVERAGE = 0.9  # nearer 1, the one-step formula overshoots without bound


def _outlier_fences(column: Floats, counts: Floats | None, per_doubling: float, start: float) -> Floats:
    """Cuts beyond the bulk of a column, ever wider apart, so that no outlier shares a cell and drags its mean away."""
    low, middle, high = quantiles(column, counts, np.array([0.05, 0.5, 0.95]))
    bulk, farthest = high - low or 1e-9, np.abs(column - middle).max()
    distances = bulk * 2 ** np.arange(start, np.log2(farthest / bulk + 1), 1 / per_doubling)
    return np.concatenate([middle - distances[::-1], middle + distances])


def condensed(sample: Sample) -> Sample:
    """Far fewer rows, on which windows score almost as they do on all."""
    if sample.sampling is not None or sample.clusters is not None or sample.size <= 1_000:
        return sample.thinned(MAX_ROWS)
    values = sample.points.columns_and_offset
    fine = sum(len(np.unique(column[:: len(column) // 5_000 + 1])) > 32 for column in values)
    if fine > 2 or (fine == 2 and sample.size <= 5_000):
        return sample.thinned(MAX_ROWS)
    bins = 300 if fine < 2 else int(np.clip(np.sqrt(sample.size / 30), 40, 120))

    def binned(column: Floats) -> Integers:
        edges = np.unique(quantiles(column, sample.counts, np.arange(1, bins + 1) / bins))
        if len(edges) < bins / 2:  # with ties, equal shares would lump the rare values with the common ones
            distinct = np.unique(column)
            edges = np.union1d(edges, distinct[:: -(-len(distinct) // bins)])
        return np.searchsorted(np.union1d(edges, _outlier_fences(column, sample.counts, 8, start=-0.75)), column)

    return sample.merged(map(binned, values)).thinned(MAX_ROWS)


@dataclass(frozen=True)
class Validator:
    """Log-odds are NaN for the rows that a candidate cannot score."""

    sample: Sample

    @cached_property
    def _places(self) -> dict[int, tuple[Floats, Integers]]:
        return {}

    def _anchors(self, smoother: Smoother, fineness: float) -> Integers:
        """Cells about a sixth of a window wide along one term, and coarser along several."""
        points, dimensions = self.sample.points, len(smoother.terms)
        labels: list[Integers] = [np.zeros(len(points), dtype=np.intp) if points.groups is None else points.groups]
        steps = fineness * {1: 6, 2: 3.5}.get(dimensions, 2.5)
        for term, scale in zip(smoother.terms, smoother.scale, strict=True):
            if smoother.span is None:
                labels.append(ranks(np.floor(points.columns[term] / scale * steps / 2)))
                continue
            if term not in self._places:
                column, counts = points.columns[term], self.sample.counts
                fences = _outlier_fences(column, counts, 1, start=0)
                self._places[term] = shares_below(column, counts), np.searchsorted(fences, column)
            shares, remoteness = self._places[term]
            width = min(smoother.span ** (1 / dimensions) * scale / np.exp(np.log(smoother.scale).mean()), 1)
            labels.append((shares * np.ceil(steps / width)).astype(np.intp) + remoteness)
        return combine(labels)

    def leave_one_out(self, smoother: Smoother) -> tuple[Floats, float, float]:
        """Each row's log-odds had it been left out, by one Newton step; the effective degrees of freedom; and the
        share of windows that had to lower their degree."""
        sample, anchors = self.sample, self._anchors(smoother, 1)
        centres = centroids(sample.points, anchors, sample.counts)
        log_odds, leverage = np.full(len(sample), np.nan), np.zeros(len(sample))
        basis, reduced = basis_for(sample, smoother), np.zeros(len(centres), dtype=bool)
        for reading in readings(sample, smoother, basis, sample.points, "information", anchors, centres):
            rows = reading.queries
            reduced[anchors[rows]] = reading.fits.flags[reading.windows] & REDUCED
            fitted, error = reading.value_and_error()
            offsets = smoother.positions(reading.points.columns - centres.columns[:, anchors[rows]])
            distance = np.square(offsets).sum(axis=0) / (reading.fits.radius[reading.windows] * smoother.reach) ** 2
            pull = KERNELS[smoother.kernel](np.maximum(1 - distance, 0)) * error**2
            if sample.sampling is not None:
                pull *= sample.sampling[rows]
            probability = expit(fitted)
            leverage[rows] = np.minimum(pull * probability * (1 - probability), MAX_LEVERAGE)
            residual = sample.outcome[rows] - probability
            step = pull * residual / (1 - leverage[rows])
            # The next term of the series matters for one of a window's few events: without it, the risk collapses.
            bend = np.minimum(np.abs(step) * (2 * np.abs(residual) - 1), MAX_LEVERAGE) + 1e-100
            left_out = fitted - step * -np.log1p(-bend) / bend
            log_odds[rows] = np.where(reading.answerable(), left_out, np.nan)
        return log_odds, float(leverage.sum() if sample.counts is None else leverage @ sample.counts), reduced.mean()

    def held_out(self, smoother: Smoother, training: Sample, rows: Integers, *, fineness: float = 1) -> Floats:
        """The log-odds of `rows` from a fit to `training`."""
        queries = self.sample.points.take(rows)
        anchors = min(distinct_windows(queries, smoother), ranks(self._anchors(smoother, fineness)[rows]), key=np.max)
        log_odds = np.full(len(rows), np.nan)
        basis, centres = basis_for(training, smoother), centroids(queries, anchors, None)
        for reading in readings(training, smoother, basis, queries, "information", anchors, centres):
            log_odds[reading.queries] = np.where(reading.answerable(), reading.value_and_error()[0], np.nan)
        return log_odds
