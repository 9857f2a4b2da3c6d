"""The columns of a local regression, and which of them a window can support."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.typing import DTypeLike

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.sample import Points
from locallogit.engine.solver.likelihood import Pairs

ALIASED = 1e-9  # the share of a column's sum of squares that earlier columns leave unexplained
MAX_CHECK_MONOMIALS = 130

Monomial = tuple[int, ...]  # (0, 0, 3) is x₀²·x₃


def _pairs(monomials: tuple[Monomial, ...]) -> Pairs:
    labels: dict[Monomial, int] = {}
    products = [[tuple(sorted(first + second)) for second in monomials] for first in monomials]
    return Pairs.of(np.array([[labels.setdefault(product, len(labels)) for product in row] for row in products]))


@dataclass(frozen=True)
class Basis:
    """In order: the polynomial in the smoothed terms, the other terms, any offset, and the bias check's monomials."""

    terms: tuple[int, ...]
    monomials: tuple[Monomial, ...]
    polynomial_size: int
    model_size: int  # the columns that the estimate uses, which come first
    has_offset: bool

    @property
    def size(self) -> int:
        return len(self.monomials)

    @cached_property
    def degrees(self) -> Integers:
        return np.array([len(monomial) for monomial in self.monomials])

    @cached_property
    def is_fitted(self) -> Booleans:
        """All but the offset, whose coefficient is 1."""
        return np.array([monomial != (-1,) for monomial in self.monomials])

    @cached_property
    def pairs(self) -> Pairs:
        return _pairs(self.monomials)

    @cached_property
    def model_pairs(self) -> Pairs:
        return _pairs(self.monomials[: self.model_size])

    def design(
        self, points: Points, origin: Floats, signs: Floats | float = 1.0, dtype: DTypeLike | None = None
    ) -> Floats:
        """Shape (columns, rows), with the smoothed terms measured from `origin`."""
        values = dict(enumerate(points.columns))
        values.update({term: values[term] - start for term, start in zip(self.terms, origin, strict=True)})
        if points.offset is not None:
            values[-1] = points.offset
        design = np.empty((self.size, len(points)), dtype or points.columns.dtype)
        values = {column: value.astype(design.dtype, copy=False) for column, value in values.items()}
        design[0] = signs
        built = dict(zip(self.monomials, design, strict=True))
        for monomial in self.monomials[1:]:
            factor, *rest = monomial
            if (lower := built.get(tuple(rest))) is None:
                lower = design[0] * np.prod([values[term] for term in rest], axis=0)
            np.multiply(lower, values[factor], out=built[monomial])
        return design


@lru_cache(maxsize=256)
def local_basis(terms: tuple[int, ...], columns: int, has_offset: bool, degree: int, *, check: bool = False) -> Basis:
    def of_degrees(first: int, last: int) -> list[Monomial]:
        return [m for power in range(first, last + 1) for m in combinations_with_replacement(terms, power)]

    polynomial = of_degrees(0, degree)
    model = polynomial + [(column,) for column in range(columns) if column not in terms] + [(-1,)] * has_offset
    # A cubic leaves the bias of a quadratic where it was, so degree 2 is checked against degree 4.
    check_degree = degree if not check else 4 if degree == 2 else 2
    extra = of_degrees(degree + 1, check_degree)
    if comb(len(terms) + check_degree, check_degree) > MAX_CHECK_MONOMIALS:
        extra = [monomial for monomial in extra if len(set(monomial)) == 1]
    return Basis(terms, tuple(model + extra), len(polynomial), len(model), has_offset)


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


def supported_columns(gram: Floats, basis: Basis) -> tuple[Booleans, Booleans, Booleans]:
    """The columns of each window's estimate, those of its bias check, and whether its degree had to be lowered."""
    checked = independent_columns(gram, basis.is_fitted)
    polynomial, model = slice(basis.polynomial_size), slice(basis.model_size)
    reduced = np.asarray(~checked[:, polynomial].all(axis=1))
    free = checked[:, model]
    if reduced.any():
        degrees = basis.degrees[polynomial]
        too_high = np.where(checked[:, polynomial], np.inf, degrees).min(axis=1)
        wanted = np.tile(basis.is_fitted[model], (len(gram), 1))
        wanted[:, polynomial] = degrees < too_high[:, None]
        free = independent_columns(gram[:, model, model], wanted)
    return free, checked, reduced
