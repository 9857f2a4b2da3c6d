"""The typing rules: the cells of one column, from any format, to a `Column`."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Booleans, Floats
from locallogit.schemas.common import Notice, Remedy
from locallogit.schemas.datasets import ColumnType, ReadOptions
from locallogit.tables import dates, levels, numerals, remedies, sentinels
from locallogit.tables.distinct import Spellings
from locallogit.tables.memory import reserve
from locallogit.tables.notation import OTHER_MARK, Notation
from locallogit.tables.numerals import to_booleans, to_floats
from locallogit.tables.spellings import MISSING, ONE_ZERO, quoted, truth
from locallogit.tables.table import BOOLEAN_LEVELS, Column, Fault

FEW_LEVELS = 20  # up to here, a category does no harm even if its levels were meant as numbers
_BYTES_A_LEVEL = 150
_STRAYS_NAMED = 20
_ROWS_LISTED = 100_000
_DIGITS = r"^[0-9]+(?:\.[0-9]+)?$"
_MEASUREMENT = r"^[<>≤≥~(]?=? ?[-+]?[$€£¥₹]? ?[0-9][0-9.,]* ?(?:[\pL°%/²]{1,8}|\)|(?:[:/][0-9]+)+)?$"
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

# A column that awaits the decimal marks of the whole file, and whether a dot there may separate thousands.
Undecided = Callable[[set[str], bool], Column]


class ColumnReader:
    """Reads in two steps, because a column such as 1,234 needs the decimal mark that the other columns show.

    `notation` starts as what the options, the format and a model's training file say, and gains what the cells show.
    """

    def __init__(
        self,
        name: str,
        wanted: ColumnType | None,
        notation: Notation,
        options: ReadOptions,
        place: Callable[[int], str],
        *,
        trusts_values: bool,
    ) -> None:
        self.name, self.wanted, self.notation, self.options, self.place = name, wanted, notation, options, place
        self.trusts_values = trusts_values  # whether 999 is known to be no code
        self.warnings: list[Notice] = []
        self.decimal_marks: set[str] = set()  # those that this column proves
        self._column: Column | Undecided

    def read(self, cells: pa.ChunkedArray) -> None:
        self._column = self._typed(cells)

    def finish(self, file_marks: set[str], dot_may_group: bool) -> Column:
        column = self._column if isinstance(self._column, Column) else self._column(file_marks, dot_may_group)
        if fault := column.fault:
            self.warnings.append(Notice.advising(fault.code, fault.detail, fault.hint, fault.remedies))
        if column.type == "number" and file_marks == {","}:
            self.notation = replace(self.notation, decimal=",")
        return replace(column, notation=self.notation)

    def _typed(self, cells: pa.ChunkedArray) -> Column | Undecided:
        may_be_number = self.wanted in (None, "number")
        if pa.types.is_timestamp(cells.type) and self.wanted in (None, "date"):
            ticks = to_floats(cells.cast(pa.int64()).cast(pa.float64(), safe=False))
            return self._date(ticks / (_TICKS_A_SECOND[cells.type.unit] * dates.SECONDS_A_DAY))
        if may_be_number and (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
            with suppress(pa.ArrowInvalid):  # an integer that no float holds goes on as text
                return self._number(to_floats(cells.cast(pa.float64())))
        whole = [f"{code:.0f}" for code in self.notation.missing_numbers() if code.is_integer()]
        missing = [*MISSING, *self.notation.missing, *whole, *(f"{code}.0" for code in whole)]
        if may_be_number and pa.types.is_string(cells.type):
            if (values := numerals.parse_plain_integers(cells, missing)) is not None:
                return self._number(values)
            if self.options.decimal != "," and (values := numerals.parse_plain_decimals(cells, missing)) is not None:
                self.decimal_marks.add(".")
                return self._number(values)
        spellings = labels = Spellings.of(cells, missing)
        # A region may be called NA, while among numbers NA is still a gap.
        if kept := set(spellings.gaps) & set(self.notation.not_missing) - set(self.notation.missing):
            labels = Spellings.of(cells, set(missing) - kept)
        if self.wanted == "category":
            return self._category(labels)
        if self.wanted == "boolean":
            return self._boolean(spellings)
        if len(spellings.text) == 0:
            if kept and not self.wanted:
                return self._category(labels)
            return Column(self.name, self.wanted or "number", spellings.spread(np.empty(0)))
        if may_be_number and (column := self._numbers_in(spellings)):
            return column
        return self._dates_in(spellings) or self._other_text(labels)

    def _number(self, values: Floats, fault: Fault | None = None) -> Column:
        values = _without(values, self.notation.missing_numbers())
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        if np.isinf(least) or np.isinf(most):
            infinite = np.isinf(values)
            row, ends = int(infinite.argmax()), ["-Inf"] * int(least == -np.inf) + ["Inf"] * int(most == np.inf)
            hint = f"Correct it, or upload again with {_as_options('missing', ends)}."
            shown = "Inf" if values[row] > 0 else "-Inf"
            why, ways = "which no model can use", [remedies.as_missing(self.name, ends)]
            fault = fault or _at(infinite, self._fault("mixed_column", row, shown, why, hint, ways, ends))
            values = np.where(infinite, np.nan, values)
        elif not (fault or self.trusts_values) and (codes := sentinels.suspect_numbers(values, least, most)):
            fault = self._suspects(codes, [values == float(code) for code in codes], "number")
        return Column(self.name, "number", values, fault=fault)

    def _date(self, days: Floats, fault: Fault | None = None) -> Column:
        days = _without(days, self.notation.missing_days())
        least, most = np.fmin.reduce(days), np.fmax.reduce(days)
        if not (fault or self.trusts_values) and (codes := sentinels.suspect_dates(days, least, most)):
            fault = self._suspects(codes, [days == self.notation.day_in(code) for code in codes], "date")
        return Column(self.name, "date", days, fault=fault)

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
            if not spellings.mostly(is_number | ~np.isnan(numerals.parse(text, OTHER_MARK[mark]))):
                return None
            if codes := self._codes_in(spellings, is_number):
                return codes
        if unit:
            self._warn("unit_removed", f"The {unit} sign in column {quoted(self.name)} was left out of its numbers.")
        if unit == "%":
            self.notation = replace(self.notation, percent="points")
        is_infinite = np.isinf(_without(values, self.notation.missing_numbers()))
        fault = None if is_number.all() else self._strays(spellings, ~is_number | is_infinite, "a number")
        other = readings.get(OTHER_MARK[mark])
        if other is not None and (is_number & np.isnan(other)).any():
            self.decimal_marks.add(mark)
        elif other is not None and (differs := is_number & (values != other)).any():
            return lambda marks, dot_may_group: self._settle(spellings, readings, differs, marks, dot_may_group, fault)
        return self._read_under(mark, spellings, values, fault)

    def _read_under(self, mark: str, spellings: Spellings, values: Floats, fault: Fault | None) -> Column:
        """Among small numbers with decimal commas, 1.125 is more likely a slip than a thousand times the others."""
        has = {sign: to_booleans(pc.match_substring(spellings.text, sign)) & ~np.isnan(values) for sign in ".,"}
        if has[","].any():
            self.notation = replace(self.notation, decimal=mark)
        grouped, decimal = has[OTHER_MARK[mark]], has[mark]
        is_unproven = grouped.any() and decimal.any() and not (grouped & decimal).any() and not self.options.decimal
        if is_unproven and _stand_out(np.abs(values[grouped]), np.abs(values[~grouped])):
            why = f"though its other numbers have {mark!r} as their decimal mark"
            hint = f"Correct it. If it does count thousands, upload again with decimal={mark}"
            ways = [remedies.as_decimal(mark, "thousands")]
            fault = self._fault("mixed_column", *spellings.first(grouped), why, hint, ways)
            values = np.where(grouped, np.nan, values)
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
            return self._read_under(".", spellings, readings["."], fault)
        file_marks = file_marks or set(self.notation.decimal or "")
        dot, comma = (f"{readings[mark][spellings.codes[row]]:.15g}" for mark in ".,")
        if len(file_marks) != 1:
            hint = f"Upload again with decimal=. for {dot}, or decimal=, for {comma}."
            ways = [remedies.as_decimal(".", dot), remedies.as_decimal(",", comma)]
            fault = self._fault("mixed_column", row, cell, f"which could be {dot} or {comma}", hint, ways)
            return Column(self.name, "number", np.full(len(spellings.codes), np.nan), fault=fault)
        (mark,) = file_marks
        if mark not in cell:
            self._warn(
                "thousands_separator",
                f"{quoted(cell)} in column {quoted(self.name)} was read as {dot if mark == '.' else comma}, because "
                f"other columns have {mark!r} as their decimal mark. If that is wrong, set `decimal`.",
            )
        return self._read_under(mark, spellings, readings[mark], fault)

    def _codes_in(self, spellings: Spellings, is_number: Booleans) -> Column | None:
        is_code = numerals.looks_like_code(spellings.text)
        if not is_code.any() or not to_booleans(pc.match_substring_regex(spellings.text, _DIGITS))[is_number].all():
            return None
        row, cell = spellings.first(is_code)
        column, as_number = self._category(spellings), remedies.as_type(self.name, "number")
        if len(column.levels) > FEW_LEVELS:
            hint = f"Upload again with types={self.name}:number or types={self.name}:category."
            ways = [as_number, remedies.as_type(self.name, "category")]
            return replace(column, fault=self._fault("ambiguous_type", row, cell, "which may be a code", hint, ways))
        detail = f"Column {quoted(self.name)} is a category, because a number would not keep {quoted(cell)} as it is."
        hint = f"To change that, upload again with types={self.name}:number."
        self.warnings.append(Notice.advising("digits_as_text", detail, hint, [as_number]))
        return column

    def _dates_in(self, spellings: Spellings) -> Column | None:
        date_format, sample = self.notation.date_format or "", spellings.sample()
        if not self.options.date_format and any(math.isnan(dates.parse_as(cell, date_format)) for cell in sample):
            date_format = ""  # this file is not laid out as the training file was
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
        unread = [np.isnan(days).sum() for days in readings]
        day_first = self.notation.day_first if unread[0] == unread[-1] else bool(unread[0] < unread[-1])
        days, other = (readings[-1], readings[0]) if day_first is False else (readings[0], readings[-1])
        is_date = ~np.isnan(days)
        doubt = None
        if not date_format and len(readings) > 1:
            if (short := is_date & (spellings.each(dates.lacks_century) > 0)).any():
                doubt = short, "whose year has two digits", "date_format=%d/%m/%y"
            elif (
                day_first is None
                and not np.isnan(other[is_date]).any()
                and (differs := is_date & (days != other)).any()
            ):
                doubt = differs, "which could have the day or the month first", "date_format=%d/%m/%Y or %m/%d/%Y"
        if doubt:
            hint = f"Upload again with the dates' layout, such as {doubt[2]}. In a URL, write % as %25."
            row, cell = spellings.first(doubt[0])
            fault = self._fault("mixed_column", row, cell, doubt[1], hint, remedies.date_orders(cell))
            return Column(self.name, "date", np.full(len(spellings.codes), np.nan), fault=fault)
        self.notation = replace(self.notation, day_first=day_first)
        return self._date(spellings.spread(days), self._strays(spellings, ~is_date, "a date"))

    def _other_text(self, spellings: Spellings) -> Column:
        if len(spellings.text) <= FEW_LEVELS and levels.are_boolean(spellings.text.to_pylist()):
            return self._boolean(spellings)
        column = self._category(spellings)
        measured = to_booleans(pc.match_substring_regex(spellings.text, _MEASUREMENT))
        if measured.sum() > FEW_LEVELS and spellings.mostly(measured):
            hint = f"Write plain numbers, or upload again with types={self.name}:category."
            row, cell = spellings.first(measured & np.isnan(numerals.parse(spellings.text, ".")))
            ways = [remedies.as_type(self.name, "category")]
            return replace(column, fault=self._fault("ambiguous_type", row, cell, "which may be a number", hint, ways))
        return column

    def _boolean(self, spellings: Spellings) -> Column:
        meanings = [ONE_ZERO.get(cell, truth(cell)) for cell in spellings.text.to_pylist()]
        codes = np.array([-1 if meaning is None else meaning for meaning in [*meanings, None]], np.int32)
        if len(meanings) > len(set(meanings)) and None not in meanings:
            self._warn("levels_merged", f"The spellings of true and false in column {quoted(self.name)} were merged.")
        fault = self._strays(spellings, codes[:-1] < 0, "true or false")
        return Column(self.name, "boolean", codes[spellings.codes], BOOLEAN_LEVELS, fault)

    def _category(self, spellings: Spellings) -> Column:
        reserve(f"levels of {self.name}", len(spellings.text) * _BYTES_A_LEVEL + 3 * spellings.text.nbytes)
        found = levels.merge(spellings.text, spellings.counts, self.notation.case)
        self.notation = replace(self.notation, gaps=spellings.gaps)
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
            fault = self._fault("ambiguous_levels", row, found.ambiguous[1], why, hint, remedies.CASES)
        return Column(self.name, "category", codes, found.names, fault)

    def _strays(self, spellings: Spellings, stray: Booleans, kind: str) -> Fault | None:
        if not stray.any():
            return None
        row, cell = spellings.first(stray)
        cells = spellings.text.filter(stray)[: _STRAYS_NAMED + 1].to_pylist()
        options = _as_options("missing", cells[:_STRAYS_NAMED])
        hint = f"For a missing value, upload again with {options}; or set types={self.name}:category."
        if kind == "a number" and numerals.marks_of(cell):
            hint = f"Write all of the column's numbers in one way, or set `decimal`. {hint}"
        if kind == "a date" and dates.is_date(cell):
            hint = f"Write all of the column's dates in one way, or set `date_format`. {hint}"
        count = int(spellings.counts[stray].sum())
        why = f"which is not {kind}" + (f" (one of {count:,} such cells)" if count > 1 else "")
        if others := [quoted(other) for other in cells[:_STRAYS_NAMED] if other != cell]:
            unnamed = int(stray.sum()) - len(others) - 1
            why += f". It also has {', '.join(others)}" + (f" and {unnamed:,} more" if unnamed else "")
        named = cells if len(cells) <= _STRAYS_NAMED else []
        ways = [remedies.as_missing(self.name, named)] if named else []
        fault = self._fault(
            "mixed_column", row, cell, why, hint, [*ways, remedies.as_type(self.name, "category")], named
        )
        return _at(np.append(stray, False)[spellings.codes], fault)

    def _suspects(self, codes: list[str], rows: list[Booleans], kind: ColumnType) -> Fault:
        counts = " and ".join(f"{code} in {held.sum():,} row(s)" for code, held in zip(codes, rows, strict=True))
        why = f"which may be a code for a missing value: the column has {counts}, far from its other values"
        options = _as_options("missing_in", [f"{self.name}:{code}" for code in codes])
        hint = f"Upload again with {options}; or, if the values are real, with types={self.name}:{kind}."
        ways = [remedies.as_missing(self.name, codes), remedies.as_type(self.name, kind, "The values are real")]
        return self._fault("suspect_code", int(rows[0].argmax()), codes[0], why, hint, ways, codes)

    def _fault(
        self, code: str, row: int, cell: str, why: str, hint: str, ways: Sequence[Remedy], cells: Sequence[str] = ()
    ) -> Fault:
        detail = f"Column {quoted(self.name)} has {quoted(cell)} in {self.place(row)}, {why}."
        return Fault(code, detail, hint, row + 1, tuple(cells), remedies=tuple(ways))

    def _warn(self, code: str, detail: str) -> None:
        self.warnings.append(Notice(code=code, detail=detail))


def _at(rows: Booleans, fault: Fault) -> Fault:
    places = np.flatnonzero(rows)
    return replace(fault, rows=tuple(places.tolist())) if len(places) <= _ROWS_LISTED else fault


def _stand_out(thousands: Floats, others: Floats) -> bool:
    return bool(np.nanmedian(others) < 100 or thousands.min() > 20 * np.nanmax(others))


def _without(values: Floats, codes: list[float]) -> Floats:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _as_options(name: str, values: Sequence[str]) -> str:
    return "&".join(f"{name}={value[:80]}" for value in values)
