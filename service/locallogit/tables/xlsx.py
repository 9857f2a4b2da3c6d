"""Excel workbooks."""

import io
import zipfile
import zlib
from collections.abc import Collection
from datetime import timedelta
from itertools import islice
from xml.parsers import expat

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ReadOptions
from locallogit.tables.layout import HEAD_ROWS, Row, empty_rows, find_layout, skipped_empty_rows
from locallogit.tables.notation import Notation
from locallogit.tables.sheet import Sheet, column_of, join_chunks, text_of, unreadable
from locallogit.tables.spellings import quoted
from locallogit.tables.xlsx_survey import survey_workbook

_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, OSError)
_ODD_ARCHIVE = (RuntimeError, ValueError, LookupError, OverflowError)  # encrypted, or with parts that make no sense


def read_xlsx(data: bytes, options: ReadOptions, limits: Limits, known: Collection[str]) -> Sheet:
    try:
        surveys = survey_workbook(data, limits)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        name, warnings = _choose(workbook, options.sheet)
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        survey = surveys[name]
        grid = _cells(worksheet, survey.placeholders)
    except (*_DAMAGED, *_ODD_ARCHIVE) as error:
        raise unreadable(
            "The file is not an xlsx workbook, or is damaged or locked with a password.",
            "Save it as xlsx or CSV, and send it with `curl -F file=@file`; `-d` changes the bytes.",
        ) from error
    if survey.uncalculated:
        detail = f"{survey.uncalculated:,} formula(s) have no calculated result, and read as missing."
        warnings.append(Notice(code="formulas_not_calculated", detail=f"{detail} Open and save the workbook in Excel."))
    top, left = (index + 1 for index in worksheet.start or (0, 0))
    texts = ((line, [text_of(cell).strip() for cell in cells]) for line, cells in enumerate(grid, top))
    filled = list(islice(((line, cells) for line, cells in texts if line > options.skip and any(cells)), HEAD_ROWS))
    head = [Row(line, cells, i > 0 and line > filled[i - 1][0] + 1) for i, (line, cells) in enumerate(filled)]
    layout = find_layout(head, options.header, options.missing, known)

    first = layout.first_line if known else layout.body[0].line
    columns = [join_chunks([column_of(cells)]) for cells in zip(*grid[first - top :], strict=True)]
    kept = ~empty_rows(columns) | (len(columns) == 1 or bool(known))
    lines = kept.nonzero()[0] + first
    if hidden := sorted(survey.hidden_rows.intersection(lines.tolist())):
        detail = (
            f"{len(hidden):,} row(s) are hidden or filtered out in the sheet, from line {hidden[0]} on, and were read."
        )
        warnings.append(Notice(code="hidden_rows", detail=f"{detail} To leave them out, delete them."))
    percents = [name for column, name in enumerate(layout.names, left) if column in survey.percent_columns]
    return Sheet(
        layout.names,
        [column.filter(kept) for column in columns],
        warnings + layout.warnings + skipped_empty_rows(len(kept) - len(lines)),
        lambda row: f"row {row + 1} (line {lines[row]} of the sheet)",
        notations=dict.fromkeys(percents, Notation(percent="fraction")),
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


def _cells(worksheet: CalamineSheet, placeholders: list[tuple[int, int]]) -> list[list[object]]:
    grid: list[list[object]] = []
    for row in worksheet.to_python(preserve_errors=True, empty_as_none=True):
        progress.checkpoint()
        grid.append([cell if type(cell) is float else _plain(cell) for cell in row])
    top, left = worksheet.start or (0, 0)
    for line, column in placeholders:
        grid[line - 1 - top][column - 1 - left] = None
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
