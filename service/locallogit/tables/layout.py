"""Where the table starts in a grid of cells, and what is left out of it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Booleans
from locallogit.schemas.common import Notice
from locallogit.tables import dates, numerals
from locallogit.tables.remedies import HEADERS
from locallogit.tables.sheet import unreadable
from locallogit.tables.spellings import MISSING, quoted

HEAD_ROWS = 100
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")
_HEADER_HINT = "Say header=true if that line holds the names, or header=false if it holds data."


@dataclass(frozen=True)
class Row:
    line: int  # where it starts, from one
    cells: list[str]
    after_gap: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_line: int  # below the header
    body: list[Row]  # the rest of the head
    warnings: list[Notice]
    header_is_short: bool = False


def find_layout(head: list[Row], header: bool | None, missing: Collection[str], known: Collection[str]) -> Layout:
    """`head` is the first rows that are not empty, trimmed. `known` are names that the header is expected to hold."""
    if not head:
        raise unreadable("The file is empty.")
    grid = _Grid(head, MISSING | set(missing))
    named = next((i for i, row in enumerate(head) if known and set(known) <= set(row.cells)), None)
    if named is not None and header is not False:
        start, header = named, True
    else:
        start = grid.count_titles(header)
    first, warnings = head[start], []
    if start:
        shown = "; ".join(f"line {row.line}, {quoted(' '.join(row.filled))}" for row in head[: min(start, 5)])
        warnings.append(Notice(code="title_skipped", detail=f"Skipped {start} line(s) above the table: {shown}."))
    if not (grid.is_header(start) if header is None else header):
        if header is None:
            detail = f"Line {first.line} looks like data, so the columns are named V1, V2, …"
            warnings.append(Notice.advising("no_header", detail, "If not, say header=true.", HEADERS[:1]))
        return Layout([f"V{n + 1}" for n in range(len(first.cells))], first.line, head[start:], warnings)
    below, body = first.line + 1 + sum(cell.count("\n") for cell in first.cells), head[start + 1 :]
    if not body:
        raise unreadable(f"The file has names in line {first.line}, and no rows below them.")
    if len(first.cells) + 1 == len(body[0].cells) == grid.width:
        return Layout(first.cells, below, body, warnings, header_is_short=True)
    # Some programs end the header alone with a delimiter.
    return Layout(first.cells if any(first.cells[grid.width :]) else first.cells[: grid.width], below, body, warnings)


class _Grid:
    def __init__(self, head: list[Row], missing: Collection[str]) -> None:
        self.head, self.missing = head, missing
        recent = head[len(head) // 2 :]  # past any titles
        self.width = Counter(len(row.cells) for row in reversed(recent)).most_common(1)[0][0]
        if len(recent) < 3 and len(head) > 2 and len(head[0].cells) == len(head[1].cells) > 1:
            self.width = len(head[0].cells)
        regular = [row for row in head if len(row.cells) == self.width]
        self.used = sum(map(any, zip(*(row.cells for row in regular), strict=True)))

    def count_titles(self, header: bool | None) -> int:
        head, plain = self.head, 0
        while plain < len(head) - 1 and self._is_lone_text(plain):
            plain += 1
        # Lines of several cells are titles only if an unmistakable header follows them.
        for index in range(plain, min(len(head) - 1, 30) if header is not False else 0):
            row, following = head[index], head[index + 1]
            values, names = self._votes(index)
            if len(row.cells) in (self.width, self.width - 1) and 2 * len(row.filled) > self.used:
                if names and not values and not self._heads_table(index + 1):
                    return index
                if not self._is_set_apart(row, following):
                    break
        return plain

    def is_header(self, index: int) -> bool:
        row = self.head[index]
        values, names = self._votes(index)
        if not any(map(is_value, row.filled)):
            below = [other.cells for other in self.head[index + 1 :] if len(other.cells) == len(row.cells)]
            if 10 * below.count(row.cells) < len(below) and len(row.cells) > 1:  # as where files were joined
                below = [cells for cells in below if cells != row.cells]
            comes_again = [
                cell in self.missing or cell in column for cell, *column in zip(row.cells, *below, strict=True)
            ]
            return names > 0 or not all(comes_again)
        if names > values or (len(row.cells) == self.width - 1 and names):
            return True
        numbered = _counts_up(row.filled) and not any(_counts_up(other.filled) for other in self.head[index + 1 :])
        if names or numbered or self._has_name_above_category(index):
            raise unreadable(
                f"Line {row.line} could be names or data: {quoted(', '.join(row.cells))}.", _HEADER_HINT, HEADERS
            )
        return False

    def _is_lone_text(self, index: int) -> bool:
        row, following = self.head[index], self.head[index + 1]
        if len(row.filled) > 1 or is_value(row.filled[0]):
            return False
        if self.used > 2 or (following.after_gap and self.used > 1 and row.cells[0]):
            return True
        # Above one or two columns, it may be the header itself.
        return self._heads_table(index + 1) or (self.used == 2 and self._is_lone_text_at(index + 1))

    def _is_lone_text_at(self, index: int) -> bool:
        return index + 1 < len(self.head) and len(self.head[index].cells) == 1 and self._is_lone_text(index)

    def _is_set_apart(self, row: Row, following: Row) -> bool:
        """Whether a well-filled line may still be a title, as `Exported,2024-05-01` may."""
        return following.after_gap or len(row.filled) < min(self.used, len(following.filled)) - (not row.cells[0])

    def _heads_table(self, index: int) -> bool:
        """Whether the row is plainly a header, and the one before it is not."""
        values, names = self._votes(index)
        before, row = self.head[index - 1], self.head[index]
        if not names or values or len(row.filled) < self.used - 1:
            return False
        return row.after_gap or len(before.filled) < len(row.filled) - (not before.cells[0])

    def _votes(self, index: int) -> tuple[int, int]:
        """How many of the row's cells are values, and how many are other text, above columns of values."""
        own = self.head[index].cells
        # Files that were joined end to end repeat their header, which says nothing against its being one.
        below = [row.cells for row in self.head[index + 1 :] if len(row.cells) == self.width]
        below = [cells for cells in below if cells != own] or below
        below = below[:: max(1, len(below) // 8)]
        values = names = 0
        # From the right, for a header that has no cell above the row names.
        for cell, *column in zip(*(cells[::-1][:200] for cells in [own, *below]), strict=False):
            present = [is_value(other) for other in column if other not in self.missing]
            if cell not in self.missing and present and 2 * sum(present) >= len(present):
                values += is_value(cell)
                names += not is_value(cell) and cell not in column
        return values, names

    def _has_name_above_category(self, index: int) -> bool:
        """As in `sex,2019,2020`: text that never comes again, above text that repeats often."""
        below = [row.cells for row in self.head[index + 1 :] if len(row.cells) == len(self.head[index].cells)]
        return any(
            cell not in self.missing
            and cell not in column
            and not is_value(cell)
            and 10 * len(set(column)) < len(column)
            for cell, *column in zip(self.head[index].cells, *below, strict=True)
        )


def is_value(cell: str) -> bool:
    if _PLAIN_NUMBER.fullmatch(cell):  # most are, and a wide file has many cells to judge
        return True
    return any(map(str.isdigit, cell)) and (bool(numerals.marks_of(cell)) or dates.is_date(cell))


def _counts_up(cells: list[str]) -> bool:
    """Names such as 0, 1, 2 from pandas, or 2019, 2020."""
    numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
    if numbers == list(range(len(cells))):
        return len(cells) > 2
    steps = {later - year for year, later in pairwise(numbers)}
    return (
        bool(steps)
        and all(1800 < year < 2100 for year in numbers)
        and min(steps) > 0
        and (len(numbers) > 2 or steps == {1})
    )


def empty_rows(columns: Sequence[pa.ChunkedArray]) -> Booleans:
    empty = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: pa.types.is_string(column.type)):
        blank = column.is_null()
        if pa.types.is_string(column.type):
            blank = pc.or_kleene(blank, pc.equal(pc.binary_length(pc.utf8_trim_whitespace(column)), 0))
        empty &= numerals.to_booleans(blank)
        if not empty.any():
            break
    return empty


def skipped_empty_rows(count: int) -> list[Notice]:
    return [Notice(code="empty_rows_skipped", detail=f"Skipped {count:,} row(s) of empty cells.")] if count else []
