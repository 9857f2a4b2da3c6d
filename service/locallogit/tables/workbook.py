"""The parts of an xlsx archive that its worksheets share: their names, their texts and their number formats."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from locallogit import progress

Meaning = Literal["number", "percent", "date", "duration"]

TRUE = ("1", "true")
_BUILT_IN_FORMATS: dict[int, Meaning] = {
    **dict.fromkeys([*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)], "date"),
    9: "percent",
    10: "percent",
    46: "duration",
}
_READ_WITH_THEIR_PARENT = {"c", "v", "f", "is", "r", "t", "xf", "numFmt"}
_PIECE = 2**11  # so few elements live at once that the garbage collector does not run
_ESCAPED = re.compile("_x([0-9A-Fa-f]{4})_")


@dataclass(frozen=True)
class SheetEntry:
    path: str
    is_visible: bool


class Workbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {entry.filename.replace("\\", "/").lower(): entry for entry in archive.infolist()}
        book = next((path for kind, path in self._links("").values() if kind == "officeDocument"), "xl/workbook.xml")
        links = self._links(book)
        self.sheets: dict[str, SheetEntry] = {}
        self.day_zero = datetime(1899, 12, 30)
        self.awaits_calculation = False
        for tag, element in self.elements(book):
            if tag == "sheet":
                kind, path = links[next((link for key, link in element.items() if key.endswith("}id")), "")]
                if kind == "worksheet":
                    self.sheets[element.attrib["name"]] = SheetEntry(path, element.get("state", "visible") == "visible")
            elif tag == "workbookPr" and element.get("date1904") in TRUE:
                self.day_zero = datetime(1904, 1, 1)
            elif tag == "calcPr":
                self.awaits_calculation = asks_for_calculation(element)
        usual = {kind: posixpath.join(posixpath.dirname(book), f"{kind}.xml") for kind in ("sharedStrings", "styles")}
        paths = usual | dict(links.values())
        self.texts = [rich_text(element) for tag, element in self.elements(paths["sharedStrings"]) if tag == "si"]
        self.meanings = self._meanings(paths["styles"])

    def elements(self, path: str) -> Iterator[tuple[str, Element]]:
        """Each element of a part as it ends, under its bare tag. It is emptied afterwards, so no tree builds up."""
        if path.lower() not in self._entries:
            return
        parser: Any = XMLPullParser()
        for piece in self._pieces(path):
            parser.feed(piece)
            for _, element in parser.read_events():
                if (tag := _bare(element.tag)) not in _READ_WITH_THEIR_PARENT:
                    yield tag, element
                    element.clear()
        parser.close()

    def _pieces(self, path: str) -> Iterator[bytes]:
        with self._archive.open(self._entries[path.lower()]) as stream:
            while block := stream.read(2**18):
                progress.checkpoint()
                if b"<!ENTITY" in block.replace(b"\0", b""):  # which could multiply the text
                    raise ParseError("A workbook declares no entities")
                yield from (block[start : start + _PIECE] for start in range(0, len(block), _PIECE))

    def _links(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and the path of each part that this one refers to, by its id."""
        folder, name = posixpath.split(path)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"].replace("\\", "/"))).lstrip("/"),
            )
            for tag, link in self.elements(posixpath.join(folder, "_rels", f"{name}.rels"))
            if tag == "Relationship"
        }

    def _meanings(self, path: str) -> dict[str, Meaning]:
        """What a number stands for in each style, by the style's place in the list."""
        formats, used = dict(_BUILT_IN_FORMATS), []
        for tag, element in self.elements(path):
            if tag == "numFmts":
                formats |= {int(own.attrib["numFmtId"]): _meaning(own.get("formatCode", "")) for own in element}
            elif tag == "cellXfs":
                used = [int(style.get("numFmtId", 0)) for style in element]
        return {str(style): formats.get(id, "number") for style, id in enumerate(used)}


@lru_cache
def _bare(tag: str) -> str:
    return tag.rpartition("}")[2]


def _meaning(number_format: str) -> Meaning:
    """Text in quotes or after a backslash is only decoration, and so are a colour and a locale in brackets."""
    code = re.sub(r'"[^"]*"|[\\_*].', "", number_format).lower().partition(";")[0]
    if re.search(r"\[(h+|m+|s+)\]", code):
        return "duration"
    code = re.sub(r"\[[^][]*\]|general|standard", "", code)
    return "date" if re.search("[dmyhs]", code) else "percent" if "%" in code else "number"


def asks_for_calculation(settings: Element) -> bool:
    return settings.get("fullCalcOnLoad") in TRUE or settings.get("calcOnSave", "1") not in TRUE


def rich_text(element: Element) -> str:
    """The runs of a text, joined. Its phonetic guide has been emptied."""
    runs = element.iter(element.tag[:-2] + "t")
    return unescaped("".join([run.text or "" for run in runs]))


def unescaped(text: str) -> str:
    """A carriage return, for one, is stored as _x000D_. The codes are of UTF-16, where a character may take two."""
    if "_x" not in text:
        return text
    units = _ESCAPED.sub(lambda code: chr(int(code[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
