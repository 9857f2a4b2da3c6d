"""How a column was written in its file. A model keeps this, so that later rows are read as its training file was."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

from locallogit.tables import dates

Percent = Literal["points", "fraction"]  # whether 30% is held as 30 or as 0.3

OTHER_MARK = {".": ",", ",": "."}
GAP = "[ '’\u00a0\u202f\u2009]"
CURRENCY = "[$€£¥₹]"
UNIT = re.compile(rf"^([+-]?){CURRENCY}\s*|\s*(?:{CURRENCY}|%)$")


def _pattern(mark: str) -> str:
    point, comma = re.escape(mark), re.escape(OTHER_MARK[mark])
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{comma}|{GAP})[0-9]{{3}})+"
    if mark == ".":
        grouped += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # as in India: 12,34,567
    return rf"(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?|(?:{grouped})(?:{point}[0-9]+)?"


NUMERAL = {mark: rf"^[+-]?(?:{_pattern(mark)}|(?i:inf|infinity))$" for mark in ".,"}


@dataclass(frozen=True, slots=True)
class Notation:
    missing: tuple[str, ...] = ()  # the codes that `missing` and `missing_in` gave
    not_missing: tuple[str, ...] = ()  # usual spellings of a missing value that are levels here
    gaps: tuple[str, ...] = ()  # the spellings that were read as missing in a category
    percent: Percent | None = None
    decimal: str | None = None  # only if it was given, or the cells had commas
    is_float32: bool = False
    date_format: str | None = None
    day_first: bool | None = None
    case: Literal["merge", "keep"] | None = None

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        own: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in document.items()}
        return cls(**own)

    def to_document(self) -> dict[str, Any]:
        own = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: list(v) if isinstance(v, tuple) else v for name, v in own if v not in (None, ())}

    def missing_numbers(self) -> list[float]:
        """A code matches however it is written: -99 covers -99.0."""
        numbers = []
        for code in self.missing:
            with suppress(ValueError):
                numbers.append(float(code.replace(",", ".") if self.decimal == "," else code))
        return numbers

    def missing_days(self) -> list[float]:
        return [self.day_in(code) for code in self.missing]

    def day_in(self, cell: str) -> float:
        """NaN unless the cell is a date whose order is plain, or is settled by this notation."""
        if self.date_format and not math.isnan(day := dates.parse_as(cell, self.date_format)):
            return day
        orders = (True, False) if self.day_first is None else (self.day_first,)
        days = {dates.parse(cell, day_first=order) for order in orders}
        return days.pop() if len(days) == 1 and not dates.lacks_century(cell) else math.nan


def number_in(cell: str, mark: str) -> float:
    """One cell under a decimal mark, without its currency or percent sign. NaN if it is no number."""
    cell = UNIT.sub(r"\1", cell.strip().replace("−", "-"))
    if not re.match(NUMERAL[mark], cell):
        return math.nan
    with suppress(ValueError):  # the pattern takes a Turkish ı for the i of inf
        return float(re.sub(GAP, "", cell).replace(OTHER_MARK[mark], "").replace(mark, "."))
    return math.nan
