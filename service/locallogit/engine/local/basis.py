"""The columns of a local regression: its polynomial, the other terms, and the powers of the bias check."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.points import Points
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.solver.likelihood import Pairs

MAX_CHECK_MONOMIALS = 130

Monomial = tuple[int, ...]  # (0, 0, 3) is x₀²·x₃
OFFSET: Monomial = (-1,)


@dataclass(frozen=True)
class Basis:
    """In order: the polynomial in the smoothed terms, the other terms, any offset, and the bias check's monomials."""

    terms: tuple[int, ...]
    monomials: tuple[Monomial, ...]
    polynomial_size: int
    model_size: int  # the columns that the estimate uses, which come first

    @property
    def size(self) -> int:
        return len(self.monomials)

    @property
    def has_check(self) -> bool:
        return self.size > self.model_size

    @cached_property
    def without_check(self) -> "Basis":
        return Basis(self.terms, self.monomials[: self.model_size], self.polynomial_size, self.model_size)

    @cached_property
    def degrees(self) -> Integers:
        return np.array([len(monomial) for monomial in self.monomials])

    @cached_property
    def is_fitted(self) -> Booleans:
        """All but the offset, whose coefficient is 1."""
        return np.array([monomial != OFFSET for monomial in self.monomials])

    @cached_property
    def pairs(self) -> Pairs:
        labels: dict[Monomial, int] = {}
        products = [[tuple(sorted(first + second)) for second in self.monomials] for first in self.monomials]
        return Pairs.of(np.array([[labels.setdefault(product, len(labels)) for product in row] for row in products]))

    def design(self, points: Points, origin: Floats, signs: Floats | float = 1.0) -> Floats:
        """Shape (columns, points), with the smoothed terms measured from `origin`."""
        values = points.columns_and_offset
        for term, start in zip(self.terms, origin, strict=True):
            values[term] = values[term] - start
        design = np.empty((self.size, len(points)), points.columns.dtype)
        design[0] = signs
        built = dict(zip(self.monomials, design, strict=True))
        for monomial in self.monomials[1:]:
            np.multiply(built[monomial[1:]], values[monomial[0]], out=built[monomial])
        return design


def basis_for(rows: Observations, smoother: Smoother, *, check: bool = False) -> Basis:
    return _basis(smoother.terms, rows.matrix.shape[1], rows.offset is not None, smoother.degree, check)


@lru_cache(maxsize=256)
def _basis(terms: tuple[int, ...], columns: int, has_offset: bool, degree: int, check: bool) -> Basis:
    def of_degrees(first: int, last: int) -> list[Monomial]:
        return [m for power in range(first, last + 1) for m in combinations_with_replacement(terms, power)]

    polynomial = of_degrees(0, degree)
    model = polynomial + [(column,) for column in range(columns) if column not in terms] + [OFFSET] * has_offset
    # A cubic leaves the bias of a quadratic where it was, so degree 2 is checked against degree 4.
    check_degree = 4 if degree == 2 else 2
    extra = of_degrees(degree + 1, check_degree) if check else []
    if comb(len(terms) + check_degree, check_degree) > MAX_CHECK_MONOMIALS:
        extra = [monomial for monomial in extra if len(set(monomial)) == 1]
    return Basis(terms, tuple(model + extra), len(polynomial), len(model))
