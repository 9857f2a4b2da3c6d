"""The weighted regressions of a block of windows, before they are fitted: their design, and what each can support."""

from contextlib import suppress

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.neighbours import MIN_ROWS, Neighbours, distance_to_nth_value
from locallogit.engine.local.points import Points
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.solver.newton import invert

ALIASED = 1e-9  # the share of a column's sum of squares that earlier columns leave unexplained


class Regressions:
    """Arrays have an entry for each window. A row has kernel weight w, count f and design row z.

    A *trial* only scores a candidate window. Nobody sees its numbers, so three digits are enough.
    """

    def __init__(self, neighbours: Neighbours, smoother: Smoother, basis: Basis, *, is_trial: bool) -> None:
        self.neighbours, self.smoother, self.basis, self.is_trial = neighbours, smoother, basis, is_trial
        self.model = model = slice(basis.model_size)  # the estimate's columns; the bias check's follow them
        weights = neighbours.weights
        design = basis.design(Points.of(neighbours.rows), neighbours.origin, signs(neighbours.rows.outcome))
        self.likelihoods = self.with_check = whole = Likelihoods(design, weights, basis.pairs)
        if basis.has_check:
            self.likelihoods = Likelihoods(design[model], weights, basis.without_check.pairs)
        self.offset_only = 1.0 - basis.is_fitted[model]  # as coefficients
        self.ridge = smoother.ridge * basis.is_fitted[model] * (basis.degrees[model] > 0) if smoother.ridge else None

        self.gram = np.sum([whole.cross_products(weights[:, rows], rows) for rows in whole.chunks], axis=0)  # Σ f·w·zzᵀ
        self.signed_sums = weights.dot(design[model].T)  # Σ f·w·z over the events, less that over the non-events
        total = self.gram[:, 0, 0]
        self.rarer_weight = (total - np.abs(self.signed_sums[:, 0])) / 2  # of the events or of the non-events
        self.effective_n = total**2 / np.vecdot(weights, neighbours.unit_weights)
        self.events = self.effective_n * self.rarer_weight / total
        self.has_enough_rows = neighbours.inside >= MIN_ROWS

        # The columns that the bias check can fit, and the estimate's: it gives up a whole degree if it lacks a power.
        self.checked = independent_columns(self.gram, basis.is_fitted)
        self.free, polynomial = self.checked[:, model], slice(basis.polynomial_size)
        self.reduced = np.asarray(~self.checked[:, polynomial].all(axis=1))
        if self.reduced.any():
            too_high = np.where(self.checked[:, polynomial], np.inf, basis.degrees[polynomial]).min(axis=1)
            wanted = np.tile(basis.is_fitted[model], (len(self), 1))
            wanted[:, polynomial] = basis.degrees[polynomial] < too_high[:, None]
            self.free = independent_columns(self.gram[:, model, model], wanted)
        self.inverse_gram = invert(self.gram[:, model, model], self.free)

    def __len__(self) -> int:
        return len(self.gram)

    def moves_no_row_by(self, steps: Floats, allowed: Floats) -> Booleans:
        """In log-odds, among each window's own rows. A bound over the whole block settles it for most."""
        design, weights = self.likelihoods.design, self.likelihoods.weights
        moves = np.abs(steps) @ self.likelihoods.reach
        doubtful = np.flatnonzero(moves >= allowed)
        moves[doubtful] = (np.abs(steps[doubtful] @ design) * (weights[doubtful] > 0)).max(axis=1)
        return np.asarray(moves < allowed)

    def constraints(self) -> Floats:
        """For each unsmoothed column that was dropped, the linear relation that it obeys in the window."""
        basis = self.basis
        others = slice(basis.polynomial_size, basis.model_size)
        relations = np.eye(basis.model_size)[:, others] - self.inverse_gram @ self.gram[:, self.model, others]
        return np.where((~self.free[:, others] & basis.is_fitted[others])[:, None], relations, 0)

    def holds_only_another_value(self) -> Booleans:
        """A window that holds one value of a smoothed term cannot speak for a query that is nearer to another."""
        neighbours, is_other = self.neighbours, np.zeros(len(self), dtype=bool)
        if len(self.smoother.terms) < 2 or self.smoother.degree == 0 or not self.reduced.any():
            return is_other
        for index, scale in enumerate(self.smoother.scale):
            mean, mean_square = self.gram[:, [0, 1 + index], 1 + index].T / self.gram[:, 0, 0]
            if (has_one_value := mean_square - mean**2 <= ALIASED * mean_square).any():
                centres = neighbours.centres[index]
                to_nearest = distance_to_nth_value(np.unique(neighbours.positions[index]), centres, 1) * scale
                is_other |= has_one_value & (
                    np.abs(neighbours.origin[index] + mean - centres * scale) > to_nearest + 1e-9
                )
        return is_other

    def rank_is_in_doubt(self) -> Booleans:
        """Whether a dropped column might have been kept, if measured from an origin of the window's own."""
        basis = self.basis
        if (self.checked == basis.is_fitted).all():
            return np.zeros(len(self), dtype=bool)
        is_nearly_aliased = independent_columns(self.gram, basis.is_fitted, 1e-13) != self.checked
        # From afar, a tight clump of rows looks like a single value.
        is_smoothed_term = [len(monomial) == 1 and monomial[0] in basis.terms for monomial in basis.monomials]
        may_be_a_clump = ~self.checked & is_smoothed_term & (self.gram.diagonal(axis1=1, axis2=2) > 0)
        return np.asarray((is_nearly_aliased | may_be_a_clump).any(axis=1))


def independent_columns(gram: Floats, wanted: Booleans, aliased: float = ALIASED) -> Booleans:
    """For each matrix of cross products, the wanted columns that are not combinations of wanted ones before them."""
    keep = wanted & np.ones(gram.shape[:2], dtype=bool)
    threshold = aliased * gram.diagonal(axis1=1, axis2=2)
    with suppress(np.linalg.LinAlgError):  # the same pivots, sooner, if no column is to be dropped
        if (np.linalg.cholesky(gram).diagonal(axis1=1, axis2=2) ** 2 > threshold).all():
            return keep
    left = gram.copy()
    for column in range(gram.shape[1]):
        pivot, later = left[:, column, column], slice(column + 1, None)
        keep[:, column] &= pivot > threshold[:, column]
        explained = left[:, column, later] / np.where(keep[:, column], pivot, np.inf)[:, None]
        left[:, later, later] -= left[:, later, column, None] * explained[:, None, :]
    return keep
