"""Rows that were asked for and could not be used, and how a warning tells of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from locallogit.arrays import Booleans
from locallogit.formula.design import is_gap, missing_rows
from locallogit.formula.expressions import Data, Expression

# Each follows a count. A row with several of these is counted under the first.
MISSING = "with a missing value"
UNKNOWN_LEVEL = "with a level that training never saw"
UNDEFINED = "with a value for which the formula is undefined"
WEIGHTLESS = "with no weight or no trials"
CAUSES = (MISSING, UNKNOWN_LEVEL, UNDEFINED, WEIGHTLESS)


@dataclass(frozen=True)
class Omission:
    """Masks over the table's rows: those that are left out for one cause, and where each column is at fault."""

    cause: str
    rows: Booleans
    columns: Mapping[str, Booleans] = field(default_factory=dict)

    @classmethod
    def of(cls, cause: str, columns: Mapping[str, Booleans], within: Booleans) -> "Omission":
        return cls(cause, within & any_of(columns.values(), len(within)), columns)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.rows))

    def faults(self) -> str:
        """As in "bmi in 30, age in 2"."""
        counts = {name: np.count_nonzero(rows & self.rows) for name, rows in self.columns.items()}
        worst_first = sorted(counts, key=lambda name: -counts[name])
        return ", ".join(f"{name} in {counts[name]:,}" for name in worst_first if counts[name])


def any_of(masks: Iterable[Booleans], length: int) -> Booleans:
    union = np.zeros(length, dtype=bool)
    for mask in masks:
        union |= mask
    return union


def gaps_by_column(variables: Sequence[Expression], data: Data, count: int) -> dict[str, Booleans]:
    """Where a gap in each column leaves a variable without a value. A gap that `ifelse` fills is no fault."""
    gaps: dict[str, Booleans] = {}
    for variable in variables:
        if (lacking := missing_rows([variable], data, count)).any():
            for name in variable.columns:
                gaps[name] = gaps.get(name, False) | (is_gap(data[name]) & lacking)
    return gaps


def describe_causes(omissions: Sequence[Omission]) -> str:
    """A count for each cause, where the omissions may be those of several models."""
    counted, parts = np.zeros(len(omissions[0].rows), dtype=bool), []
    for cause in CAUSES:
        alike = [omission for omission in omissions if omission.cause == cause]
        columns = {name: rows for omission in alike for name, rows in omission.columns.items()}
        merged = Omission(cause, any_of((omission.rows for omission in alike), len(counted)) & ~counted, columns)
        if merged.count:
            parts.append(f"{merged.count:,} {cause}" + (f" ({faults})" if (faults := merged.faults()) else ""))
        counted |= merged.rows
    return "; ".join(parts)
