"""The cells of one worksheet that hold something. The space between them costs nothing."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, time, timedelta
from functools import lru_cache
from xml.etree.ElementTree import Element

from locallogit.tables.dates import SECONDS_A_DAY
from locallogit.tables.memory import reserve
from locallogit.tables.workbook import TRUE, Workbook, asks_for_calculation, rich_text, unescaped

_BYTES_A_CELL = 100  # in Python
_WIDEST_ARRAY_FORMULA = 100
_FALSE_LEAP_DAY = 60  # Excel counts a 29 February 1900


class Worksheet:
    """Lines and columns count from one."""

    def __init__(self, book: Workbook, name: str) -> None:
        self.columns: dict[int, dict[int, object]] = defaultdict(dict)  # the values of each, by line
        self.hidden_lines: set[int] = set()
        self.uncalculated = 0  # formulas with no result, or with a 0 that stands in for one
        self._book, self._path = book, book.sheets[name].path
        self._percents_ahead: dict[int, int] = defaultdict(int)  # of the other numbers in each column
        self._results: dict[int, list[int]] = defaultdict(list)  # the lines of each column's calculated cells
        self._array_ends: dict[int, int] = {}  # the last line that an array formula fills in a column
        self._cells = 0
        line, merged, awaits_calculation = 0, [], book.awaits_calculation
        for tag, element in book.elements(self._path):
            if tag == "row":
                named = element.get("r") or next((cell.get("r") for cell in element), None)
                line = _position(named)[0] if named else line + 1
                self._read_row(element, line)
            elif tag == "mergeCell":
                merged.append(_corners(element.attrib["ref"]))
            elif tag == "sheetCalcPr":
                awaits_calculation |= asks_for_calculation(element)
        if awaits_calculation:
            self._blank_placeholders()
        self._fill_down(merged)
        self.lines = self._filled_lines()

    def holds_percents(self, column: int) -> bool:
        return self._percents_ahead[column] > 0

    def _read_row(self, row: Element, line: int) -> None:
        if row.get("hidden") in TRUE or row.get("ht") == "0":
            self.hidden_lines.add(line)
        self._make_room(sum(map(bool, map(len, row))))  # a cell that is only formatted has no children
        value_tag, formula_tag, text_tag = (row.tag.removesuffix("row") + tag for tag in ("v", "f", "is"))
        column = 0
        for cell in row:
            reference = cell.get("r")
            column = _column_number(reference.rstrip("0123456789")) if reference else column + 1
            kind, stored, formula = cell.get("t"), cell.findtext(value_tag), cell.find(formula_tag)
            if formula is not None and formula.get("t") == "array":
                *_, last_line, last_column = _corners(formula.get("ref", "A1"))
                self._array_ends |= dict.fromkeys(range(column, last_column + 1)[:_WIDEST_ARRAY_FORMULA], last_line)
            if stored and not stored.isspace():
                self.columns[column][line] = self._value(stored, kind, cell.get("s", "0"), column)
                if (formula is not None or line <= self._array_ends.get(column, 0)) and kind != "str":
                    self._results[column].append(line)
            elif (text := cell.find(text_tag)) is not None:
                self.columns[column][line] = rich_text(text)
            elif formula is not None and kind != "str":
                self.uncalculated += 1

    def _value(self, stored: str, kind: str | None, style: str, column: int) -> object:
        if kind == "s":
            return self._book.texts[int(stored)]
        if kind == "b":
            return stored.strip() in TRUE
        if kind not in (None, "n"):  # a formula's text, an error such as #DIV/0!, or an ISO date
            return unescaped(stored)
        try:
            number = float(stored)
        except ValueError:
            return stored
        meaning = self._book.meanings.get(style)
        self._percents_ahead[column] += 1 if meaning == "percent" else -1
        if meaning in ("date", "duration"):
            with suppress(OverflowError, ValueError):
                elapsed = timedelta(milliseconds=round(number * SECONDS_A_DAY * 1000))
                return elapsed.total_seconds() if meaning == "duration" else self._moment(elapsed)
        return number

    def _moment(self, elapsed: timedelta) -> object:
        """A time of day, a date, or both."""
        if elapsed.days == 0:
            return (datetime.min + elapsed).time()
        is_early = self._book.day_zero.year < 1900 and 0 < elapsed.days < _FALSE_LEAP_DAY
        moment = self._book.day_zero + elapsed + timedelta(days=is_early)
        return moment.date() if moment.time() == time.min else moment

    def _blank_placeholders(self) -> None:
        """A program that cannot calculate stores 0 for every formula. Beside other results, a 0 is a real one."""
        for column, lines in self._results.items():
            cells = self.columns[column]
            if all(cells[line] == 0 and cells[line] is not False for line in lines):
                cells.update(dict.fromkeys(lines))
                self.uncalculated += len(lines)

    def _fill_down(self, merged: list[tuple[int, int, int, int]]) -> None:
        """A value that is merged down a column belongs to each of its lines, but is stored in the first alone."""
        end = max(map(max, self.columns.values()), default=0)
        filled_to: dict[int, int] = {}
        for first, column, last, last_column in sorted(merged):
            if column == last_column and first in self.columns.get(column, ()) and first > filled_to.get(column, 0):
                lines, filled_to[column] = range(first, min(last, end) + 1), last
                self._make_room(len(lines))
                self.columns[column].update(dict.fromkeys(lines, self.columns[column][first]))

    def _filled_lines(self) -> list[int]:
        lines: set[int] = set()
        for cells in self.columns.values():
            lines.update(cells)
        return sorted(lines)

    def _make_room(self, cells: int) -> None:
        self._cells += cells
        reserve(self._path, self._cells * _BYTES_A_CELL)


def _corners(reference: str) -> tuple[int, int, int, int]:
    """`B7:C9` is from line 7 of column 2 to line 9 of column 3."""
    first, _, last = reference.replace("$", "").partition(":")
    return *_position(first), *_position(last or first)


def _position(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), _column_number(letters)


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    column = 0
    for letter in letters[:8].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return column
