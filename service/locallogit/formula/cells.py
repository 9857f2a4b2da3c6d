"""One value, as a query or a formula spells it, to the number or the level that a column holds."""

import math
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property

from locallogit.schemas.datasets import ColumnType
from locallogit.tables.notation import Notation, number_in
from locallogit.tables.spellings import MISSING, ONE_ZERO, TRUE_FALSE, YES_NO, level_key, quoted, tidy, truth

MISSING_CODE, UNKNOWN_CODE = -1, -2
LARGEST = sys.float_info.max
NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
_DIGIT_CODE = re.compile(r"0[0-9].*|[0-9]+\.[0-9]*[1-9]0+")  # 008.45 and 250.10 are not the codes 8.45 and 250.1
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EXPECTED = {"number": "a finite number", "date": "a date such as 2020-01-31", "boolean": "true or false"}


class Unreadable(Exception):
    def __init__(self, code: str, name: str, cell: object, reason: str) -> None:
        self.code, self.name, self.shown, self.reason = code, name, show(cell), reason

    def describe(self, place: str) -> str:
        return f"{self.name} is {self.shown} {place}, {self.reason}."


class CellReader:
    """`read` gives a number, days since 1970, or a level's position. For a missing value it gives NaN or −1.

    `notation` is that of the training file, and `from_percent` brings the 30 of 30% to the column's scale.
    """

    def __init__(
        self,
        name: str,
        type: ColumnType,
        levels: tuple[str, ...],
        notation: Notation | None = None,
        from_percent: Callable[[float], float] = float,
    ) -> None:
        self.name, self.type, self.levels = name, type, levels
        self.notation, self._from_percent = notation or Notation(), from_percent
        self.read: Callable[[object], float] = {"number": self._number, "date": self._date}.get(type, self._level)
        self._exact = {level: code for code, level in enumerate(levels)}
        self.missing_values = self.notation.missing_days() if type == "date" else self.notation.missing_numbers()

    def is_missing(self, cell: object) -> bool:
        if not isinstance(cell, str):
            return cell is None or cell != cell or (cell in self.missing_values and not isinstance(cell, bool))
        cell = cell.strip()
        if cell in MISSING or cell in self.notation.missing:
            return True
        if not self.missing_values:
            return False
        return (self.notation.day_in(cell) if self.type == "date" else self._number_in(cell)) in self.missing_values

    def _number(self, cell: object) -> float:
        if isinstance(cell, (float, int)) and -LARGEST <= cell <= LARGEST and not isinstance(cell, bool):
            return math.nan if cell in self.missing_values else cell
        if self.is_missing(cell):
            return math.nan
        if isinstance(cell, str) and math.isfinite(number := self._number_in(cell.strip())):
            return self._from_percent(number) if "%" in cell else number
        raise self._wrong_type(cell)

    def _number_in(self, text: str) -> float:
        """A comma is read only if the training file showed what it means."""
        if NUMBER.fullmatch(bare := text.removesuffix("%").rstrip()):
            return float(bare)
        return number_in(text, self.notation.decimal) if self.notation.decimal else math.nan

    def _date(self, cell: object) -> float:
        if self.is_missing(cell) or str(cell) in self.notation.missing:
            return math.nan
        has_layout = self.notation.date_format or self.notation.day_first is not None
        if has_layout and not math.isnan(day := self.notation.day_in(str(cell).strip())):
            return day
        try:
            moment = datetime.fromisoformat(cell.strip() if isinstance(cell, str) else "")
        except ValueError:
            raise self._wrong_type(cell) from None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)

    def _level(self, cell: object) -> int:
        if isinstance(cell, str) and (code := self._exact.get(cell, self._exact.get(tidy(cell)))) is not None:
            return code
        if self.is_missing(cell):
            return MISSING_CODE
        if self.type == "boolean":
            if (meaning := truth_of(cell)) is None:
                raise self._wrong_type(cell)
            codes = self._by_truth.get(meaning, [])
        elif isinstance(cell, str):
            codes = self._spelled(cell)
        elif isinstance(cell, bool) and self._by_truth:
            codes = self._by_truth.get(cell, [])
        elif isinstance(cell, (float, int)) and not isinstance(cell, bool) and self._by_number:
            codes = self._by_number.get(Decimal(cell if isinstance(cell, int) else str(cell)), [])
        else:
            raise self._wrong_type(cell)
        if len(codes) > 1:
            reason = f"which could be {listing([self.levels[code] for code in codes], 'or')}"
            raise Unreadable("unknown_level", self.name, cell, reason)
        if not codes:
            reason = f"which is not among the known levels, {listing(self.levels)}"
            raise Unreadable("unknown_level", self.name, cell, reason)
        return codes[0]

    def _spelled(self, cell: str) -> list[int]:
        """The levels that a text may mean, if it is none of them exactly."""
        if codes := self._by_key.get(level_key(cell)) or self._by_loose_key.get(self._loose_key(cell)):
            return codes
        number = cell.strip().replace(",", ".") if re.fullmatch(r"-?[0-9]+,0{1,2}", cell.strip()) else cell.strip()
        if NUMBER.fullmatch(number) and not any(map(_DIGIT_CODE.fullmatch, self.levels)):
            return self._by_number.get(Decimal(number), [])
        return self._by_truth.get(truth(cell.strip().removesuffix(".")), [])

    def _loose_key(self, text: str) -> str:
        key = level_key(text.strip().removesuffix("."))
        return key.casefold() if self.notation.case == "merge" else key

    def _wrong_type(self, cell: object) -> Unreadable:
        expected = f"one of {listing(self.levels)}" if self.type == "category" else EXPECTED[self.type]
        return Unreadable("invalid_value", self.name, cell, f"but must be {expected}")

    @cached_property
    def _by_key(self) -> dict[Hashable, list[int]]:
        return self._index(level_key)

    @cached_property
    def _by_loose_key(self) -> dict[Hashable, list[int]]:
        return self._index(self._loose_key)

    @cached_property
    def _by_number(self) -> dict[Hashable, list[int]]:
        return self._index(lambda level: Decimal(level) if NUMBER.fullmatch(level) else None)

    @cached_property
    def _by_truth(self) -> dict[Hashable, list[int]]:
        """Only where the levels do mean yes and no: F beside M is female, and N beside S is north."""
        words = {level.lower() for level in self.levels}
        for spellings in (YES_NO, TRUE_FALSE):
            if words <= spellings.keys() or len({spellings[word] for word in words & spellings.keys()}) == 2:
                return self._index(truth)
        return {}

    def _index(self, key_of: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
        index: dict[Hashable, list[int]] = {}
        for code, level in enumerate(self.levels):
            if (key := key_of(level)) is not None:
                index.setdefault(key, []).append(code)
        return index


def truth_of(cell: object) -> bool | None:
    """What true, 1, "1", "yes" and their opposites mean; None for anything else."""
    if isinstance(cell, str):
        word = cell.strip().removesuffix(".")
        return ONE_ZERO.get(word, truth(word))
    return bool(cell) if cell in (0, 1) else None


def show(cell: object) -> str:
    """A value as a message names it: short, whatever was sent."""
    if isinstance(cell, str):
        return quoted(cell)
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) or (isinstance(cell, int) and abs(cell) <= LARGEST):
        return f"{cell:.15g}"
    return {int: "too large", list: "a list", dict: "an object"}.get(type(cell), "missing")


def listing(cells: Sequence[object], last: str = "and", most: int = 30) -> str:
    shown = [show(cell) for cell in cells[:most]] + [f"{len(cells) - most:,} more"] * (len(cells) > most)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown) or "none"
