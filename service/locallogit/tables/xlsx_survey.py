"""A pass over a workbook's XML, for its size and for what calamine does not tell."""

import io
import re
import zipfile
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO
from xml.parsers import expat

from locallogit import progress
from locallogit.limits import Limits
from locallogit.tables.bounded import check_shape, check_size

_BYTES_A_GRID_CELL = 64  # calamine's own cell, and ours
_WIDEST_ARRAY_FORMULA = 100
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_TRUE = ("1", "true")
_NOTED_TAGS = ("sheet", "Relationship", "numFmt", "calcPr", "sheetCalcPr")


@dataclass(frozen=True)
class SheetSurvey:
    """Rows and columns count from one."""

    hidden_rows: set[int]
    percent_columns: set[int]
    placeholders: list[tuple[int, int]]  # the cells where a 0 stands in for a formula's result
    uncalculated: int  # those, and the formulas with no result at all


def survey_workbook(data: bytes, limits: Limits) -> dict[str, SheetSurvey]:
    """Each sheet by its name. Refuses a workbook that would outgrow the limits.

    calamine fills the whole rectangle around a sheet's cells, and copies a shared text into each cell that uses it.
    """
    parts: dict[str, _Part] = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        check_size(sum(entry.file_size for entry in entries), limits)
        text_lengths = array("q")
        for entry in sorted(entries, key=lambda entry: "sharedstrings" not in entry.filename.lower()):
            if entry.filename.lower().endswith((".xml", ".rels")) or "sheets/" in entry.filename.lower():
                with archive.open(entry) as stream:
                    parts[_file_name(entry.filename)] = part = _Part(text_lengths, limits)
                    part.run(stream)
    book, empty = parts["workbook.xml"], _Part(text_lengths, limits)
    targets = {link["Id"]: _file_name(link["Target"]) for link in parts["workbook.xml.rels"].noted["Relationship"]}
    percent_styles = parts.get("styles.xml", empty).percent_styles()
    surveys = {}
    for sheet in book.noted["sheet"]:
        link = next((value for key, value in sheet.items() if key.endswith(":id")), "")
        part = parts.get(targets.get(link, ""), empty)
        surveys[sheet["name"]] = part.as_sheet(percent_styles, book.awaits_calculation() or part.awaits_calculation())
    return surveys


def _file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name.lower()


class _Part:
    """Follows one XML part of a workbook, and refuses it as soon as it is too large."""

    def __init__(self, text_lengths: "array[int]", limits: Limits) -> None:
        self.text_lengths, self.limits = text_lengths, limits
        self.row = self.column = self.text_bytes = self.without_result = 0
        self.rows = self.columns = (2**63, 0)  # the first and last that hold a value
        self.inside, self.awaits_result = "", False
        self.cell: dict[str, str] = {}
        self.noted: dict[str, list[dict[str, str]]] = defaultdict(list)
        self.format_ids: list[str] = []  # of each style
        self.styles: dict[int, Counter[str]] = defaultdict(Counter)  # of the numbers in each column
        self.hidden_rows: set[int] = set()
        self.zero_results: dict[int, list[int]] = defaultdict(list)  # the rows, by column
        self.calculated_columns: set[int] = set()
        self.array_ends: dict[int, int] = {}  # the last row that an array formula fills in a column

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
            cells = height * width + 8 * sum(map(len, self.noted.values()))
            check_size(cells * _BYTES_A_GRID_CELL + self.text_bytes, self.limits)

    def awaits_calculation(self) -> bool:
        settings = [*self.noted["calcPr"], *self.noted["sheetCalcPr"]]
        return any(
            given.get("fullCalcOnLoad") in _TRUE or given.get("calcOnSave", "1") not in _TRUE for given in settings
        )

    def percent_styles(self) -> set[str]:
        """Those that show 0.3 as 30%. A percent sign in quotes or after a backslash is only decoration."""
        codes = _BUILT_IN_FORMATS | {given["numFmtId"]: given.get("formatCode", "") for given in self.noted["numFmt"]}
        percents = {id for id, code in codes.items() if "%" in re.sub(r'"[^"]*"|[\\_*].', "", code)}
        return {str(style) for style, id in enumerate(self.format_ids) if id in percents}

    def as_sheet(self, percent_styles: set[str], awaits_calculation: bool) -> SheetSurvey:
        """A program that cannot calculate stores 0 for every formula. Beside other results, a 0 is a real one."""
        stale = self.zero_results.keys() - self.calculated_columns if awaits_calculation else set()
        placeholders = [(row, column) for column in stale for row in self.zero_results[column]]
        percents = {column for column, styles in self.styles.items() if styles.most_common(1)[0][0] in percent_styles}
        return SheetSurvey(self.hidden_rows, percents, placeholders, self.without_result + len(placeholders))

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
            self.without_result, self.awaits_result = self.without_result + 1, True
            if attributes.get("t") == "array" and "ref" in attributes:
                row, column = _position(attributes["ref"].rpartition(":")[2])
                self.array_ends |= dict.fromkeys(range(self.column, column + 1)[:_WIDEST_ARRAY_FORMULA], row)
        elif tag == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
            if attributes.get("hidden") in _TRUE or attributes.get("ht") == "0":
                self.hidden_rows.add(self.row)
        elif tag == "si":
            self.text_lengths.append(0)
        elif tag == "sst":
            check_size(int(attributes.get("uniqueCount", 0)) * _BYTES_A_GRID_CELL, self.limits)
        elif tag == "cellXfs":  # the styles before these are templates, which no cell refers to
            self.format_ids.clear()
        elif tag == "xf":
            self.format_ids.append(attributes.get("numFmtId", ""))
        elif tag in _NOTED_TAGS and not (tag == "numFmt" and self.format_ids):  # later ones are conditional formats
            self.noted[tag].append(attributes)
        self.inside = tag

    def _text(self, text: str) -> None:
        if self.inside == "v" and not text.isspace():
            kind = self.cell.get("t", "n")
            if self.awaits_result or (self.array_ends and self.row <= self.array_ends.get(self.column, 0)):
                self._note_result(is_zero=kind == "n" and text.strip() in ("0", "0.0"))
            if kind == "s":
                self.text_bytes += 3 * self.text_lengths[int(text)]  # in calamine, in Python and in Arrow
            elif kind == "n":
                self.styles[self.column][self.cell.get("s", "0")] += 1
        elif self.inside == "t" and self.text_lengths and not self.cell:
            self.text_lengths[-1] += len(text)

    def _note_result(self, *, is_zero: bool) -> None:
        self.without_result, self.awaits_result = self.without_result - self.awaits_result, False
        if is_zero:
            self.zero_results[self.column].append(self.row)
        else:
            self.calculated_columns.add(self.column)

    def _refuse_entity(self, *_: object) -> None:
        raise expat.ExpatError("A workbook declares no entities")


def _position(reference: str) -> tuple[int, int]:
    """`B7` is row 7, column 2."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]), _column_number(letters[:8])


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    column = 0
    for letter in letters.upper():
        column = 26 * column + ord(letter) - ord("A") + 1
    return column
