"""A batch of weighted logistic likelihoods that share their rows, and the sums over rows that a fit needs.

Each row is one outcome, and its design column is *signed*: multiplied by +1 for an event and −1 otherwise. Then
β·z is the log-odds of what was observed, and the outcome appears in no formula below.

Sums over rows use `dot`: `@` keeps the GIL when its result is small, however long the sum.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers

CHUNK_CELLS = 2**16  # three working arrays of this size stay in a core's own cache
SMALL_PRODUCT = 10**6  # multiplications; up to this, OpenBLAS takes a path that is three times as fast
FEW_COLUMNS, MAX_SHARED_COLUMNS = 12, 40
KEPT_PRODUCT_BYTES = 2**23


def signs(outcome: Booleans) -> Floats:
    return outcome * 2.0 - 1.0


def weighted_gram(design: Floats, weights: Floats) -> Floats:
    """Σ weight·zzᵀ, for a `design` of shape (columns, rows)."""
    if len(design) > FEW_COLUMNS:  # BLAS halves the work for a product of a matrix with itself
        return np.asarray((scaled := design * np.sqrt(np.maximum(weights, 0))).dot(scaled.T))
    return np.asarray((design * weights).dot(design.T))


class Pairs(NamedTuple):
    """The distinct products of two columns, and which of them each cell of a symmetric matrix holds."""

    first: Integers
    second: Integers
    cells: Integers

    @staticmethod
    def of(labels: Integers) -> "Pairs":
        """Cells with the same label hold the same product, as those of x·x and 1·x² do."""
        _, examples, cells = np.unique(labels, return_index=True, return_inverse=True)
        return Pairs(*np.divmod(examples, len(labels)), cells.reshape(labels.shape))


@cache
def _all_pairs(size: int) -> Pairs:
    cells = np.arange(size**2).reshape(size, size)
    return Pairs.of(np.minimum(cells, cells.T))


class Likelihoods:
    """`design` is signed, with shape (columns, rows); `weights` is (fits, rows)."""

    def __init__(self, design: Floats, weights: Floats, pairs: Pairs | None = None) -> None:
        self.design = design
        self.weights = weights
        self._known_pairs = pairs
        self._products: dict[int, Floats] = {}  # by a chunk's first row

    @property
    def _pairs(self) -> Pairs:
        return self._known_pairs or _all_pairs(len(self.design))

    @cached_property
    def reach(self) -> Floats:
        """The largest absolute value in each column."""
        return np.asarray(np.maximum(self.design.max(axis=1, initial=0), -self.design.min(axis=1, initial=0)))

    @cached_property
    def chunks(self) -> list[slice]:
        fits, (size, rows) = len(self.weights), self.design.shape
        products = len(self._pairs.first) if self._shares_products else min(size, FEW_COLUMNS) ** 2
        length = max(min(CHUNK_CELLS // max(fits, products // 3), SMALL_PRODUCT // (fits * products)), 256)
        length = -(-rows // max(-(-rows // length), 1)) or 1
        return [slice(start, start + length) for start in range(0, rows, length)]

    @cached_property
    def _shares_products(self) -> bool:
        """With the products of the columns at hand, one matrix product gives every fit's information matrix."""
        return 3 * len(self.weights) > len(self.design) + 1 and len(self.design) <= MAX_SHARED_COLUMNS

    def _column_products(self, rows: slice) -> Floats:
        if (products := self._products.get(rows.start)) is None:
            design, (first, second, _) = np.ascontiguousarray(self.design[:, rows]), self._pairs
            products = design.take(first, axis=0)
            products *= design.take(second, axis=0)
            if len(products) * self.design[0].nbytes > KEPT_PRODUCT_BYTES:
                self._products.clear()
            self._products[rows.start] = products
        return products

    def sums(self, weights: Floats, rows: slice) -> Floats:
        """Σ weight·z over one of the chunks, for each row of `weights`."""
        return np.asarray(weights.dot(np.ascontiguousarray(self.design[:, rows]).T))

    def cross_products(self, weights: Floats, rows: slice) -> Floats:
        """Σ weight·zzᵀ over one of the chunks, for each row of `weights`."""
        if self._shares_products:
            return np.asarray(weights.dot(self._column_products(rows).T)).take(self._pairs.cells, axis=1)
        design = np.ascontiguousarray(self.design[:, rows])
        return np.array([weighted_gram(design, own) for own in weights])

    def row_terms(self, coefficients: Floats, fits: Integers | slice, rows: slice) -> tuple[Floats, Floats]:
        """w·|y − p| and w·p(1 − p), for each fit and row."""
        odds_plus_one = coefficients @ self.design[:, rows]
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
