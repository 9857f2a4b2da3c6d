"""Share out the windows of one sample: to regions of a large sample, then to groups, and those to batches."""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers, Precision, joined
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.batch import Batch
from locallogit.engine.local.group import Group
from locallogit.engine.local.neighbours import (
    FEW_PAIRS,
    FEW_WINDOWS,
    count_true,
    group_nearby,
    group_windows,
    middle_and_spread,
    rows_in_span,
    rows_in_window,
    share_groups,
    shared_rows,
    window_radii,
)
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.windows import WindowFits, fit_batch
from locallogit.threads import map_in_threads

BATCH_BYTES = 8_000_000
SINGLE_ROWS, SINGLE_PAIRS = 300, 2**19  # the least in a window, and in all, for single precision to pay
LARGE_SAMPLE = 150_000
PILOT_ROWS = 20_000


class _Windows:
    def __init__(self, sample: Sample, smoother: Smoother, basis: Basis, centres: Floats, variance: str) -> None:
        self.sample, self.smoother, self.basis, self.centres, self.variance = sample, smoother, basis, centres, variance
        self.positions = smoother.positions(sample.points.columns)
        with progress.part(0, 8):
            self.radii = window_radii(sample, smoother, self.positions, centres)

    def fit(self) -> WindowFits:
        sample, smoother = self.sample, self.smoother
        rows, count = rows_in_window(len(sample), smoother), len(self.radii)
        is_large = rows >= SINGLE_ROWS and rows * (count if count > FEW_WINDOWS else 1) >= SINGLE_PAIRS
        is_easy = smoother.penalty != "firth" and self.basis.degrees.max() <= 2  # or most would be fitted twice
        fits = self._in_batches(self._grouped(np.arange(count)), np.float32 if is_large and is_easy else np.float64)
        if len(smoother.terms) > 1 and not np.isnan(fits.lone_values).all():
            # A window that holds one value of a term cannot speak for a query that is nearer to another.
            places = self.centres * np.array(smoother.scale)[:, None]
            for term, lone, place in zip(smoother.terms, fits.lone_values.T, places, strict=True):
                fits.usable &= ~(np.abs(lone - place) > sample.gaps_to_values(term, place)[:, 0] + 1e-9)
        return fits

    def _grouped(self, windows: Integers) -> list[Integers]:
        centres, radii, degree = self.centres[:, windows], self.radii[windows], int(self.basis.degrees.max())
        return [windows[group] for group in group_windows(centres, radii, len(self.sample), self.smoother, degree)]

    def _in_batches(self, groups: list[Integers], precision: Precision) -> WindowFits:
        """The fits, in the order of their windows."""
        runs = share_groups(groups, len(self.sample), self.smoother)
        batches = [batch for run in map_in_threads(lambda run: self._run(run, precision), runs) for batch in run]
        fits = _in_order([fits for fits, _ in batches], groups)
        if len(again := np.sort(np.concatenate([again for _, again in batches]))):
            regrouped = self._grouped(again) if precision is np.float32 else list(again[:, None])
            fits.put(np.searchsorted(np.sort(np.concatenate(groups)), again), self._in_batches(regrouped, np.float64))
        return fits

    def _run(self, groups: list[Integers], precision: Precision) -> list[tuple[WindowFits, Integers]]:
        """Gather groups into a batch until it holds as much as memory should."""
        batches, parts, first = [], [], 0
        for last, group in enumerate(groups, start=1):
            centres, radii = self.centres[:, group], self.radii[group]
            parts.append(Group(self.sample, self.positions, centres, radii, self.smoother, self.basis, precision))
            if sum(part.likelihoods.nbytes for part in parts) > BATCH_BYTES or last == len(groups):
                batches.append(self._batch(parts, np.concatenate(groups[first:last])))
                parts, first = [], last
        return batches

    def _batch(self, parts: list[Group], windows: Integers) -> tuple[WindowFits, Integers]:
        batch = Batch(parts, self.basis, self.smoother.ridge)
        fits, again = fit_batch(batch, self.radii[windows], self.smoother, self.variance)
        return fits, windows[again]


def _in_order(fits: list[WindowFits], windows: list[Integers]) -> WindowFits:
    every = joined(fits)
    return every if len(every.radius) == 1 else every.take(np.argsort(np.concatenate(windows)))


def _rows_within(sample: Sample, smoother: Smoother, centres: Floats, radii: Floats, at_least: float) -> Sample:
    is_near = np.zeros(len(sample), dtype=bool)
    for start in range(0, len(sample), FEW_PAIRS):
        positions = smoother.positions(sample.points.columns[:, start : start + FEW_PAIRS])
        is_near[start + shared_rows(positions, centres, radii)[0]] = True
    if count_true(is_near[None], sample.counts)[0] <= at_least:  # any will do: they lie beyond every window
        is_near[: int(at_least) + 1] = True
    return replace(sample.take(np.flatnonzero(is_near)), whole=sample)


def fit_at(sample: Sample, smoother: Smoother, basis: Basis, centres: Floats, variance: str) -> WindowFits:
    """In a large sample, first cut out the rows about each clump of centres, so that nothing else scans them all."""
    span = smoother.span
    if len(sample) < LARGE_SAMPLE or not smoother.terms or smoother.reach > 1 or (span or 0) > 0.2:
        return _Windows(sample, smoother, basis, centres, variance).fit()
    pilot = sample.take(slice(None, None, len(sample) // PILOT_ROWS))
    generous = replace(smoother, span=span and 1.2 * span + 0.003, widest=smoother.widest * 1.1)
    guesses = window_radii(replace(pilot, whole=sample), generous, smoother.positions(pilot.points.columns), centres)

    def is_compact(clump: Integers) -> bool:
        return bool(middle_and_spread(centres[:, clump])[1].max() <= guesses[clump].min())

    def fit(clump: Integers) -> WindowFits:
        held = 0 if span is None else rows_in_span(span, sample.size) + 0.5
        near = _rows_within(sample, smoother, centres[:, clump], 1.001 * guesses[clump], held)
        windows = _Windows(near, replace(smoother, span=span and held / near.size), basis, centres[:, clump], variance)
        if (windows.radii > guesses[clump]).any():  # a guess was short
            windows = _Windows(sample, smoother, basis, centres[:, clump], variance)
        return windows.fit()

    clumps = group_nearby(centres, is_compact)
    return _in_order(map_in_threads(fit, clumps), clumps)
