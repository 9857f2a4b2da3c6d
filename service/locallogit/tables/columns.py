"""The typing rules: the cells of one column, from any format, to a `Column`."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Booleans, Floats
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ColumnType, ReadOptions
from locallogit.tables import dates, levels, numerals
from locallogit.tables.distinct import Spellings
from locallogit.tables.numerals import to_booleans, to_floats
from locallogit.tables.spellings import MISSING, quoted, truth
from locallogit.tables.table import BOOLEAN_LEVELS, Column, Fault

FEW_LEVELS = 20  # up to here, a category does no harm even if its levels were meant as numbers
_MEASUREMENT = r"^[<>≤≥~(]?=? ?[-+]?[$€£¥₹]? ?[0-9][0-9.,]* ?(?:[\pL°%/²]{1,8}|\)|(?:[:/][0-9]+)+)?$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# A column that awaits the decimal marks of the whole file, and whether a dot there may separate thousands.
Undecided = Callable[[set[str], bool], Column]


class ColumnReader:
    """Reads in two steps, because a column such as 1,234 needs the decimal mark that the other columns show."""

    def __init__(self, name: str, wanted: ColumnType | None, options: ReadOptions, place: Callable[[int], str]) -> None:
        self.name, self.wanted, self.options, self.place = name, wanted, options, place
        self.warnings: list[Notice] = []
        self.decimal_marks: set[str] = set()  # those that this column proves
        self._column: Column | Undecided

    def read(self, cells: pa.ChunkedArray) -> None:
        self._column = self._typed(cells)

    def finish(self, file_marks: set[str], dot_may_group: bool) -> Column:
        column = self._column if isinstance(self._column, Column) else self._column(file_marks, dot_may_group)
        if fault := column.fault:
            self._warn(fault.code, f"{fault.detail} {fault.hint}")
        return column

    def _typed(self, cells: pa.ChunkedArray) -> Column | Undecided:
        may_be_number = self.wanted in (None, "number")
        if pa.types.is_timestamp(cells.type) and self.wanted in (None, "date"):
            ticks = to_floats(cells.cast(pa.int64()).cast(pa.float64(), safe=False))
            return Column(self.name, "date", ticks / (_TICKS_A_SECOND[cells.type.unit] * dates.SECONDS_A_DAY))
        if may_be_number and (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
            with suppress(pa.ArrowInvalid):  # an integer that no float holds goes on as text
                return self._number(to_floats(cells.cast(pa.float64())))
        missing = [*MISSING, *map(str.strip, self.options.missing)]
        if may_be_number and pa.types.is_string(cells.type):
            if (values := numerals.parse_plain_integers(cells, missing)) is not None:
                return self._number(values)
            if self.options.decimal != "," and (values := numerals.parse_plain_decimals(cells, missing)) is not None:
                self.decimal_marks.add(".")
                return self._number(values)
        spellings = Spellings.of(cells, missing)
        if self.wanted == "category":
            return self._category(spellings)
        if self.wanted == "boolean":
            return self._boolean(spellings)
        if len(spellings.text) == 0:
            return Column(self.name, self.wanted or "number", spellings.spread(np.empty(0)))
        if may_be_number and (column := self._numbers_in(spellings)):
            return column
        return self._dates_in(spellings) or self._other_text(spellings)

    def _number(self, values: Floats, fault: Fault | None = None) -> Column:
        for spelling in self.options.missing:
            with suppress(ValueError):  # missing=-99 also covers -99.0
                values = np.where(values == float(spelling), np.nan, values)
        infinite = np.isinf(values)
        if infinite.any():
            row = int(infinite.argmax())
            shown = "Inf" if values[row] > 0 else "-Inf"
            hint = f"Correct it, or upload again with missing={shown}."
            fault = fault or self._fault("mixed_column", row, shown, "which no model can use", hint)
            values = np.where(infinite, np.nan, values)
        return Column(self.name, "number", values, fault=fault)

    def _numbers_in(self, spellings: Spellings) -> Column | Undecided | None:
        if not self.wanted and not any(map(numerals.marks_of, spellings.sample())):
            return None
        text, unit = numerals.without_unit(spellings.text)
        text = numerals.with_leading_minus(text)
        readings = {mark: numerals.parse(text, mark) for mark in self.options.decimal or ".,"}
        rows_read = {mark: spellings.counts[~np.isnan(values)].sum() for mark, values in readings.items()}
        mark = max(rows_read, key=rows_read.__getitem__)
        values = readings[mark]
        is_number = ~np.isnan(values)
        if not self.wanted:
            if not spellings.mostly(is_number | ~np.isnan(numerals.parse(text, numerals.OTHER_MARK[mark]))):
                return None
            if codes := self._codes_in(spellings, is_number):
                return codes
        if unit:
            self._warn("unit_removed", f"The {unit} sign in column {quoted(self.name)} was left out of its numbers.")
        fault = self._strays(spellings, ~is_number, "a number")
        other = readings.get(numerals.OTHER_MARK[mark])
        if other is not None and (is_number & np.isnan(other)).any():
            self.decimal_marks.add(mark)
        elif other is not None and (differs := is_number & (values != other)).any():
            return lambda marks, dot_may_group: self._settle(spellings, readings, differs, marks, dot_may_group, fault)
        return self._number(spellings.spread(values), fault)

    def _settle(
        self,
        spellings: Spellings,
        readings: dict[str, Floats],
        differs: Booleans,
        file_marks: set[str],
        dot_may_group: bool,
        fault: Fault | None,
    ) -> Column:
        """A column that reads differently under the two marks, and shows neither."""
        row, cell = spellings.first(differs)
        if "," not in cell and file_marks != {","} and not (dot_may_group and file_marks != {"."}):
            return self._number(spellings.spread(readings["."]), fault)
        dot, comma = (f"{readings[mark][spellings.codes[row]]:.15g}" for mark in ".,")
        if len(file_marks) != 1:
            hint = f"Upload again with decimal=. for {dot}, or decimal=, for {comma}."
            fault = self._fault("mixed_column", row, cell, f"which could be {dot} or {comma}", hint)
            return Column(self.name, "number", np.full(len(spellings.codes), np.nan), fault=fault)
        (mark,) = file_marks
        if mark not in cell:
            self._warn(
                "thousands_separator",
                f"{quoted(cell)} in column {quoted(self.name)} was read as {dot if mark == '.' else comma}, because "
                f"other columns have {mark!r} as their decimal mark. If that is wrong, set `decimal`.",
            )
        return self._number(spellings.spread(readings[mark]), fault)

    def _codes_in(self, spellings: Spellings, is_number: Booleans) -> Column | None:
        is_code = numerals.looks_like_code(spellings.text)
        if not is_code.any() or not to_booleans(pc.ascii_is_decimal(spellings.text))[is_number].all():
            return None
        row, cell = spellings.first(is_code)
        column = self._category(spellings)
        if len(column.levels) > FEW_LEVELS:
            hint = f"Upload again with types={self.name}:number or types={self.name}:category."
            return replace(column, fault=self._fault("ambiguous_type", row, cell, "which may be a code", hint))
        detail = f"Column {quoted(self.name)} is a category, because a number would not keep {quoted(cell)} as it is."
        self._warn("digits_as_text", f"{detail} To change that, upload again with types={self.name}:number.")
        return column

    def _dates_in(self, spellings: Spellings) -> Column | None:
        date_format, sample = self.options.date_format or "", spellings.sample()
        if date_format and any(not math.isnan(dates.parse_as(cell, date_format)) for cell in sample):
            readings = [spellings.each(lambda cell: dates.parse_as(cell, date_format))]
        elif self.wanted or any(map(dates.is_date, sample)):
            date_format = ""
            readings = [spellings.each(lambda cell: dates.parse(cell, day_first=True))]
            if not pc.all(pc.match_substring_regex(spellings.text, "^[0-9]{4}-")).as_py():
                readings.append(spellings.each(lambda cell: dates.parse(cell, day_first=False)))
        else:
            return None
        if not self.wanted and not spellings.mostly(~np.isnan(np.fmin(readings[0], readings[-1]))):
            return None
        readings.sort(key=lambda days: np.isnan(days).sum())
        days, other = readings[0], readings[-1]
        is_date = ~np.isnan(days)
        doubt = None
        if not date_format and len(readings) > 1:
            if (short := is_date & (spellings.each(dates.lacks_century) > 0)).any():
                doubt = short, "whose year has two digits", "date_format=%d/%m/%y"
            elif not np.isnan(other[is_date]).any() and (differs := is_date & (days != other)).any():
                doubt = differs, "which could have the day or the month first", "date_format=%d/%m/%Y or %m/%d/%Y"
        if doubt:
            hint = f"Upload again with the dates' layout, such as {doubt[2]}. In a URL, write % as %25."
            fault = self._fault("mixed_column", *spellings.first(doubt[0]), doubt[1], hint)
            return Column(self.name, "date", np.full(len(spellings.codes), np.nan), fault=fault)
        return Column(self.name, "date", spellings.spread(days), fault=self._strays(spellings, ~is_date, "a date"))

    def _other_text(self, spellings: Spellings) -> Column:
        if len(spellings.text) <= FEW_LEVELS and levels.are_boolean(spellings.text.to_pylist()):
            return self._boolean(spellings)
        column = self._category(spellings)
        measured = to_booleans(pc.match_substring_regex(spellings.text, _MEASUREMENT))
        if measured.sum() > FEW_LEVELS and spellings.mostly(measured):
            hint = f"Write plain numbers, or upload again with types={self.name}:category."
            row, cell = spellings.first(measured & np.isnan(numerals.parse(spellings.text, ".")))
            return replace(column, fault=self._fault("ambiguous_type", row, cell, "which may be a number", hint))
        return column

    def _boolean(self, spellings: Spellings) -> Column:
        meanings = [{"1": True, "0": False}.get(cell, truth(cell)) for cell in spellings.text.to_pylist()]
        codes = np.array([-1 if meaning is None else meaning for meaning in [*meanings, None]], np.int32)
        if len(meanings) > len(set(meanings)) and None not in meanings:
            self._warn("levels_merged", f"The spellings of true and false in column {quoted(self.name)} were merged.")
        fault = self._strays(spellings, codes[:-1] < 0, "true or false")
        return Column(self.name, "boolean", codes[spellings.codes], BOOLEAN_LEVELS, fault)

    def _category(self, spellings: Spellings) -> Column:
        found = levels.merge(spellings.text.to_pylist(), spellings.counts, self.options.case)
        codes = np.append(found.codes, np.int32(-1))[spellings.codes]
        if found.merged:
            shown = [f"{', '.join(map(quoted, group[1:5]))} as {quoted(group[0])}" for group in found.merged[:5]]
            rest = f"; and {len(found.merged) - 5} more" if len(found.merged) > 5 else ""
            self._warn("levels_merged", f"Column {quoted(self.name)} reads {'; '.join(shown)}{rest}.")
        fault = None
        if found.ambiguous:
            row = int((codes == found.names.index(found.ambiguous[1])).argmax())
            others = ", ".join(map(quoted, [found.ambiguous[0], *found.ambiguous[2:6]]))
            hint = "Upload again with case=merge if they are one level, or case=keep if they are distinct."
            why = f"which differs only in case from {others}"
            fault = self._fault("ambiguous_levels", row, found.ambiguous[1], why, hint)
        return Column(self.name, "category", codes, found.names, fault)

    def _strays(self, spellings: Spellings, stray: Booleans, kind: str) -> Fault | None:
        if not stray.any():
            return None
        row, cell = spellings.first(stray)
        hint = f"If it means a missing value, upload again with missing={cell[:60]}; or set types={self.name}:category."
        if kind == "a number" and numerals.marks_of(cell):
            hint = f"Write all of the column's numbers in one way, or set `decimal`. {hint}"
        if kind == "a date" and dates.is_date(cell):
            hint = f"Write all of the column's dates in one way, or set `date_format`. {hint}"
        count = int(spellings.counts[stray].sum())
        why = f"which is not {kind}" + (f" (one of {count:,} such cells)" if count > 1 else "")
        return self._fault("mixed_column", row, cell, why, hint)

    def _fault(self, code: str, row: int, cell: str, why: str, hint: str) -> Fault:
        return Fault(code, f"Column {quoted(self.name)} has {quoted(cell)} in {self.place(row)}, {why}.", hint, row + 1)

    def _warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code=code, detail=detail))
