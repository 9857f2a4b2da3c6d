"""Predict each row without its own outcome, for many candidate windows, cheaply.

Fitting at every row would cost rows² for each candidate. A window changes little over a small part of its width, so
rows that close together share the window at their mean, and each is read off that polynomial at its own place.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.local.fitting import basis_for, distinct_windows, readings
from locallogit.engine.local.sample import Sample, centroids, combine, quantiles, ranks, shares_below
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.metrics import expit

MAX_ROWS = 100_000
MAX_LEVERAGE = 0.9  # nearer 1, the one-step formula overshoots without bound


def condensed(sample: Sample) -> Sample:
    """Far fewer rows, on which windows score almost as they do on all."""
    points = sample.points
    if sample.sampling is not None or sample.clusters is not None or sample.size <= 1_000:
        return sample.thinned(MAX_ROWS)
    values = [*points.columns, *([] if points.offset is None else [points.offset])]
    fine = sum(len(np.unique(column[:: len(column) // 5_000 + 1])) > 32 for column in values)
    if fine > 2 or (fine == 2 and sample.size <= 5_000):
        return sample.thinned(MAX_ROWS)
    bins = 300 if fine < 2 else int(np.clip(np.sqrt(sample.size / 30), 40, 120))

    def binned(column: Floats) -> Integers:
        edges = np.unique(quantiles(column, sample.counts, np.arange(1, bins + 1) / bins))
        if len(edges) < bins / 2:  # with ties, equal shares would lump the rare values with the common ones
            distinct = np.unique(column)
            edges = np.union1d(edges, distinct[:: -(-len(distinct) // bins)])
        return np.searchsorted(edges, column)

    return sample.merged(map(binned, values)).thinned(MAX_ROWS)


@dataclass(frozen=True)
class Validator:
    """Log-odds are NaN for the rows that a candidate cannot score."""

    sample: Sample

    @cached_property
    def _shares(self) -> dict[int, Floats]:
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
            if term not in self._shares:
                self._shares[term] = shares_below(points.columns[term], self.sample.counts)
            width = min(smoother.span ** (1 / dimensions) * scale / np.exp(np.log(smoother.scale).mean()), 1)
            labels.append((self._shares[term] * np.ceil(steps / width)).astype(np.intp))
        return combine(labels)

    def leave_one_out(self, smoother: Smoother) -> tuple[Floats, float]:
        """Each row's log-odds had it been left out, by one Newton step, and the effective degrees of freedom."""
        sample, anchors = self.sample, self._anchors(smoother, 1)
        centres = centroids(sample.points, anchors, sample.counts)
        log_odds, leverage = np.full(len(sample), np.nan), np.zeros(len(sample))
        basis = basis_for(sample, smoother)
        for reading in readings(sample, smoother, basis, sample.points, "information", anchors, centres):
            rows = reading.queries
            fitted, error = reading.value_and_error()
            offsets = smoother.positions(reading.points.columns - centres.columns[:, anchors[rows]])
            distance = np.square(offsets).sum(axis=0) / (reading.fits.radius[reading.windows] * smoother.reach) ** 2
            pull = KERNELS[smoother.kernel](np.maximum(1 - distance, 0)) * error**2
            if sample.sampling is not None:
                pull *= sample.sampling[rows]
            probability = expit(fitted)
            leverage[rows] = np.minimum(pull * probability * (1 - probability), MAX_LEVERAGE)
            left_out = fitted - pull * (sample.outcome[rows] - probability) / (1 - leverage[rows])
            log_odds[rows] = np.where(reading.answerable(), left_out, np.nan)
        return log_odds, float(leverage.sum() if sample.counts is None else leverage @ sample.counts)

    def held_out(self, smoother: Smoother, training: Sample, rows: Integers, *, fineness: float = 1) -> Floats:
        """The log-odds of `rows` from a fit to `training`."""
        queries = self.sample.points.take(rows)
        anchors = min(distinct_windows(queries, smoother), ranks(self._anchors(smoother, fineness)[rows]), key=np.max)
        log_odds = np.full(len(rows), np.nan)
        basis, centres = basis_for(training, smoother), centroids(queries, anchors, None)
        for reading in readings(training, smoother, basis, queries, "information", anchors, centres):
            log_odds[reading.queries] = np.where(reading.answerable(), reading.value_and_error()[0], np.nan)
        return log_odds
