"""One value, as a query or a formula spells it, to the number or the level that a column holds."""

import math
import re
import sys
from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property

from locallogit.schemas.datasets import ColumnType
from locallogit.tables.spellings import MISSING, TRUE_FALSE, YES_NO, level_key, quoted, tidy, truth

MISSING_CODE, UNKNOWN_CODE = -1, -2
LARGEST = sys.float_info.max
NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,4})?")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EXPECTED = {"number": "a finite number", "date": "a date such as 2020-01-31", "boolean": "true or false"}


class Unreadable(Exception):
    def __init__(self, code: str, name: str, cell: object, reason: str) -> None:
        self.code, self.name, self.shown, self.reason = code, name, show(cell), reason

    def describe(self, place: str) -> str:
        return f"{self.name} is {self.shown} {place}, {self.reason}."


class CellReader:
    """`read` gives a number, days since 1970, or a level's position. For a missing value it gives NaN or −1."""

    def __init__(self, name: str, type: ColumnType, levels: tuple[str, ...]) -> None:
        self.name, self.type, self.levels = name, type, levels
        self.read: Callable[[object], float] = {"number": self._number, "date": self._date}.get(type, self._level)
        self._exact = {level: code for code, level in enumerate(levels)}

    def _number(self, cell: object) -> float:
        if isinstance(cell, (float, int)) and -LARGEST <= cell <= LARGEST and not isinstance(cell, bool):
            return cell
        if isinstance(cell, str) and NUMBER.fullmatch(cell.strip()) and math.isfinite(number := float(cell.strip())):
            return number
        if _is_missing(cell):
            return math.nan
        raise self._wrong_type(cell)

    def _date(self, cell: object) -> float:
        if _is_missing(cell):
            return math.nan
        try:
            moment = datetime.fromisoformat(cell.strip() if isinstance(cell, str) else "")
        except ValueError:
            raise self._wrong_type(cell) from None
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) / timedelta(days=1)

    def _level(self, cell: object) -> int:
        if isinstance(cell, str) and (code := self._exact.get(cell, self._exact.get(tidy(cell)))) is not None:
            return code
        if _is_missing(cell):
            return MISSING_CODE
        if self.type == "boolean":
            if (meaning := truth_of(cell)) is None:
                raise self._wrong_type(cell)
            codes = self._by_truth.get(meaning, [])
        elif isinstance(cell, str):
            codes = self._by_key.get(level_key(cell)) or self._by_truth.get(truth(cell), [])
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

    def _wrong_type(self, cell: object) -> Unreadable:
        expected = f"one of {listing(self.levels)}" if self.type == "category" else EXPECTED[self.type]
        return Unreadable("invalid_value", self.name, cell, f"but must be {expected}")

    @cached_property
    def _by_key(self) -> dict[Hashable, list[int]]:
        return self._index(level_key)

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
        return {"0": False, "1": True}.get(cell.strip(), truth(cell))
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


def _is_missing(cell: object) -> bool:
    return cell.strip() in MISSING if isinstance(cell, str) else cell is None or cell != cell
