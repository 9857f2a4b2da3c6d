"""The coordinates that a global fit works in: design columns centred, scaled, and rid of those that repeat others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.relations import ROUNDING, are_distinct, condensed, gram_of, orthogonalise
from locallogit.engine.rounding import is_common

SAMPLE_ROWS = 256
FAR = 20.0  # typical deviations from the median
LEAST_OWN = 1e-4  # a column stays in its slot if earlier columns leave this share of it unexplained


@dataclass(frozen=True)
class GlobalBasis:
    """A design row x becomes z = (x − centre) / scale @ mixing, and is estimable where the `relations` give zero."""

    centre: Floats
    scale: Floats
    kept: Booleans  # the design columns that are not aliased
    mixing: Floats  # (columns, kept): picks the kept columns, and orthogonalises them if they are nearly collinear
    relations: Floats  # (columns, aliased): combinations of the scaled columns that are zero in every training row

    @classmethod
    def learn(cls, matrix: SplitMatrix, has_intercept: bool, *, keep_aliased: bool = False) -> "GlobalBasis":
        rows, size = len(matrix), matrix.columns
        centre, scale = _centres_and_scales(matrix, has_intercept)
        identity = np.eye(size)

        def tame_parts(stride: int = 1) -> Iterator[SplitMatrix]:
            for part in matrix.take(slice(None, None, stride)).parts():
                part = part.centred(centre).scaled_columns(1 / scale)
                yield part.scaled_rows(reins(part))

        # Columns that are distinct in some of the rows are distinct in all, so healthy data need no full pass.
        rounding = ROUNDING * np.abs(centre) / scale
        if are_distinct(gram_of(tame_parts(_stride(rows, 8 * size + SAMPLE_ROWS))), rounding):
            return cls(centre, scale, np.ones(size, dtype=bool), identity, identity[:, :0])

        gram = gram_of(tame_parts())
        kept, overflows = gram.diagonal() != 0, np.isnan(gram).any()  # the fit refuses a value that does, by name
        if keep_aliased or overflows or are_distinct(gram[np.ix_(kept, kept)], rounding[kept]):
            return cls(centre, scale, kept, identity[:, kept], identity[:, ~kept])

        kept, combinations = orthogonalise(condensed(tame_parts(), size), rounding * np.sqrt(rows))
        if are_distinct(gram[np.ix_(kept, kept)]):
            return cls(centre, scale, kept, identity[:, kept], combinations[:, ~kept])
        stays = LEAST_OWN * np.abs(combinations.diagonal()) * np.sqrt(gram.diagonal()) < 1
        stays[matrix.dense_columns] = False
        mixing = np.where(stays, identity, combinations * np.sqrt(rows))
        return cls(centre, scale, kept, mixing[:, kept], combinations[:, ~kept])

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

    def apply(self, matrix: SplitMatrix) -> SplitMatrix:
        if self.is_orthogonalised or not self.kept.all() or matrix.in_slots(self.centre).any():
            return matrix.mixed(self.transform, self.centre)
        return matrix.centred(self.centre).scaled_columns(1 / self.scale)

    def keeps_relations(self, matrix: SplitMatrix, origin: Floats) -> Booleans:
        """Whether each row less `origin` has the training rows' aliasing, so that no arbitrary choice decides it."""
        relations = self.relations / self.scale[:, None]
        sizes = 1e-6 * (np.abs(relations) + 1e-6 / self.scale[:, None])
        rounding = 100 * ROUNDING * np.abs(self.centre) @ np.abs(relations)

        def keeps(part: SplitMatrix) -> Booleans:
            slack = part.bound(sizes, origin) + rounding
            return np.asarray((np.abs(part.times(relations, origin)) <= slack).all(axis=1))

        return matrix.by_row(keeps, relations.shape[1])


def reins(matrix: SplitMatrix) -> Floats:
    """Factors that shrink far rows. That changes neither aliasing nor separation, which such rows can mask."""
    return np.asarray(FAR / np.maximum(matrix.row_reach(), FAR))


def _stride(rows: int, wanted: int) -> int:
    return rows // wanted | 1  # odd, as many files alternate between two kinds of row


def _centres_and_scales(matrix: SplitMatrix, has_intercept: bool) -> tuple[Floats, Floats]:
    """Medians, and typical deviations from them. Unlike means and standard deviations, an outlier leaves them be.

    The columns of a slot are not centred, and share a scale.
    """
    centres, scales = np.zeros(matrix.columns), np.ones(matrix.columns)
    for places, values, scale in zip(matrix.places, matrix.values, _typical(matrix.values, False)[1], strict=True):
        scales[places[values != 0]] = scale
    centres[matrix.dense_columns], scales[matrix.dense_columns] = _typical(matrix.dense, has_intercept)
    return centres, scales


def _typical(columns: Floats, has_intercept: bool) -> tuple[Floats, Floats]:
    sample = np.sort(columns[:, :: _stride(columns.shape[1], SAMPLE_ROWS)], axis=1)
    size, rows = sample.shape
    centre = sample[:, rows // 2] * has_intercept
    centre[:1] = 0
    deviations = np.sort(np.abs(sample - centre[:, None]), axis=1)
    scale = deviations[np.arange(size), ((deviations == 0).sum(axis=1) + rows - 1) // 2]
    varies = scale > 0
    for column in np.flatnonzero(~varies):
        reach = np.abs(columns[column] - centre[column]).max()
        varies[column], scale[column] = reach > 0, reach or abs(centre[column]) or 1.0
    scale = np.ldexp(0.5, np.frexp(np.maximum(scale, 1e-300))[1])  # a power of two scales without rounding
    is_own = varies & ~is_common((deviations == 0).sum(axis=1), rows)
    return np.where(is_own, round_centres(centre, scale), centre), scale


def round_centres(centre: Floats, scale: Floats) -> Floats:
    """To a quarter of the scale. A median is one row's value, which a model does not keep."""
    return np.asarray(centre - np.fmod(centre, scale / 4))
