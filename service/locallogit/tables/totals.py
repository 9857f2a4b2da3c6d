"""Rows that add up other rows: at the foot of a table, at its head, or at the foot of each of several joined tables."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.schemas.common import Notice
from locallogit.tables import numerals
from locallogit.tables.distinct import Spellings
from locallogit.tables.extra_rows import cells_in
from locallogit.tables.notation import number_in
from locallogit.tables.sheet import Sheet, is_text
from locallogit.tables.spellings import quoted

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(mean|average|avg|median|min(imum)?|max(imum)?|count|sd|st(andar)?d\.? ?dev\w*)[.:]?", re.IGNORECASE
)
_MOST_BELOW = 4  # rows of other statistics under a total
_FIRST_GLANCE_ROWS, _GLANCE_ROWS = 16, 500
_TOLERANCE = 1e-3


def drop_totals(sheet: Sheet) -> None:
    """Without a label, the sums must be too many or too long to be chance."""
    if sheet.rows < 3:
        return
    foot = _Search(sheet, from_top=True)
    rows = foot.find() or _Search(sheet, from_top=False).find()
    if rows:
        first = min(rows)
        named = f"{sheet.place(first)}, {quoted(label)}" if (label := foot.label(first)) else sheet.place(first)
        if len(rows) == 1:
            detail = f"Skipped {named}, which is the sum of the rows {'above' if first else 'below'} it."
        else:
            detail = f"Skipped {len(rows):,} rows that are sums or other statistics of the rest, first {named}."
        sheet.drop(np.array(rows), [Notice(code="total_skipped", detail=detail)])
    elif label := foot.label(last := sheet.rows - 1):
        detail = f"{quoted(label)} in {sheet.place(last)} is not the sum of the rows above it, and was kept as data."
        sheet.warnings.append(Notice(code="total_kept", detail=detail))


@dataclass
class _Search:
    """Looks for totals after the rows that they add up. Read from the bottom, a table's first row is such a one."""

    sheet: Sheet
    from_top: bool

    def find(self) -> list[int]:
        if not self._may_end_in_total():
            return []
        rows = self._last_total() or (self._totals_of_parts() if self.from_top else [])
        return [self._in_sheet(row) for row in rows]

    def label(self, row: int) -> str | None:
        """A word such as Total, unless the column has it before, as it would a level."""
        row = self._in_sheet(row)
        for cell, column in zip(cells_in(self.sheet, row), self.sheet.columns, strict=True):
            earlier = column[:row] if self.from_top else column[row + 1 :]
            if _TOTAL.fullmatch(cell) and Spellings.of(earlier, ()).text.index(cell).as_py() < 0:
                return cell
        return None

    def _in_sheet(self, row: int) -> int:
        return row if self.from_top else self.sheet.rows - 1 - row

    @property
    def _last_rows(self) -> range:
        return range(self.sheet.rows - 1, max(self.sheet.rows - 2 - _MOST_BELOW, 1), -1)

    def _may_end_in_total(self) -> bool:
        """A glance at the end of each column, which spares reading every column whole."""
        if any(self.label(row) for row in self._last_rows):
            return True

        glances = [self._glance(column, _FIRST_GLANCE_ROWS) for column in self._columns]
        for column, values in zip(self._columns, glances, strict=True):
            if _ends_in_long_sum(values) and _ends_in_long_sum(self._glance(column, _GLANCE_ROWS)):
                return True
        # A short run adds up by chance in one column of small counts, but seldom in most columns at once.
        short = [_runs_summed(values, 3).any(axis=0) for values in glances if values.any()]
        return bool(short) and bool((2 * np.sum(short, axis=0) > len(short)).any())

    def _glance(self, column: pa.ChunkedArray, length: int) -> Floats:
        """The last values, shaped (readings, rows), with 0 where there is no number."""
        cells = column[-length:].to_pylist() if self.from_top else column[:length].to_pylist()[::-1]
        readings = [cells]
        if is_text(column):
            marks = ".," if any("," in cell for cell in cells if cell) else "."
            readings = [[number_in(cell or "", mark) for cell in cells] for mark in marks]
        return np.nan_to_num(np.array(readings, np.float64), posinf=0, neginf=0)

    @cached_property
    def _columns(self) -> list[pa.ChunkedArray]:
        return [column for column in self.sheet.columns if not pa.types.is_timestamp(column.type)]

    @cached_property
    def _numbers(self) -> Floats:
        """Shaped (readings, columns, rows), with NaN where there is no number. Text has a reading for each mark."""
        found = [both for both in map(_readings, self._columns) if not np.isnan(both[0]).all() or len(both) > 1]
        numbers = np.full((max(map(len, found), default=1), len(found), self.sheet.rows), np.nan)
        for place, readings in enumerate(found):
            numbers[:, place] = readings
        numbers[np.isinf(numbers)] = np.nan
        return numbers if self.from_top else numbers[..., ::-1]

    def _last_total(self) -> list[int]:
        for row in self._last_rows:
            is_plain = self.from_top and row == self.sheet.rows - 1
            for data in (slice(0, row), slice(0, row - 1)):
                has_means_between = data.stop < row
                if has_means_between and not self._is_mean(data.stop, data):
                    continue
                if self._is_total(row, data, lenient=is_plain):
                    if self._is_mean(row - 1, slice(0, row - 1)):  # in a long table, within the sum's tolerance
                        data = slice(0, row - 1)
                    return [*range(data.stop, row + 1), *self._statistics_after(row, data)]
        return []

    def _totals_of_parts(self) -> list[int]:
        """Every part must end in one, to the end of the table."""
        rows: list[int] = []
        start = 0
        while start < self.sheet.rows and (row := self._next_total(start)) is not None:
            progress.checkpoint()
            rows += [row, *self._statistics_after(row, slice(start, row))]
            start = rows[-1] + 1
        if rows and start == self.sheet.rows - 1 and self._is_total(start, np.delete(np.arange(start), rows)):
            return [*rows, start]  # the grand total
        return rows if start == self.sheet.rows else []

    def _next_total(self, start: int) -> int | None:
        length, looked = 256, 2
        while start + looked < self.sheet.rows:
            values = np.nan_to_num(self._numbers[..., start : start + length])
            with np.errstate(all="ignore"):
                is_sum = _agree(values.cumsum(axis=-1) - values, values) & (np.sign(np.abs(values)).cumsum(axis=-1) > 2)
            for row in np.flatnonzero(is_sum[..., looked:].any(axis=(0, 1))) + looked + start:
                if self._is_total(int(row), slice(start, row)):
                    return int(row)
            length, looked = 4 * length, length
        return None

    def _is_total(self, row: int, data: slice | np.ndarray, *, lenient: bool = False) -> bool:
        """`lenient` is for the last row, where a total is so likely that one long sum will do."""
        own, values = self._numbers[..., row], np.nan_to_num(self._numbers[..., data])
        with np.errstate(all="ignore"):
            # Beside one value that is nearly the whole sum, the others are lost in the tolerance and prove nothing.
            is_swamped = _agree(np.abs(values).max(axis=-1, initial=0), np.abs(own))
            counts = np.where(is_swamped, 1, np.count_nonzero(values, axis=-1))
            terms = np.where(_agree(values.sum(axis=-1), own), counts, 0).max(axis=0)
        terms = terms[~np.isnan(own).all(axis=0)]
        if not terms.any():
            return False
        cells = cells_in(self.sheet, self._in_sheet(row))
        if any(map(_TOTAL.fullmatch, cells)) and (terms.all() or self.label(row)):
            return True
        if terms.min() >= 3 and (len(terms) > 1 or "" in cells):
            return True
        return bool(terms.max() >= 10 and (lenient or "" in cells or 2 * np.count_nonzero(terms) >= len(terms)))

    def _is_mean(self, row: int, data: slice) -> bool:
        """In most of its numbers, to the digits that are shown. A row of data can be the mean where that is round."""
        own, values = self._numbers[..., row], self._numbers[..., data]
        with np.errstate(all="ignore"):
            means = np.nansum(values, axis=-1) / np.count_nonzero(~np.isnan(values), axis=-1)
            is_shown = np.any([np.abs(own - means.round(digits)) < 1e-9 for digits in range(4)], axis=0)
        agrees = (is_shown | _agree(means, own)).any(axis=0)[~np.isnan(own).all(axis=0)]
        if 2 * np.count_nonzero(agrees) <= len(agrees):
            return False
        is_new = ~(values == own[..., None]).any(axis=-1) & (own % 1 > 0)
        return bool(is_new.any())

    def _statistics_after(self, total: int, data: slice) -> range:
        row = total + 1
        while row < min(self.sheet.rows, total + 1 + _MOST_BELOW) and self._is_statistic(row, total, data):
            row += 1
        return range(total + 1, row)

    def _is_statistic(self, row: int, total: int, data: slice) -> bool:
        """Named as one, or the means, or left blank wherever the total is."""
        cells, beside = (cells_in(self.sheet, self._in_sheet(place)) for place in (row, total))
        is_blank_alike = "" in cells and all(bool(a) == bool(b) for a, b in zip(cells, beside, strict=True))
        is_near_end = row >= self.sheet.rows - _MOST_BELOW
        return any(map(_STATISTIC.fullmatch, cells)) or self._is_mean(row, data) or (is_blank_alike and is_near_end)


def _agree(expected: Floats, found: Floats) -> Booleans:
    return np.asarray((np.abs(expected - found) <= _TOLERANCE * np.abs(found)) & (found != 0))


@np.errstate(all="ignore")
def _runs_summed(values: Floats, terms: int) -> Booleans:
    """Shaped (readings, last rows, rows): whether that last row adds up the run from that row on, of so many terms."""
    last = np.arange(values.shape[1])[-1 - _MOST_BELOW :, None]
    earlier = np.where(np.arange(values.shape[1]) < last, values[:, None], 0)[..., ::-1]
    is_sum = _agree(earlier.cumsum(axis=-1), values[:, last]) & ((earlier != 0).cumsum(axis=-1) >= terms)
    return np.asarray(is_sum[..., ::-1])


@np.errstate(all="ignore")
def _ends_in_long_sum(values: Floats) -> bool:
    """Whether one of the last values outweighs all before it, but for a row of means, or adds up a long run of them."""
    sizes = np.abs(values)
    before = np.maximum(sizes.cumsum(axis=1)[:, :-2], sizes[:, 1:-1])
    outweighs = sizes[:, 2:] >= np.maximum(0.99 * before, 2)
    return bool(outweighs[:, -1 - _MOST_BELOW :].any() or _runs_summed(sizes, 10).any())


def _readings(column: pa.ChunkedArray) -> list[Floats]:
    if not is_text(column):
        return [numerals.to_floats(column.cast(pa.float64(), safe=False))]
    spellings = Spellings.of(column, ())
    text, _ = numerals.without_unit(spellings.text)
    dot, comma = (numerals.parse(text, mark) for mark in ".,")
    differ = not np.isnan(comma).all() and not np.array_equal(dot, comma, equal_nan=True)
    return [spellings.spread(values) for values in ([dot, comma] if differ else [dot])]
