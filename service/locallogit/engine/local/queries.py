"""Pair each query with the fit of its window, and read that fit off at the query."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.blocks import fit_windows
from locallogit.engine.local.fit import WindowFits
from locallogit.engine.local.points import Points, combine, members, ranks, representatives
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations

MATRIX_CELLS = 2**20  # of the windows' covariances, held at once


@dataclass(frozen=True)
class FittedQueries:
    """Some of a batch's queries. A `design` has a column for each: its own row, or a change in that."""

    places: Integers  # in the batch
    points: Points
    basis: Basis
    fits: WindowFits
    windows: Integers  # each query's entry in `fits`

    @cached_property
    def design(self) -> Floats:
        return self.design_of(self.points)

    def design_of(self, points: Points) -> Floats:
        return self.basis.design(points, self.fits.origin[self.windows].T)

    def answerable(self, design: Floats) -> Booleans:
        return np.asarray(self.fits.usable[self.windows] & ~self.unlike_the_window(design).any(axis=1))

    def unlike_the_window(self, design: Floats) -> Booleans:
        """Shape (queries, unsmoothed columns): where the window holds no row like the query."""
        if not self.fits.constraints.any():
            return np.zeros((len(self.windows), self.fits.constraints.shape[2]), dtype=bool)
        rows, constraints = design[: self.basis.model_size].T, self.fits.constraints[self.windows]
        rounding = 1e-7 + 1e-6 * np.vecmat(np.abs(rows), np.abs(constraints))
        return np.asarray(~(np.abs(np.vecmat(rows, constraints)) <= rounding))

    def factors(self, *, check: bool = False) -> tuple[Floats, Floats, Floats | None]:
        """Each query's coefficients, bread and meat: the estimate's, or the bias check's if there is one."""
        fits, windows = self.fits, self.windows
        if check and fits.check_coefficients is not None and fits.check_bread is not None:
            coefficients, bread, meat = fits.check_coefficients, fits.check_bread, fits.check_meat
        else:
            coefficients, bread, meat = fits.coefficients, fits.bread, fits.meat
        return coefficients[windows], bread[windows], None if meat is None else meat[windows]

    def value_and_error(self, design: Floats, *, check: bool = False) -> tuple[Floats, Floats]:
        coefficients, bread, meat = self.factors(check=check)
        # Unlike a matrix product, `einsum` gives equal queries equal bits, so that they tie in a ranking.
        rows = np.ascontiguousarray(design[: coefficients.shape[1]].T)
        pull = np.einsum("qij,qj->qi", bread, rows)
        variance = np.einsum("qi,qi->q", pull, rows if meat is None else np.einsum("qij,qj->qi", meat, pull))
        return np.einsum("qi,qi->q", coefficients, rows), np.sqrt(np.abs(variance))


def distinct_windows(queries: Points, smoother: Smoother) -> Integers:
    """Number the windows that the queries need; those at one place share one."""
    labels = [*queries.columns[list(smoother.terms)], *([] if queries.groups is None else [queries.groups])]
    if len(queries) == 1 or not labels:
        return np.zeros(len(queries), dtype=np.intp)
    return combine(ranks(label) for label in labels)


def fit_queries(
    rows: Observations,
    smoother: Smoother,
    basis: Basis,
    queries: Points,
    variance: str,
    shared: tuple[Points, Integers] | None = None,
    *,
    is_trial: bool = False,
) -> Iterator[FittedQueries]:
    """In parts, to bound the memory. A query's window is centred on it, unless `shared` gives centres, and the number
    of each query's."""
    if not len(queries):
        return
    if shared is None:
        windows = distinct_windows(queries, smoother)
        shared = queries.take(representatives(windows)), windows
    centres, windows = shared
    length = max(MATRIX_CELLS // basis.size**2, 64)
    parts = members(windows // length) if len(centres) > length else {0: np.arange(len(queries))}
    for index, waiting in parts.items():
        first = index * length
        with progress.part(index, len(parts)):
            some_centres = centres.take(np.arange(first, min(first + length, len(centres))))
            fits = fit_windows(rows, smoother, basis, some_centres, variance, is_trial=is_trial)
        for start in range(0, len(waiting), length):
            places = waiting[start : start + length]
            yield FittedQueries(places, queries.take(places), basis, fits, windows[places] - first)
