"""Rows that are no observations: units or questions under the header, and the header again."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Integers
from locallogit.schemas.common import Notice
from locallogit.tables import numerals
from locallogit.tables.distinct import Spellings
from locallogit.tables.layout import HEAD_ROWS, is_value
from locallogit.tables.sheet import Sheet, is_text, text_of, unreadable
from locallogit.tables.spellings import MISSING, quoted

_MOST_NOTES = 5
_AROUND_A_NAME = " \t\ufeff\"'"  # a byte-order mark in the middle of a file also hides the quotes after it
# What people write in place of a number. A row of these is data.
_NO_ANSWER = re.compile(
    r"[-–—?*x]+|[<>≤≥~]?=? ?[-+]?[0-9.,]+ ?[a-z%+]*|#[a-z].*|-?inf|n\.?[adr]\.?|(not|no|don.?t) .*"
    r"|unk(nown)?|missing|none|refused|declined|pending|error",
    re.IGNORECASE,
)


def drop_headings(sheet: Sheet, missing: Sequence[str]) -> None:
    """Each file that was joined to the first starts with the header, and perhaps with the same notes under it."""
    if not any(map(is_text, sheet.columns)):
        return
    headers = _repeated_headers(sheet)
    dropped, warnings = headers, []
    for depth in range(min(_MOST_NOTES, sheet.rows - 1)):
        cells = cells_in(sheet, depth)
        if any(map(is_value, cells)):
            break
        copies = [row for row in headers + 1 + depth if row < sheet.rows and cells_in(sheet, row) == cells]
        with_note = np.append(dropped, [depth, *copies])
        if not _is_note(sheet, cells, with_note, MISSING | set(missing)):
            break
        dropped = with_note
        detail = f"Skipped {sheet.place(depth)}, which describes the columns: {quoted(', '.join(filter(None, cells)))}."
        hint = "If it holds their names, set `skip` to the number of lines above it."
        warnings.append(Notice(code="notes_skipped", detail=f"{detail} {hint}"))
    if len(headers):
        detail = f"Skipped {len(headers):,} row(s) that repeat the header, first {sheet.place(int(headers[0]))}."
        warnings.append(Notice(code="header_repeated", detail=detail))
    if warnings:
        sheet.drop(dropped, warnings)


def _repeated_headers(sheet: Sheet) -> Integers:
    names = [name.strip(_AROUND_A_NAME).lower() for name in sheet.names]
    named = [(name, column) for name, column in zip(names, sheet.columns, strict=True) if name and not is_value(name)]
    if not named or not all(is_text(column) for _, column in named):
        return np.empty(0, np.int64)

    def folded(text: pa.Array) -> pa.Array:
        return pc.utf8_lower(pc.utf8_trim(text.cast(pa.large_string()), _AROUND_A_NAME))

    def are_names(text: pa.Array) -> Integers:
        return np.flatnonzero(numerals.to_booleans(pc.is_in(folded(text), pa.array(names, pa.large_string()))))

    plainest = min((column for _, column in named[:20]), key=lambda column: len(column[:HEAD_ROWS].unique()))
    if not len(are_names(plainest.unique())):
        return np.empty(0, np.int64)
    rows = candidates = are_names(plainest)
    for _, column in named:
        rows = rows[are_names(column.take(rows))]
    # Among words alone, cells may spell the names by chance, as A and B do under the names A and B.
    has_values = any(map(is_value, cells_in(sheet, sheet.rows - 1)))
    if not has_values and (len(rows) < len(candidates) or 10 * len(rows) > sheet.rows or len(named) == 1):
        return np.empty(0, np.int64)
    for name, column in named:
        if (moved := rows[numerals.to_booleans(pc.not_equal(folded(column.take(rows)), name))]).size:
            detail = f"The header comes again in {sheet.place(int(moved[0]))}, with its names in another order."
            raise unreadable(detail, "Put the columns of the joined files in one order.")
    return rows


def _is_note(sheet: Sheet, cells: list[str], not_data: Integers, missing: frozenset[str]) -> bool:
    """Words above numbers, or above a few levels, that the column never holds again."""
    above_values = above_levels = above_other = 0
    for cell, column in zip(cells, sheet.columns, strict=True):
        if cell in missing or _NO_ANSWER.fullmatch(cell):
            continue
        spellings = Spellings.of(column, missing)
        codes = np.delete(spellings.codes, not_data)
        codes = codes[codes >= 0]
        if (codes == pc.index(spellings.text, cell).as_py()).any():
            return False
        below = spellings.text.take(codes[:HEAD_ROWS]).to_pylist()
        if 2 * sum(map(is_value, below)) >= len(below) > 0:
            above_values += 1
        elif len(codes) >= 10 * len(spellings.text):
            above_levels += 1
        elif below:
            above_other += 1
    if above_other:  # which may be the name or the id of a real row
        return above_values > 1 or (above_values + above_levels > 1 and above_values + above_levels > above_other)
    return len(cells) > 1 and (above_values > 0 or above_levels > 1)


def cells_in(sheet: Sheet, row: int) -> list[str]:
    """A timestamp stands as any date, since Python cannot hold all that Arrow can."""
    cells = (column[row] for column in sheet.columns)
    return [
        "1970-01-01" if pa.types.is_timestamp(cell.type) and cell.is_valid else text_of(cell.as_py()).strip()
        for cell in cells
    ]
