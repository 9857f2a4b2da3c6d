"""The coordinates that a global fit works in: design columns centred, scaled, and rid of those that repeat others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.engine.rounding import is_common
from locallogit.engine.solver.newton import invert

SAMPLE_ROWS = 256
FAR = 20.0  # typical deviations from the median
ALIASED = 1e-11  # glm's tolerance: the share of a column that earlier ones leave unexplained
ROUNDING = 1e-14  # relative error of a number written with 15 digits


@dataclass(frozen=True)
class GlobalBasis:
    """A design row x becomes z = (x − centre) / scale @ mixing, and is estimable where the `relations` give zero."""

    centre: Floats
    scale: Floats
    kept: Booleans  # the design columns that are not aliased
    mixing: Floats  # (columns, kept): picks the kept columns, and orthogonalises them if they are nearly collinear
    relations: Floats  # (columns, aliased): combinations of the scaled columns that are zero in every training row

    @classmethod
    def learn(cls, matrix: Floats, has_intercept: bool, *, keep_aliased: bool = False) -> "GlobalBasis":
        rows, size = matrix.shape
        centre, scale = _centres_and_scales(matrix, has_intercept)
        identity = np.eye(size)
        if keep_aliased:
            kept = (matrix != centre).any(axis=0)
            return cls(centre, scale, kept, identity[:, kept], identity[:, ~kept])

        # Columns that are distinct in some of the rows are distinct in all, so healthy data need no full pass.
        rounding = ROUNDING * np.abs(centre) / scale
        sample = rein_in((matrix[:: _stride(rows, 8 * size + SAMPLE_ROWS)] - centre).T / scale[:, None])
        if _are_distinct(sample @ sample.T, rounding):
            return cls(centre, scale, np.ones(size, dtype=bool), identity, identity[:, :0])

        def blocks() -> Iterator[Floats]:
            length = max(4096, 4 * size)
            for start in range(0, rows, length):
                progress.checkpoint()
                yield rein_in((matrix[start : start + length] - centre).T / scale[:, None])

        gram = sum((part @ part.T for part in blocks()), np.zeros((size, size)))
        kept = gram.diagonal() > 0
        if _are_distinct(gram[np.ix_(kept, kept)], rounding[kept]):
            return cls(centre, scale, kept, identity[:, kept], identity[:, ~kept])

        # Cross-products square the condition number, so the close calls are made on a QR factor.
        kept, combinations = orthogonalise(triangular_factor(blocks(), size), rounding * np.sqrt(rows))
        distinct = _are_distinct(gram[np.ix_(kept, kept)], np.zeros(kept.sum()))
        mixing = identity[:, kept] if distinct else combinations[:, kept] * np.sqrt(rows)
        return cls(centre, scale, kept, mixing, combinations[:, ~kept])

    @cached_property
    def is_orthogonalised(self) -> bool:
        return not np.array_equal(self.mixing, np.eye(len(self.kept))[:, self.kept])

    @cached_property
    def transform(self) -> Floats:
        return self.mixing / self.scale[:, None]

    @cached_property
    def to_design(self) -> Floats:
        """Turns coefficients in this basis into those of the design's own columns."""
        to_design = self.transform.copy()
        to_design[0] -= self.centre @ self.transform  # the centre is zero unless column 0 is the intercept
        return to_design

    @cached_property
    def coordinates(self) -> Floats:
        """Every scaled design column, aliased ones too, as a combination of this basis."""
        in_kept_columns = np.eye(len(self.kept))[self.kept]
        in_kept_columns[:, ~self.kept] = -self.relations[self.kept]
        return np.linalg.solve(self.mixing[self.kept], in_kept_columns)

    def apply(self, matrix: Floats, out: Floats) -> Floats:
        """Write the rows of `matrix` in this basis into `out`, which has shape (kept columns, rows)."""
        if self.is_orthogonalised:
            return np.matmul(self.transform.T, (matrix - self.centre).T, out=out)
        columns = slice(None) if len(out) == len(self.kept) else self.kept
        np.subtract(matrix.T[columns], self.centre[columns, None], out=out)
        out *= 1 / self.scale[columns, None]
        return out

    def is_estimable(self, matrix: Floats) -> Booleans:
        """Whether each row repeats the aliasing of the training rows, so that no arbitrary choice decides its risk."""
        scaled, sizes = (matrix - self.centre) / self.scale, np.abs(self.relations)
        slack = 1e-6 * np.abs(scaled) @ (sizes + 1e-6) + 100 * ROUNDING * (np.abs(self.centre) / self.scale) @ sizes
        estimable: Booleans = np.asarray((np.abs(scaled @ self.relations) <= slack).all(axis=1))
        return estimable


def rein_in(design: Floats) -> Floats:
    """Shrink far rows of a (columns, rows) array. That changes neither aliasing nor separation, which they can mask."""
    shrunk: Floats = design / np.maximum(np.abs(design).max(axis=0) / FAR, 1)
    return shrunk


def triangular_factor(blocks: Iterable[Floats], size: int) -> Floats:
    """R of the QR decomposition of rows that come in (columns, rows) blocks."""
    triangle: Floats = np.zeros((1, size))
    for block in blocks:
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block.T]), mode="r"))
    return triangle


def orthogonalise(columns: Floats, rounding: Floats | float = 0.0) -> tuple[Booleans, Floats]:
    """Gram-Schmidt from the left, as R picks aliased columns: which are kept, and a combination for each column.

    `columns` @ a kept column's combination is a unit vector, orthogonal to the others; any other's gives zero.
    `rounding` is the length of the error that each column already holds.
    """
    size = columns.shape[1]
    kept, combinations = np.zeros(size, dtype=bool), np.eye(size)
    units, unit_combinations = np.empty((size, len(columns))), np.empty((size, size))
    lengths = np.linalg.norm(columns, axis=0)
    errors = rounding + ROUNDING * lengths
    rank = 0
    for index, combination in enumerate(combinations):
        rest = columns[:, index].copy()
        for _ in range(2):  # the second sweep removes what rounding left of the first
            overlap = units[:rank] @ rest
            rest -= overlap @ units[:rank]
            combination -= overlap @ unit_combinations[:rank]
        length = np.linalg.norm(rest)
        if length > ALIASED * lengths[index] + errors @ np.abs(combination):
            combination /= length
            kept[index], units[rank], unit_combinations[rank] = True, rest / length, combination
            rank += 1
    return kept, combinations.T


def _stride(rows: int, wanted: int) -> int:
    return rows // wanted | 1  # odd, as many files alternate between two kinds of row


def _centres_and_scales(matrix: Floats, has_intercept: bool) -> tuple[Floats, Floats]:
    """Medians, and typical deviations from them. Unlike means and standard deviations, an outlier leaves them be."""
    sample = np.sort(matrix[:: _stride(len(matrix), SAMPLE_ROWS)].T, axis=1)
    size, rows = sample.shape
    centre = sample[:, rows // 2] * has_intercept
    centre[0] = 0
    deviations = np.sort(np.abs(sample - centre[:, None]), axis=1)
    scale = deviations[np.arange(size), ((deviations == 0).sum(axis=1) + rows - 1) // 2]
    varies = scale > 0
    for column in np.flatnonzero(~varies):
        reach = np.abs(matrix[:, column] - centre[column]).max()
        varies[column], scale[column] = reach > 0, reach or abs(centre[column]) or 1.0
    scale = np.ldexp(0.5, np.frexp(np.maximum(scale, 1e-300))[1])  # a power of two scales without rounding
    is_own = varies & ~is_common((deviations == 0).sum(axis=1), rows)
    return np.where(is_own, round_centres(centre, scale), centre), scale


def round_centres(centre: Floats, scale: Floats) -> Floats:
    """To a quarter of the scale. A median is one row's value, which a model does not keep."""
    return np.asarray(centre - np.fmod(centre, scale / 4))


def _are_distinct(gram: Floats, rounding: Floats) -> bool:
    """Whether each column has a part of its own, large enough for cross-products to resolve."""
    inflation = gram.diagonal() * invert(gram).diagonal()
    return bool(((inflation > 0.5) & (inflation < (1e-3 + 1e3 * rounding) ** -2)).all())
