"""A group of windows over shared rows, as a batch of weighted likelihoods."""

from functools import cached_property, partial

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.irls import invert, maximise
from locallogit.engine.likelihood import Likelihoods, signs
from locallogit.engine.local.basis import ALIASED, Basis, supported_columns
from locallogit.engine.local.neighbours import Kernel, count_true
from locallogit.engine.local.sample import Sample

FAR = 100


def _far_rows(design: Floats) -> Booleans:
    """Rows with a value far beyond those of most other rows in its column."""
    far = np.zeros(design.shape[1], dtype=bool)
    for sizes in np.abs(design[1:]):
        if (nonzero := np.sort(sizes[sizes > 0])).size:
            far |= sizes > FAR * nonzero[int(0.8 * (len(nonzero) - 1))]
    return far


class Group:
    """The weights, the sums that need no fit, and the ways to maximise. Arrays have an entry for each window."""

    def __init__(self, rows: Sample, origin: Floats, kernel: Kernel, basis: Basis, ridge: float) -> None:
        windows, model = len(kernel), slice(basis.model_size)
        self.rows, self.basis = rows, basis
        self.weights = np.empty((windows, len(rows)))
        self.unit_weights = self.weights if rows.counts is None else np.empty_like(self.weights)  # of one repeat
        self.likelihoods = Likelihoods(basis.design(rows.points, origin, signs(rows.outcome)), self.weights)
        self.design = self.likelihoods.design[model]
        self.fixed = 1.0 - basis.is_fitted[model]
        self.ridge = ridge * (1 - self.fixed) * (basis.degrees[model] > 0) if ridge else None

        self.neighbors, self.greatest_weight, squared_weight = np.zeros((3, windows))
        gram, self.signed_sums = np.zeros((windows, basis.size, basis.size)), np.zeros((windows, basis.model_size))
        for chunk in self.likelihoods.chunks():
            counts = None if rows.counts is None else rows.counts[chunk]
            weights = unit_weights = kernel.weights(chunk)
            self.neighbors += count_true(weights > 0, counts)
            np.maximum(self.greatest_weight, weights.max(axis=1), out=self.greatest_weight)
            if rows.sampling is not None:
                unit_weights *= rows.sampling[chunk]
            if counts is not None:
                self.unit_weights[:, chunk], weights = unit_weights, unit_weights * counts
            self.weights[:, chunk] = weights
            squared_weight += np.vecdot(weights, unit_weights)
            gram += self.likelihoods.cross_products(weights, chunk)
            self.signed_sums += self.likelihoods.sums(weights, chunk)[:, model]

        self.total_weight = gram[:, 0, 0] + 1e-100
        self.rarer_weight = (self.total_weight - np.abs(self.signed_sums[:, 0])) / 2  # of events or of non-events
        self.effective_n = self.total_weight**2 / (squared_weight + 1e-100)
        self.free, self.checked, self.reduced = supported_columns(gram, basis)
        self.movable = None if self.free.all() else self.free
        self.gram = gram[:, model, model]
        self.inverse_gram = invert(self.gram, self.movable)

    @cached_property
    def _term_moments(self) -> tuple[Floats, Floats]:
        """Each window's mean and mean square of the smoothed terms, if the basis has them."""
        linear = slice(1, 1 + len(self.basis.terms) * (self.basis.polynomial_size > 1))
        total = self.total_weight[:, None]
        return self.gram[:, 0, linear] / total, self.gram.diagonal(axis1=1, axis2=2)[:, linear] / total

    def strangers(self) -> Booleans:
        """The windows that see so small a part of a column's range in the group that its basis does not suit them."""
        sizes = np.sqrt(self.gram.diagonal(axis1=1, axis2=2) / self.total_weight[:, None])
        far_rows = self.free & (1e3 * sizes < self.likelihoods.reach[: self.basis.model_size])
        means, squares = self._term_moments
        far_origin = squares - means**2 < squares * 1e-6 ** (1 / max(self.basis.degrees.max(), 1))
        return np.asarray(far_rows.any(axis=1) | far_origin.any(axis=1))

    def lone_values(self) -> Floats | float:
        means, squares = self._term_moments
        return np.where(squares - means**2 <= ALIASED * squares, means, np.nan) if means.size else np.nan

    def constraints(self) -> Floats:
        """For each unsmoothed column that was dropped, the linear relation that it obeys in the window."""
        others = slice(self.basis.polynomial_size, self.basis.model_size)
        relations = np.eye(self.basis.model_size)[:, others] - self.inverse_gram @ self.gram[:, :, others]
        return np.asarray(relations * (~self.free & (self.fixed == 0))[:, None, others])

    def first_step(self) -> Floats:
        """One Newton step from each window's overall rate, which needs only the sums at hand."""
        rate = ((1 + self.signed_sums[:, :1] / self.total_weight[:, None]) / 2).clip(1e-4, 1 - 1e-4)
        score = self.signed_sums / 2 + (0.5 - rate) * self.gram[:, 0]
        target = score / np.maximum(rate * (1 - rate), 0.05) - self.gram @ self.fixed
        start: Floats = (self.inverse_gram @ target[:, :, None])[:, :, 0] + self.fixed
        start[:, :1] += np.log(rate / (1 - rate))
        return start

    def rough_fit(self, start: Floats) -> Floats:
        """In single precision, which takes well under half the time."""
        single = Likelihoods(self.design.astype(np.float32), self.weights.astype(np.float32))
        solution = maximise(single, start, free=self.movable, ridge=self.ridge, tolerance=5e-4, max_steps=7)
        return np.where(solution.converged[:, None], solution.coefficients, start)

    def exact_fit(self, which: Integers, start: Floats) -> tuple[Floats, Booleans]:
        """The maxima, and which of them exist."""
        likelihoods, free = self._only(which), self.free[which]
        climb = partial(maximise, ridge=self.ridge, tolerance=1e-6)
        solution = climb(likelihoods, start, free=None if self.movable is None else free, flat=1e-6)
        failed = np.flatnonzero(~solution.converged)
        if len(failed) and (far := _far_rows(likelihoods.design)).any():
            # Newton's method walks a far row out as slowly as separated ones. If the other rows overlap, all do.
            weights, free = likelihoods.weights[failed], free[failed]
            near_rows = Likelihoods(likelihoods.design[:, ~far], weights[:, ~far])
            near = climb(near_rows, np.tile(self.fixed, (len(failed), 1)), free=free, flat=1e-6)
            if (finite := near.converged).any():
                every_row = Likelihoods(likelihoods.design, weights[finite])
                again = climb(every_row, near.coefficients[finite], free=free[finite], flat=0)
                solution.coefficients[failed[finite]] = again.coefficients
                solution.converged[failed[finite]] = again.converged
        return solution.coefficients, solution.converged

    def firth_fit(self, which: Integers) -> tuple[Floats, Booleans]:
        # The penalty's strength depends on the scale of the weights, so the nearest row is made to weigh 1.
        likelihoods = self._only(which)
        likelihoods.weights /= self.greatest_weight[which, None]
        # The penalised likelihood can have several peaks; a fixed start makes the answer the same in any batch.
        start = np.tile(self.fixed, (len(which), 1))
        solution = maximise(likelihoods, start, free=self.free[which], firth=True, tolerance=1e-7, max_steps=1000)
        return solution.coefficients, solution.converged

    def _only(self, which: Integers) -> Likelihoods:
        """Some of the windows, on their own rows alone, so that a hard window costs the others nothing."""
        weights = self.weights[which]
        if len(which) == len(self.weights):
            return Likelihoods(self.design, weights)
        rows = np.flatnonzero(weights.any(axis=0))
        return Likelihoods(self.design.take(rows, axis=1), weights.take(rows, axis=1))
