"""Which terms of a global model are separated, and which rows' risks rest on them."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.encoding.observing import Observations
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.separation import Separation
from locallogit.formula.design import Design

ROUNDING = 1e-7  # a sum this small, against the sizes of its terms, is zero


@dataclass(frozen=True)
class SeparatedTerms:
    """Along some directions of the coefficients, the rows with mixed outcomes say nothing, and the penalty decides.

    A row's risk rests on the penalty if its log-odds move along one of them.
    """

    columns: Booleans  # the design columns whose estimates would be infinite
    directions: Floats  # (design columns, directions), in the columns' own units
    mixed_rows: Floats  # the design of one row that is not separated, or of none if the separation is complete

    @classmethod
    def of(
        cls, separation: Separation, design: Design, basis: GlobalBasis, observations: Observations
    ) -> "SeparatedTerms":
        involved = np.abs(basis.mixing @ separation.directions).max(axis=1)
        columns = involved > ROUNDING * involved.max()
        if separation.rows.all() and design.has_intercept:  # any term could be blamed, so prefer one that needs no help
            alone = _separates_alone(observations)
            columns = alone if alone.any() else columns
        directions = (basis.transform @ separation.directions) * columns[:, None]
        return cls(columns, directions, observations.matrix[np.flatnonzero(~separation.rows)[:1]])

    def causes(self, design: Design, matrix: Floats) -> Booleans:
        """For each row, the separated design columns that its risk rests on."""
        causes = np.zeros(matrix.shape, dtype=bool)
        if not len(self.mixed_rows):
            return causes | self.columns
        change = matrix - self.mixed_rows
        rows = np.flatnonzero(_moves(change, self.directions))
        for term in design.terms:
            if self.columns[term.columns].any():
                moves = _moves(change[rows, term.columns], self.directions[term.columns])
                causes[rows, term.columns] = moves[:, None] & self.columns[term.columns]
        return causes


def _moves(change: Floats, directions: Floats) -> Booleans:
    with np.errstate(over="ignore", invalid="ignore"):
        sizes = np.abs(change) @ np.abs(directions).max(axis=1)
        moves: Booleans = np.abs(change @ directions).max(axis=1) > ROUNDING * sizes
    return moves


def _separates_alone(observations: Observations) -> Booleans:
    outcome = observations.outcome
    if outcome.all() or not outcome.any():
        return np.zeros(observations.matrix.shape[1], dtype=bool)
    sides = ((column[outcome], column[~outcome]) for column in observations.matrix.T)
    return np.array([yes.min() > no.max() or yes.max() < no.min() for yes, no in sides])


def describe_separation(
    separation: Separation, separated: SeparatedTerms, design: Design, observations: Observations
) -> str:
    """Name the terms whose estimates would be infinite."""
    if observations.outcome.all() or not observations.outcome.any():
        return "Only one of the two outcomes occurs"
    names = []
    for term in design.terms:
        guilty = separated.columns[term.columns]
        if columns := np.array(design.column_names[term.columns])[guilty].tolist():
            is_telling = len(columns) <= 3 and not guilty.all()
            names.append(f"{term.label} ({', '.join(columns)})" if is_telling else term.label)
    subject = list_names(names)
    if not separation.rows.all():
        rows = len(np.unique(observations.source_rows[separation.rows]))
        return f"{subject} can predict the outcome without error in {rows:,} of the rows (quasi-complete separation)"
    if len(names) > 1 and design.has_intercept and not _separates_alone(observations).any():
        subject = f"A combination of {subject}"
    return f"{subject} can predict the outcome without error in every row (complete separation)"


def list_names(names: list[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
