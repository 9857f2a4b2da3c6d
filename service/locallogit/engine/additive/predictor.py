"""A fitted additive model: curves through knots, their coefficients, and a covariance. It holds no training row.

Every variable is read as a position among its knots. A category's knots are the codes of its levels, and then one for
a level never seen. The point after the last knot stands for a gap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats, Integers

GAP = 1e300  # beyond every knot
FEW_LEVELS = 10  # with more, each level has its own coefficient, and so has one that was never seen


@dataclass(frozen=True)
class Design:
    """Rows as the coefficients see them. Those of many-level categories come first, and are looked up."""

    levels: Integers  # (many-level categories, rows): the coefficient of each row's level
    columns: Floats  # (other coefficients, rows)
    trends: Floats  # (variables that were screened for pairs, rows)


@dataclass(frozen=True)
class AdditivePredictor:
    """A column is a product of factors, each a function of one variable that is tabulated at its points."""

    knots: Floats  # of all variables, end to end
    knot_counts: Integers
    many_levels: Integers  # the variables whose points each have a coefficient
    factors: Floats  # end to end: each column's first, then their others, then the trends
    factor_variables: Integers
    factor_columns: Integers  # the column of each factor that is not its first
    coefficients: Floats
    root: Floats  # L, where LLᵀ is their covariance
    coefficient_terms: Integers  # the term that each belongs to, or −1 for the baseline
    term_means: Floats  # over the training rows
    left_out: Floats  # (trends, trends): the mean square of each product's coefficient, for pairs not in the model
    drift: Floats  # of each variable: the deviation of the log-odds for each unit beyond its knots

    def design(self, values: Floats) -> Design:
        """`values` has a row for each variable, with NaN for a gap."""
        inside = np.where(np.isnan(values), GAP, np.minimum(np.maximum(values, self.least), self.most))
        # Complex numbers sort by their real part first, so one search finds each value among its own variable's points.
        point = self._points[1:].searchsorted(self._variables + 1j * inside, side="right")
        onward = (inside - self._points.imag[point]) / self._spacing[point]  # the share of the way to the next

        cells = point.take(self.factor_variables, axis=0)
        cells += self._factor_starts
        factors = np.empty((1 + len(cells), values.shape[1]))
        factors[0] = 1  # the baseline
        np.multiply(self._rises.take(cells), onward.take(self.factor_variables, axis=0), out=factors[1:])
        factors[1:] += self.factors.take(cells)
        for columns, further in self._further_factors:
            factors[columns] *= factors[further]
        levels = point.take(self.many_levels, axis=0) + self._level_starts
        return Design(levels, factors[: self._width], factors[len(factors) - len(self.left_out) :])

    def combine(self, design: Design, weights: Floats) -> Floats:
        """Each row of the design times `weights`, which has a row for each coefficient."""
        total: Floats = design.columns.T @ weights[-self._width :]
        for levels in design.levels:
            total += weights.take(levels, axis=0)
        return total

    def log_odds(self, design: Design) -> Floats:
        # Column by column, unlike BLAS, equal rows get equal bits, and so count as ties in a ranking.
        total: Floats = np.einsum("c,cr->r", self.coefficients[-self._width :], design.columns)
        for levels in design.levels:
            total += self.coefficients.take(levels)
        return total

    def variance(self, values: Floats, design: Design) -> Floats:
        """Of the log-odds: for the coefficients, for the pairs left out, and for the distance beyond the data."""
        errors, squares = self.combine(design, self.root), design.trends**2
        beyond = np.fmax(np.fmax(self.least - values, values - self.most), 0)
        beyond *= self.drift[:, None]
        variance: Floats = np.vecdot(errors, errors) + np.einsum("tr,tr->r", self.left_out @ squares, squares)
        variance += np.einsum("vr,vr->r", beyond, beyond)
        return variance

    def summed_loadings(self, values: Floats, weights: Floats) -> Floats:
        """The error of Σ weight·log-odds, as multiples of independent normals, from the three sources in `variance`."""
        design = self.design(values)
        totals = np.zeros(len(self.coefficients))
        totals[-self._width :] = design.columns @ weights
        for levels in design.levels:
            totals += np.bincount(levels, weights, len(totals))
        pairs = np.sqrt(self.left_out) * ((design.trends * weights) @ design.trends.T)
        below, above = (np.fmax(distance, 0) @ weights for distance in (self.least - values, values - self.most))
        return np.concatenate([totals @ self.root, pairs[self.left_out > 0], self.drift * below, self.drift * above])

    def knots_of(self, variable: int) -> Floats:
        return np.split(self.knots, self.knot_counts.cumsum())[variable]

    def by_term(self) -> Floats:
        """Weights for `combine` that give each term's part of the log-odds, before it is centred."""
        return by_term(self.coefficients, self.coefficient_terms, len(self.term_means))

    @cached_property
    def least(self) -> Floats:
        return np.asarray(self.knots[_starts(self.knot_counts)])

    @cached_property
    def most(self) -> Floats:
        return np.asarray(self.knots[self.knot_counts.cumsum() - 1, None])

    @cached_property
    def _variables(self) -> Integers:
        return np.arange(len(self.knot_counts))[:, None]

    @cached_property
    def _points(self) -> NDArray[np.complex128]:
        values = np.insert(self.knots, self.knot_counts.cumsum(), GAP)
        return np.asarray(self._variables.repeat(self.knot_counts + 1) + 1j * values)

    @cached_property
    def _spacing(self) -> Floats:
        return np.diff(self._points.imag, append=0)

    @cached_property
    def _width(self) -> int:
        return len(self.coefficients) - int((self.knot_counts[self.many_levels] + 1).sum())

    @cached_property
    def _level_starts(self) -> Integers:
        return self._starts_for(self.many_levels)

    @cached_property
    def _factor_starts(self) -> Integers:
        return self._starts_for(self.factor_variables)

    def _starts_for(self, variables: Integers) -> Integers:
        """What turns a place among all points into one in tables of these variables, laid end to end."""
        return np.asarray(_starts(self.knot_counts[variables] + 1) - _starts(self.knot_counts + 1)[variables])

    @cached_property
    def _rises(self) -> Floats:
        return np.diff(self.factors, append=0)

    @cached_property
    def _further_factors(self) -> list[tuple[Integers, Integers]]:
        """Columns, and where their second factors are; then the same for third factors, and so on."""
        rounds: list[tuple[Integers, Integers]] = []
        waiting = np.arange(len(self.factor_columns))
        while len(waiting):
            columns, first = np.unique(self.factor_columns[waiting], return_index=True)
            rounds.append((columns, self._width + waiting[first]))
            waiting = np.delete(waiting, first)
        return rounds


def by_term(coefficients: Floats, coefficient_terms: Integers, count: int) -> Floats:
    return np.where(coefficient_terms[:, None] == np.arange(count), coefficients[:, None], 0)


def _starts(lengths: Integers) -> Integers:
    return np.asarray((lengths.cumsum() - lengths)[:, None])
