"""Fit a window at each of many centres, and read the fits off at query points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.basis import Basis, local_basis
from locallogit.engine.local.regions import fit_at
from locallogit.engine.local.sample import Points, Sample, combine, members, ranks, representatives
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.windows import WindowFits

BLOCK_CELLS = 2**20  # of covariance matrices held at once


def basis_for(sample: Sample, smoother: Smoother, *, check: bool = False) -> Basis:
    points = sample.points
    return local_basis(smoother.terms, len(points.columns), points.offset is not None, smoother.degree, check=check)


def fit_windows(sample: Sample, smoother: Smoother, basis: Basis, centres: Points, variance: str) -> WindowFits:
    at = smoother.positions(centres.columns)
    if centres.groups is None:
        return fit_at(sample, smoother, basis, at, variance)
    fits, by_group = WindowFits.empty(len(centres), basis), members(centres.groups)
    for index, (group, windows) in enumerate(by_group.items()):
        if group in sample.by_group:
            with progress.part(index, len(by_group)):
                fits.put(windows, fit_at(sample.by_group[group], smoother, basis, at[:, windows], variance))
    return fits


def distinct_windows(queries: Points, smoother: Smoother) -> Integers:
    """Number the windows that the queries need; those at one place share one."""
    labels = [*queries.columns[list(smoother.terms)], *([] if queries.groups is None else [queries.groups])]
    if len(queries) == 1 or not labels:
        return np.zeros(len(queries), dtype=np.intp)
    return combine(ranks(label) for label in labels)


@dataclass(frozen=True)
class Reading:
    """Some queries, each beside the fit of its window."""

    queries: Integers | slice
    points: Points
    fits: WindowFits
    windows: Integers
    basis: Basis
    design: Floats

    @staticmethod
    def of(queries: Integers | slice, points: Points, fits: WindowFits, windows: Integers, basis: Basis) -> "Reading":
        return Reading(queries, points, fits, windows, basis, basis.design(points, fits.origin[windows].T))

    def answerable(self, design: Floats | None = None) -> Booleans:
        """Whether the window holds enough rows, and rows like the query in every unsmoothed term."""
        usable = self.fits.usable[self.windows]
        if self.fits.constraints.any():
            rows = (self.design if design is None else design)[: self.basis.model_size].T[:, None, :]
            constraints = self.fits.constraints[self.windows]
            usable &= (np.abs(rows @ constraints) <= 1e-7 + 1e-6 * (np.abs(rows) @ np.abs(constraints))).all(
                axis=(1, 2)
            )
        return usable

    def value_and_error(self, design: Floats | None = None, *, check: bool = False) -> tuple[Floats, Floats]:
        fits = self.fits
        coefficients = fits.check_coefficients if check else fits.coefficients
        covariance = fits.check_covariance if check else fits.covariance
        rows = np.ascontiguousarray((self.design if design is None else design)[: coefficients.shape[1]].T)
        variance = np.einsum("qi,qi->q", np.einsum("qij,qj->qi", covariance[self.windows], rows), rows)
        return np.einsum("qi,qi->q", coefficients[self.windows], rows), np.sqrt(np.abs(variance))


def readings(
    sample: Sample, smoother: Smoother, basis: Basis, queries: Points, variance: str, windows: Integers, centres: Points
) -> Iterator[Reading]:
    """Fit at `centres`, and pair each query with its entry in `windows`, a block at a time to bound the memory."""
    block = max(BLOCK_CELLS // basis.size**2, 64)
    blocks = {0: np.arange(len(queries))} if len(centres) <= block else members(windows // block)
    for index, waiting in blocks.items():
        with progress.part(index, len(blocks)):
            fits = fit_windows(
                sample, smoother, basis, centres.take(slice(index * block, (index + 1) * block)), variance
            )
        for start in range(0, len(waiting), block):
            some = waiting[start : start + block]
            yield Reading.of(some, queries.take(some), fits, windows[some] - index * block, basis)


def exact_readings(
    sample: Sample, smoother: Smoother, basis: Basis, queries: Points, variance: str
) -> Iterator[Reading]:
    """Each query in the window centred on it."""
    if len(queries):
        windows = distinct_windows(queries, smoother)
        yield from readings(sample, smoother, basis, queries, variance, windows, queries.take(representatives(windows)))
