"""A batch of weighted logistic likelihoods that share their rows, and the sums over rows that a fit needs.

Each row is one outcome, and its design column is *signed*: multiplied by +1 for an event and −1 otherwise. Then
β·z is the log-odds of what was observed, and the outcome appears in no formula below.

Sums over rows use `dot`: `@` keeps the GIL when its result is small, however long the sum.
"""

from functools import cache, cached_property

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers

CHUNK_BYTES = 2**19  # three working arrays of this size stay in a core's own cache
MAX_SHARED_COLUMNS = 40
MAX_KEPT_PRODUCTS = 2**20


def signs(outcome: Booleans) -> Floats:
    return outcome * 2.0 - 1.0


@cache
def _pairs(size: int) -> Integers:
    """Where each cell of a symmetric matrix lies in the list of its upper triangle."""
    first, second = np.triu_indices(size)
    position = np.empty((size, size), dtype=np.intp)
    position[first, second] = position[second, first] = np.arange(len(first))
    return position


class Likelihoods:
    """`design` is signed, with shape (columns, rows); `weights` is (fits, rows). A global fit is a batch of one."""

    def __init__(self, design: Floats, weights: Floats) -> None:
        self.design = design
        self.weights = weights
        self._products: dict[int, Floats] = {}  # by a chunk's first row

    @cached_property
    def reach(self) -> Floats:
        """The largest absolute value in each column."""
        return np.asarray(np.maximum(self.design.max(axis=1, initial=0), -self.design.min(axis=1, initial=0)), float)

    @cached_property
    def chunks(self) -> list[slice]:
        fits, (size, rows) = len(self.weights), self.design.shape
        width = max(fits, size * (size + 1) // 6) if self._shares_products else max(fits, size // 2)
        length = max(CHUNK_BYTES // (self.design.itemsize * width), 256)
        length = -(-rows // max(round(rows / length), 1)) or 1
        return [slice(start, start + length) for start in range(0, rows, length)]

    @cached_property
    def _shares_products(self) -> bool:
        """With the products of the columns at hand, one matrix product gives every fit's information matrix."""
        return 3 * len(self.weights) > len(self.design) + 3 and len(self.design) <= MAX_SHARED_COLUMNS

    def _column_products(self, rows: slice) -> Floats:
        if (products := self._products.get(rows.start)) is None:
            design, size = self.design[:, rows], len(self.design)
            products = np.empty((size * (size + 1) // 2, design.shape[1]), design.dtype)
            for column, start in enumerate(_pairs(size).diagonal()):
                np.multiply(design[column], design[column:], out=products[start : start + size - column])
            if len(products) * self.design.shape[1] > MAX_KEPT_PRODUCTS:
                self._products.clear()
            self._products[rows.start] = products
        return products

    def sums(self, weights: Floats, rows: slice) -> Floats:
        """Σ weight·z over one of the chunks, for each row of `weights`."""
        return np.asarray(weights.dot(np.ascontiguousarray(self.design[:, rows]).T))

    def cross_products(self, weights: Floats, rows: slice) -> Floats:
        """Σ weight·zzᵀ over one of the chunks, for each row of `weights`."""
        if self._shares_products:
            return np.take(weights.dot(self._column_products(rows).T), _pairs(len(self.design)), axis=1)
        design = self.design[:, rows]
        if len(design) > 12:  # BLAS halves the work for a product of a matrix with itself
            return np.array([(scaled := design * root).dot(scaled.T) for root in np.sqrt(np.maximum(weights, 0))])
        weighted = (design * weights[:, None]).reshape(len(weights) * len(design), -1)
        return np.asarray(weighted.dot(design.T)).reshape(len(weights), len(design), -1)

    def row_terms(self, coefficients: Floats, fits: Integers | slice, rows: slice) -> tuple[Floats, Floats]:
        """w·|y − p| and w·p(1 − p), for each fit and row."""
        odds_plus_one = coefficients.astype(self.design.dtype, copy=False) @ self.design[:, rows]
        np.exp(odds_plus_one, out=odds_plus_one)
        odds_plus_one += 1
        residual = self.weights[fits, rows] / odds_plus_one
        variance = np.divide(residual, odds_plus_one, out=odds_plus_one)
        return residual, np.subtract(residual, variance, out=variance)

    def derivatives(self, coefficients: Floats, fits: Integers | slice = slice(None)) -> tuple[Floats, Floats]:
        """The score Σ w·(y − p)·z and the information Σ w·p(1 − p)·zzᵀ of the chosen fits."""
        progress.checkpoint()
        count, size = coefficients.shape
        score, information = np.zeros((count, size)), np.zeros((count, size, size))
        for rows in self.chunks:
            residual, variance = self.row_terms(coefficients, fits, rows)
            score += self.sums(residual, rows)
            information += self.cross_products(variance, rows)
        return score, information

    def jeffreys_derivatives(
        self, coefficients: Floats, covariance: Floats, fits: Integers | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        """What Firth's penalty adds: each row gains half its leverage as an event, and half as a non-event."""
        count, size = coefficients.shape
        score, information = np.zeros((count, size)), np.zeros((count, size, size))
        for rows in self.chunks:
            design = self.design[:, rows]
            miss = 1 / (1 + np.exp(coefficients @ design))
            variance = miss * (1 - miss)
            leverage = self.weights[fits, rows] * variance * np.einsum("fjr,jr->fr", covariance @ design, design)
            score += (leverage * (miss - 0.5)) @ design.T
            information += self.cross_products(leverage * variance, rows)
        return score, information

    def log_likelihood(self, coefficients: Floats, fits: Integers | slice = slice(None)) -> Floats:
        total = np.zeros(len(coefficients))
        for rows in self.chunks:
            log_odds = coefficients @ self.design[:, rows]
            # log p, written so that nothing overflows
            log_probability = np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds)))
            total += np.einsum("fr,fr->f", self.weights[fits, rows], log_probability)
        return total
