"""Excel workbooks: which sheet, and which of its lines and columns, make the table."""

import io
import zipfile
import zlib
from collections.abc import Collection, Sequence
from itertools import islice, pairwise
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ReadOptions
from locallogit.tables import remedies
from locallogit.tables.bounded import check_shape, check_size
from locallogit.tables.layout import HEAD_ROWS, Row, empty_rows, find_layout, skipped_empty_rows
from locallogit.tables.notation import Notation
from locallogit.tables.sheet import Sheet, column_of, text_of, unreadable
from locallogit.tables.spellings import quoted
from locallogit.tables.workbook import Workbook
from locallogit.tables.worksheet import Worksheet

_DAMAGED = (zipfile.BadZipFile, zlib.error, ParseError, EOFError, OSError)
_ODD_ARCHIVE = (RuntimeError, ValueError, LookupError, OverflowError)  # encrypted, or with parts that make no sense
# More empty columns or lines than these, in one run, are not gaps in a table: they lie between it and a stray cell.
_WIDEST_GAP, _LONGEST_GAP = 20, 10_000


def read_xlsx(data: bytes, options: ReadOptions, limits: Limits, known: Collection[str]) -> Sheet:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_size(sum(entry.file_size for entry in archive.infolist()), limits)
            worksheet, warnings = _choose(Workbook(archive), options.sheet)
    except (*_DAMAGED, *_ODD_ARCHIVE) as error:
        raise unreadable(
            "The file is not an xlsx workbook, or is damaged or locked with a password.",
            "Save it as xlsx or CSV, and send it with `curl -F file=@file`; `-d` changes the bytes.",
        ) from error
    if worksheet.uncalculated:
        detail = f"{worksheet.uncalculated:,} formula(s) have no calculated result, and read as missing."
        warnings.append(Notice(code="formulas_not_calculated", detail=f"{detail} Open and save the workbook in Excel."))
    places = _with_gaps(sorted(worksheet.columns), _WIDEST_GAP)
    check_shape(0, len(places), limits)
    cells = [worksheet.columns[place] for place in places]
    layout = find_layout(_head(cells, worksheet.lines, options.skip), options.header, options.missing, known)

    first = layout.first_line if known else layout.body[0].line
    lines = [line for line in worksheet.lines if line >= first]
    warnings += _far_cells([first - 1, *lines], is_scored=bool(known))
    keeps_empty_rows = len(cells) == 1 or bool(known)
    if keeps_empty_rows:
        lines = _with_gaps([first - 1, *lines], max(_LONGEST_GAP, len(lines) + 1))[1:]
    columns = _columns(cells, lines, limits)
    kept = ~empty_rows(columns) | keeps_empty_rows
    skipped = lines[-1] - first + 1 - int(kept.sum())
    lines = np.array(lines)[kept].tolist()
    if hidden := sorted(worksheet.hidden_lines.intersection(lines)):
        detail = (
            f"{len(hidden):,} row(s) are hidden or filtered out in the sheet, from line {hidden[0]} on, and were read."
        )
        warnings.append(Notice(code="hidden_rows", detail=f"{detail} To leave them out, delete them."))
    percents = [name for place, name in zip(places, layout.names, strict=True) if worksheet.holds_percents(place)]
    return Sheet(
        layout.names,
        [column.filter(kept) for column in columns],
        warnings + layout.warnings + skipped_empty_rows(skipped),
        lambda row: f"row {row + 1} (line {lines[row]} of the sheet)",
        notations=dict.fromkeys(percents, Notation(percent="fraction")),
    )


def _choose(book: Workbook, name: str | None) -> tuple[Worksheet, list[Notice]]:
    if not book.sheets:
        raise LookupError("The archive holds no worksheet")
    listed = ", ".join(map(quoted, islice(book.sheets, 20)))
    offered = remedies.sheets(book.sheets)
    if name is not None:
        if name not in book.sheets:
            detail, hint = f"There is no sheet {quoted(name)}.", f"The sheets are {listed}."
            raise Refusal("invalid_request", detail, hint=hint, remedies=offered)
        return Worksheet(book, name), []
    visible = {name: Worksheet(book, name) for name, sheet in book.sheets.items() if sheet.is_visible}
    if not visible:
        raise unreadable("The workbook has no visible sheet.", "Name one with `sheet`.", offered)
    # The first sheet, unless it is a mere cover or key beside a much larger one.
    sizes = [len(sheet.lines) * len(sheet.columns) for sheet in visible.values()]
    name = next(name for name, size in zip(visible, sizes, strict=True) if 10 * size >= max(sizes))
    detail = f"Read the sheet {quoted(name)}, of {listed}."
    others = [remedy for remedy in offered if remedy.options["sheet"] != name]
    return visible[name], [
        Notice.advising("sheet_chosen", detail, "For another, set `sheet`.", others)
    ] if others else []


def _with_gaps(filled: Sequence[int], longest: int) -> list[int]:
    """The filled places, and the empty ones between them unless their run is too long."""
    places = list(filled[:1])
    for before, place in pairwise(filled):
        places += range(before + 1, place + 1) if place - before - 1 <= longest else [place]
    return places


def _head(cells: list[dict[int, object]], lines: list[int], skip: int) -> list[Row]:
    texts = ((line, [text_of(column.get(line)).strip() for column in cells]) for line in lines if line > skip)
    filled = list(islice(((line, row) for line, row in texts if any(row)), HEAD_ROWS))
    return [Row(line, row, i > 0 and line > filled[i - 1][0] + 1) for i, (line, row) in enumerate(filled)]


def _far_cells(lines: list[int], *, is_scored: bool) -> list[Notice]:
    """Answers line up with the sheet by position, so a file to score cannot just skip the empty lines."""
    for before, line in pairwise(lines):
        if (gap := line - before - 1) > max(_LONGEST_GAP, len(lines)):
            detail = f"Line {line} of the sheet holds something, below {gap:,} empty lines."
            hint = "If it is a stray value, delete that line; if it is data, delete the empty ones."
            if is_scored:
                raise unreadable(detail, hint)
            return [Notice(code="far_cell", detail=f"{detail} It was read as a row. {hint}")]
    return []


def _columns(cells: list[dict[int, object]], lines: list[int], limits: Limits) -> list[pa.ChunkedArray]:
    check_shape(len(lines), len(cells), limits)
    columns, text_size = [], 0
    for column in cells:
        progress.checkpoint()
        # The workbook holds a repeated text once, and Arrow holds each copy.
        text_size += sum(len(cell) for cell in column.values() if type(cell) is str)
        check_size(text_size, limits)
        columns.append(column_of(list(map(column.get, lines))))
    return columns
