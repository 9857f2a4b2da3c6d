"""Excel workbooks."""

import io
import zipfile
import zlib
from array import array
from collections.abc import Collection
from datetime import timedelta
from itertools import islice
from typing import IO
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ReadOptions
from locallogit.tables.bounded import check_shape, check_size
from locallogit.tables.layout import HEAD_ROWS, Row, empty_rows, find_layout, skipped_empty_rows
from locallogit.tables.sheet import Sheet, column_of, join_chunks, text_of, unreadable
from locallogit.tables.spellings import quoted

_BYTES_A_GRID_CELL = 64  # calamine's own cell, and ours
_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, OSError)
_ODD_ARCHIVE = (RuntimeError, ValueError, LookupError, OverflowError)  # encrypted, or with parts that make no sense


def read_xlsx(data: bytes, options: ReadOptions, limits: Limits, known: Collection[str]) -> Sheet:
    try:
        uncalculated = _measure(data, limits)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, warnings = _choose(workbook, options.sheet)
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        grid = _cells(worksheet)
    except (*_DAMAGED, *_ODD_ARCHIVE) as error:
        raise unreadable(
            "The file is not an xlsx workbook, or is damaged or locked with a password.",
            "Save it as xlsx or CSV, and send it with `curl -F file=@file`; `-d` changes the bytes.",
        ) from error
    if uncalculated:
        detail = f"{uncalculated:,} formula(s) have no saved result, and read as missing. Save the workbook in Excel."
        warnings.append(Notice(code="formulas_not_calculated", detail=detail))
    top = (worksheet.start or (0, 0))[0] + 1
    texts = ((line, [text_of(cell).strip() for cell in cells]) for line, cells in enumerate(grid, top))
    filled = list(islice(((line, cells) for line, cells in texts if any(cells)), HEAD_ROWS))
    head = [Row(line, cells, i > 0 and line > filled[i - 1][0] + 1) for i, (line, cells) in enumerate(filled)]
    layout = find_layout(head, options.header, options.missing, known)

    first = layout.first_line if known else layout.body[0].line
    columns = [join_chunks([column_of(cells)]) for cells in zip(*grid[first - top :], strict=True)]
    kept = ~empty_rows(columns) | (len(columns) == 1 or bool(known))
    lines = kept.nonzero()[0] + first
    return Sheet(
        layout.names,
        [column.filter(kept) for column in columns],
        warnings + layout.warnings + skipped_empty_rows(len(kept) - len(lines)),
        lambda row: f"row {row + 1} (line {lines[row]} of the sheet)",
    )


def _choose(workbook: CalamineWorkbook, name: str | None) -> tuple[str, list[Notice]]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    listed = ", ".join(quoted(sheet.name) for sheet in sheets[:20])
    if name is not None:
        if name not in [sheet.name for sheet in sheets]:
            raise Refusal("invalid_request", f"There is no sheet {quoted(name)}.", hint=f"The sheets are {listed}.")
        return name, []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not visible:
        raise unreadable("The workbook has no visible sheet.", "Name one with `sheet`.")
    if len(sheets) == 1:
        return visible[0], []
    # The first sheet, unless it is a mere cover or key beside a much larger one.
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
    sizes = [sheet.height * sheet.width for sheet in loaded]
    name = next(name for name, size in zip(visible, sizes, strict=True) if 10 * size >= max(sizes))
    detail = f"Read the sheet {quoted(name)}, of {listed}. For another, set `sheet`."
    return name, [Notice(code="sheet_chosen", detail=detail)]


def _cells(worksheet: CalamineSheet) -> list[list[object]]:
    grid: list[list[object]] = []
    for row in worksheet.to_python(preserve_errors=True, empty_as_none=True):
        progress.checkpoint()
        grid.append([cell if type(cell) is float else _plain(cell) for cell in row])
    top, left = worksheet.start or (0, 0)
    # A value that is merged down a column belongs to each of its rows, but is stored in the first alone.
    filled_to: dict[int, int] = {}
    for (first, column), (last, last_column) in sorted(worksheet.merged_cell_ranges or []):
        if column == last_column and 0 <= column - left < worksheet.width and first >= filled_to.get(column, top):
            filled_to[column] = last + 1
            for cells in grid[first - top + 1 : last - top + 1]:
                cells[column - left] = grid[first - top][column - left]
    return grid


def _plain(cell: object) -> object:
    if isinstance(cell, CellError):
        return cell.value
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _measure(data: bytes, limits: Limits) -> int:
    """Refuses a workbook that would outgrow the limits, and counts the formulas that were saved with no result.

    calamine fills the whole rectangle around a sheet's cells, and copies a shared text into each cell that uses it.
    """
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_size(sum(part.file_size for part in parts), limits)
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise zipfile.BadZipFile
        text_lengths, uncalculated = array("q"), 0
        for part in sorted(parts, key=lambda part: "sharedstrings" not in part.filename.lower()):
            if part.filename.lower().endswith((".xml", ".rels")) or "sheets/" in part.filename.lower():
                with archive.open(part) as stream:
                    survey = _Survey(text_lengths, limits)
                    survey.run(stream)
                uncalculated += survey.uncalculated
    return uncalculated


class _Survey:
    """Follows one XML part of a workbook, and refuses it as soon as it is too large."""

    def __init__(self, text_lengths: "array[int]", limits: Limits) -> None:
        self.text_lengths, self.limits = text_lengths, limits
        self.row = self.column = self.text_bytes = self.uncalculated = 0
        self.rows = self.columns = (2**63, 0)  # the first and last that hold a value
        self.inside, self.awaits_result = "", False
        self.cell: dict[str, str] = {}

    def run(self, stream: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        parser.EntityDeclHandler = self._refuse_entity
        while piece := stream.read(2**18):
            progress.checkpoint()
            parser.Parse(piece)
            height, width = (max(0, last - first + 1) for first, last in (self.rows, self.columns))
            check_shape(0, width, self.limits)
            check_size(height * width * _BYTES_A_GRID_CELL + self.text_bytes, self.limits)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "c":
            self.cell, self.awaits_result = attributes, False
            self.column += 1
            if "r" in attributes:
                self.row, self.column = _position(attributes["r"])
        elif tag in ("v", "is"):
            if not self.rows[0] <= self.row <= self.rows[1]:
                self.rows = min(self.rows[0], self.row), max(self.rows[1], self.row)
            if not self.columns[0] <= self.column <= self.columns[1]:
                self.columns = min(self.columns[0], self.column), max(self.columns[1], self.column)
        elif tag == "f" and self.cell and self.cell.get("t") != "str" and self.inside == "c":
            self.uncalculated, self.awaits_result = self.uncalculated + 1, True
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
        elif tag == "si":
            self.text_lengths.append(0)
        elif tag == "sst":
            check_size(int(attributes.get("uniqueCount", 0)) * _BYTES_A_GRID_CELL, self.limits)
        self.inside = tag

    def _text(self, text: str) -> None:
        if self.inside == "v" and self.awaits_result:
            self.uncalculated, self.awaits_result = self.uncalculated - 1, False
        if self.inside == "v" and self.cell.get("t") == "s" and not text.isspace():
            self.text_bytes += 3 * self.text_lengths[int(text)]  # in calamine, in Python and in Arrow
        elif self.inside == "t" and self.text_lengths and not self.cell:
            self.text_lengths[-1] += len(text)

    def _refuse_entity(self, *_: object) -> None:
        raise expat.ExpatError("A workbook declares no entities")


def _position(reference: str) -> tuple[int, int]:
    """`B7` is row 7, column 2."""
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters[:8].upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]), column
