"""All that a global model predicts with."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.models.checks import require, require_array
from locallogit.models.global_.encoding import SplitDesign

ROUNDING = 1e-7  # a sum this small, against the sizes of its terms, is zero


@dataclass(frozen=True)
class SeparatedTerms:
    """Along some directions of the coefficients, the rows with mixed outcomes say nothing, and the penalty decides.

    A row's risk rests on the penalty if its log-odds move along one of them.
    """

    columns: Booleans  # the design columns whose estimates would be infinite
    directions: Floats  # (design columns, directions), in the columns' own units
    mixed_rows: Floats  # one row: the mean of those not separated, in `columns`. No row if the separation is complete

    def causes(self, design: SplitDesign, matrix: Floats) -> Booleans:
        """For each row, the cells of the separated terms that its risk rests on."""
        causes, split = np.zeros(matrix.shape, dtype=bool), design.split(matrix)
        rows = np.flatnonzero(self._moves(split, self.directions))
        for term in design.terms:
            if self.columns[term.columns].any():
                own = np.zeros_like(self.directions)
                own[term.columns] = self.directions[term.columns]
                causes[rows, design.held_in(term)] = self._moves(split.take(rows), own)[:, None]
        return causes

    def _moves(self, matrix: SplitMatrix, directions: Floats) -> Booleans:
        if not len(self.mixed_rows):
            return np.ones(len(matrix), dtype=bool)
        origin, sizes = self.mixed_rows[0], np.abs(directions).max(axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            moves = matrix.by_row(lambda part: np.abs(part.times(directions, origin)).max(axis=1), directions.shape[1])
            return np.asarray(moves > ROUNDING * matrix.bound(sizes, origin))


@dataclass(frozen=True)
class Estimate:
    """Coefficients in a basis. Each root L stands for the covariance LLᵀ."""

    basis: GlobalBasis
    coefficients: Floats
    root: Floats
    model_root: Floats  # as the likelihood alone gives it, before any survey design
    # The log-odds that refitting the intercept added to Firth's. None in a model stored before any was refitted.
    intercept_shift: float | None = 0.0
    separated: SeparatedTerms | None = None

    def check(self, columns: int) -> None:
        basis = self.basis
        require_array("kept", basis.kept, columns, of=bool)
        kept = int(basis.kept.sum())
        require_array("centre", basis.centre, columns)
        require_array("scale", basis.scale, columns)
        require((basis.scale > 0).all(), "`scale` must be positive")
        require_array("mixing", basis.mixing, columns, kept)
        require_array("relations", basis.relations, columns, columns - kept)
        require_array("coefficients", self.coefficients, kept)
        require_array("root", self.root, kept, None)
        require_array("model_root", self.model_root, kept, None)
        if separated := self.separated:
            require_array("separated_columns", separated.columns, columns, of=bool)
            require_array("separated_directions", separated.directions, columns, None)
            require_array("separated_mixed_rows", separated.mixed_rows, min(len(separated.mixed_rows), 1), columns)

    def in_design_units(self) -> tuple[Floats, Floats]:
        """The coefficient of each design column and its standard error. An aliased column's are NaN."""
        to_design, kept = self.basis.to_design, self.basis.kept
        with np.errstate(all="ignore"):
            values, std_errors = (
                to_design @ self.coefficients,
                np.hypot.reduce(to_design @ self.root, axis=1, initial=0),
            )
        return np.where(kept, values, np.nan), np.where(kept, std_errors, np.nan)
