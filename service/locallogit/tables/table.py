"""A dataset in memory: named, typed columns."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from locallogit.arrays import Booleans, Integers
from locallogit.errors import Refusal
from locallogit.schemas.common import Notice, Remedy
from locallogit.schemas.datasets import ColumnType
from locallogit.tables.notation import Notation

BOOLEAN_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a column cannot be modelled as it was read. The upload stands; using the column is refused."""

    code: str
    detail: str
    hint: str
    row: int | None = None
    cells: tuple[str, ...] = ()  # the spellings in doubt, if knowing what each means would settle it
    rows: tuple[int, ...] = ()  # from zero, those whose cells could not be read, unless they are very many
    remedies: tuple[Remedy, ...] = ()


@dataclass(frozen=True, slots=True)
class Column:
    """A number or a date (days since 1970, as in R) is a finite float64, or NaN where missing.

    A category or a boolean is an int32 index into `levels`, or −1 where missing. Levels are in alphabetical order,
    ignoring case, and some may be unused.
    """

    name: str
    type: ColumnType
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    fault: Fault | None = None
    notation: Notation = field(default_factory=Notation)

    @property
    def has_levels(self) -> bool:
        return self.type in ("category", "boolean")

    @property
    def missing(self) -> Booleans:
        missing: Booleans = self.values < 0 if self.has_levels else self.values != self.values
        return missing

    def refuse_if_faulty(self, *, as_labels: bool = False) -> None:
        """Whether 0012 or 999 is a number is no matter where the values only name groups."""
        if (fault := self.fault) and not (as_labels and fault.code in ("ambiguous_type", "suspect_code")):
            raise Refusal(
                fault.code, fault.detail, hint=fault.hint, column=self.name, row=fault.row, remedies=fault.remedies
            )


@dataclass(frozen=True, slots=True)
class Table:
    columns: dict[str, Column]
    rows: int
    warnings: tuple[Notice, ...] = ()
    as_sent: dict[str, Any] | None = None  # the columns to keep, as Arrow arrays of the file's own cells

    @property
    def nbytes(self) -> int:
        return sum(
            column.values.nbytes + sum(60 + len(level) for level in column.levels) for column in self.columns.values()
        )

    def take(self, rows: Integers) -> "Table":
        return Table({name: replace(c, values=c.values[rows]) for name, c in self.columns.items()}, len(rows))
