"""Delimited text. Arrow reads a regular file; any other is read line by line, which can name what is wrong."""

import csv
import io
import re
from array import array
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from clevercsv import Detector
from pyarrow import csv as arrow_csv

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ColumnType, ReadOptions
from locallogit.tables import numerals
from locallogit.tables.bounded import BYTES_A_CELL, check_shape
from locallogit.tables.kept import EVERY_COLUMN
from locallogit.tables.layout import HEAD_ROWS, Layout, Row, empty_rows, find_layout, skipped_empty_rows
from locallogit.tables.sheet import Sheet, unreadable
from locallogit.tables.spellings import MISSING, quoted, tidy

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
MAX_LINE = 2**22
_SAMPLE_BYTES = 2**14
_BATCH_CELLS = 2**16
_BLOCKS_A_CORE = 4
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]|"")*+(?:"|$)')
_SINGLE_QUOTED_CELL = re.compile(r"(?<![^\s,;|])'(?:[^'\n]|'(?![\s,;|]|$)'?)*+'(?![^\s,;|])")
_LINE_BREAK = re.compile(rb"\r\n?|\n")


def read_delimited(
    data: bytes, options: ReadOptions, limits: Limits, types: Mapping[str, ColumnType], known: Collection[str]
) -> Sheet:
    if options.header is not False and b"\n" not in data and b"\r" not in data and data.strip():
        raise unreadable(
            "The file is one line, with no line breaks. `curl -d @file` strips them.",
            "Send it with `curl --data-binary @file` or `curl -F file=@file`. For one row of data, say header=false.",
        )
    data = _blank_lines(data, options.skip) if options.skip else data
    sample = data[options.skip : options.skip + _SAMPLE_BYTES].decode(errors="ignore")
    quote = '"' if any(name.startswith("'") for name in known) else _detect_quote(sample)
    text = _Text(data, _named_delimiter(options.delimiter) or _detect_delimiter(sample, quote), quote)
    layout = find_layout(text.head(limits), options.header, options.missing, known)
    body = _Body(text, layout, limits, keeps_empty_rows=bool(known))
    if len(data) * BYTES_A_CELL > limits.max_decompressed_bytes:  # refuse now, and not after most of the reading
        check_shape(max(data.count(b"\n"), data.count(b"\r")) - body.first_line + 1, body.width, limits)

    mark = options.decimal or ("," if text.delimiter == ";" else ".")
    decimals = [] if EVERY_COLUMN in types else body.decimal_columns(mark, types)  # kept cells stay as written
    columns = body.read_regular(decimals, mark, options.missing) if decimals else None
    proven = frozenset(mark if columns else "")
    columns = columns or body.read_regular([], mark, options.missing) or body.read_line_by_line()
    names = body.name_short_header(columns, options.decimal) if layout.header_is_short else layout.names
    return Sheet(names, columns, layout.warnings + body.warnings, body.place, proven, text.delimiter in ";\t|")


def _named_delimiter(name: str | None) -> str | None:
    delimiter = {**DELIMITERS, r"\t": "\t"}.get(name or "", name)
    if delimiter is not None and (len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0'):
        hint = f"Give one ASCII character, or one of {', '.join(DELIMITERS)}."
        raise Refusal("invalid_request", f"{quoted(delimiter)} cannot be a delimiter.", hint=hint)
    return delimiter


def _blank_lines(data: bytes, count: int) -> bytes:
    """The lines stay, empty, so that the others keep their numbers."""
    last = next(islice(_LINE_BREAK.finditer(data), count - 1, None), None)
    if last is None or not data[last.end() :].strip():
        raise unreadable(f"The file has nothing after the {count:,} line(s) that `skip` leaves out.")
    return b"\n" * count + data[last.end() :]


def _detect_quote(sample: str) -> str:
    """Single quotes, if they wrap whole cells, and are not left open as the apostrophes of 't Hart and '007 are."""
    if "'" not in sample:
        return '"'
    rest, wrapped = _SINGLE_QUOTED_CELL.subn("\0", sample[: sample.rfind("\n") + 1] or sample)
    is_doubled = any("'" not in cell for cell in _QUOTED_CELL.findall(rest))
    is_whole_cell = re.search(r"(?m)(?:^|[,;|\t]) *\0 *(?:[,;|\t\r]|$)|\0 +\0|^\0 | \0\r?$", rest)
    return "'" if wrapped and is_whole_cell and not is_doubled and not re.search(r"(?<![^\s,;|])'", rest) else '"'


def _detect_delimiter(text: str, quote: str) -> str:
    # What is inside quotes, and how wide a gap is, says nothing about the delimiter.
    text = (_QUOTED_CELL if quote == '"' else _SINGLE_QUOTED_CELL).sub('"x"', text)
    lines = [re.sub(" +", " ", line).strip(" ") for line in text.splitlines()]
    sample = "\n".join(islice(filter(None, lines), HEAD_ROWS))
    dialect = Detector().detect(sample, delimiters=list(DELIMITERS.values()), method="consistency")
    if dialect is None:
        raise unreadable("The file could be split into columns in several ways.", "Name one, as in delimiter=comma.")
    return dialect.delimiter or ","  # it finds none in a file of one column


@dataclass(frozen=True)
class _Text:
    data: bytes
    delimiter: str
    quote: str

    def head(self, limits: Limits) -> list[Row]:
        head: list[Row] = []
        after_gap = False
        for line, cells in self.records(0, 1):
            cells = [cell.strip() for cell in cells]
            if any(cells):
                check_shape(0, len(cells), limits)
                head.append(Row(line, cells, after_gap))
                if len(head) == HEAD_ROWS:
                    break
            after_gap = not any(cells)
        return head

    def records(self, offset: int, line: int) -> Iterator[tuple[int, list[str]]]:
        """Each record from the byte `offset` on, with the line that it starts in."""
        raw: list[str] = []

        def lines() -> Iterator[str]:
            stream = io.BytesIO(self.data)
            stream.seek(offset)
            reader = io.TextIOWrapper(stream, "utf-8")
            size = 0
            while text := reader.readline(MAX_LINE):
                size = len(text) + (size if raw else 0)
                if size >= MAX_LINE:
                    raise Refusal("limit_exceeded", f"Line {line} is over the limit of {MAX_LINE:,} characters.")
                raw.append(text.replace("\t", " ").strip() + "\n" if self.delimiter == " " else text)
                yield raw[-1]

        split = partial(csv.reader, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True)
        try:
            for cells in split(lines()):
                if len(raw) > 1 or (cells and cells[-1].endswith("\n")):
                    # A stray quote would swallow the lines after it, so here the quoting must be exact.
                    next(split(raw, strict=True))
                yield line, cells
                if line % 4096 < len(raw):
                    progress.checkpoint()
                line += len(raw)
                raw.clear()
        except csv.Error as error:
            raise unreadable(
                f"Line {line} opens a quote that is not closed, or has a cell of over {csv.field_size_limit():,} "
                f"characters: {quoted(raw[0].strip())}.",
                'Inside a quoted cell, write a quote twice: "5"" tall".',
            ) from error


class _Body:
    """The lines below the header."""

    def __init__(self, text: _Text, layout: Layout, limits: Limits, keeps_empty_rows: bool) -> None:
        self.text, self.layout, self.limits, self.keeps_empty_rows = text, layout, limits, keeps_empty_rows
        self.width = len(layout.names) + layout.header_is_short
        self.first_line = layout.first_line if self.width == 1 or keeps_empty_rows else layout.body[0].line
        breaks = islice(_LINE_BREAK.finditer(text.data), self.first_line - 1)
        self.offset = max((match.end() for match in breaks), default=0)
        self.rows = 0
        self.warnings: list[Notice] = []

    def decimal_columns(self, mark: str, types: Mapping[str, ColumnType]) -> list[int]:
        """Those that start as plain numbers and show their decimal mark, so that no later cell makes them codes."""
        names = [""] * self.layout.header_is_short + self.layout.names
        sample = [row.cells for row in self.layout.body if len(row.cells) == self.width]
        if self.text.delimiter == " " or len(self.layout.body) < HEAD_ROWS // 2 or len(set(names)) < len(names):
            return []
        plain = re.compile(rf"(?!0[0-9])[-+0-9eE{mark}]*")
        return [
            index
            for index, column in enumerate(zip(*sample, strict=True))
            if names[index]
            and types.get(tidy(names[index]), "number") == "number"
            and all(cell in MISSING or plain.fullmatch(cell) for cell in column)
            and any(numerals.marks_of(cell) == {mark} for cell in column if mark in cell)
        ]

    def read_regular(self, decimals: list[int], mark: str, missing: list[str]) -> list[pa.ChunkedArray] | None:
        """None unless every line is one whole record, and every cell of the `decimals` is a number or missing."""
        if self.width == 1:
            return None
        try:
            columns = self._split_aligned() if self.text.delimiter == " " else self._split(decimals, mark, missing)
        except pa.ArrowInvalid:
            return None
        if not columns or any(_has_odd_quoting(column, self.text.quote) for column in columns):
            return None
        if any(self._has_padded_code(index, columns[index]) for index in decimals):
            return None
        self.rows = len(columns[0])
        empty = empty_rows(columns)
        if self.keeps_empty_rows or not empty.any():
            return columns
        if decimals:  # in these, NA and an empty cell look alike
            return None
        self.rows -= int(empty.sum())
        self.warnings = skipped_empty_rows(int(empty.sum()))
        return [column.filter(~empty) for column in columns]

    def _has_padded_code(self, index: int, numbers: pa.ChunkedArray) -> bool:
        """Codes such as 250.10 have one width, so further down the least of them may have been written as 008.45."""
        cells = (row.cells[index] for row in self.layout.body if len(row.cells) == self.width)
        whole_parts = (cell.partition(".")[0] for cell in cells if cell not in MISSING)
        width = len(first := next(whole_parts))
        if width < 3 or not first.isdigit() or any(len(part) != width for part in whole_parts):
            return False
        least = pc.min(numbers).as_py()
        if not 0 <= least < min(10 ** (width - 1), int(first) / 2):  # the tail of a measurement stays nearer
            return False
        padded = f"{int(least):0{width}d}"
        return bool(re.search(rf"{padded}(?<![-0-9.]{padded})(?![0-9])".encode(), self.text.data))

    def _split(self, decimals: list[int], mark: str, missing: list[str]) -> list[pa.ChunkedArray]:
        types = {str(n): pa.string() for n in range(self.width)} | {str(n): pa.float64() for n in decimals}
        return self._read(self.text.delimiter, types, null_values=[*MISSING, *missing], decimal_point=mark)

    def _split_aligned(self) -> list[pa.ChunkedArray] | None:
        """Arrow knows no delimiter of varying width, so it reads whole lines, and these are split at their gaps."""
        if self.text.data.find(self.text.quote.encode(), self.offset) >= 0:
            return None
        (lines,) = self._read("\x1f", {"line": pa.string()})
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        if pc.unique(pc.list_value_length(rows)).to_pylist() != [self.width]:
            return None
        return [pc.list_element(rows, index) for index in range(self.width)]

    def _read(self, delimiter: str, types: dict[str, pa.DataType], **conversion: object) -> list[pa.ChunkedArray]:
        """A few blocks at a time: Arrow would split all of the text into cells before it converted and freed any."""
        data, start, block = self.text.data, self.offset, max(2**20, 2**12 * self.width)
        # Looking out for quotes slows the parser by an eighth.
        quote = self.text.quote if data.find(self.text.quote.encode(), start) >= 0 else False
        options = (
            arrow_csv.ReadOptions(column_names=list(types), block_size=block),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char=quote),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False, **conversion),
        )
        tables: list[pa.Table] = []
        while not tables or start < len(data):
            stop = data.find(b"\n", start + _BLOCKS_A_CORE * pa.cpu_count() * block) + 1 or len(data)
            tables.append(arrow_csv.read_csv(pa.py_buffer(data)[start:stop], *options))
            progress.checkpoint()
            check_shape(sum(map(len, tables)), self.width, self.limits)
            start = stop
        return list(pa.concat_tables(tables).columns)

    def read_line_by_line(self) -> list[pa.ChunkedArray]:
        chunks: list[list[pa.Array]] = [[] for _ in range(self.width)]
        self._lines = lines = array("q")
        records = self._rows()
        while batch := list(islice(records, max(_BATCH_CELLS // self.width, 256))):
            lines.extend(line for line, _ in batch)
            check_shape(len(lines), self.width, self.limits)
            for column, cells in zip(chunks, zip(*(cells for _, cells in batch), strict=True), strict=True):
                column.append(pa.array(cells, pa.string()))
        return [pa.chunked_array(column, pa.string()) for column in chunks]

    def name_short_header(self, columns: list[pa.ChunkedArray], decimal: str | None) -> list[str]:
        """Either each row ends with a delimiter, or it starts with its name, as R writes it."""
        if empty_rows(columns[-1:]).all():
            return [*self.layout.names, ""]
        first = self.layout.body[0]
        # Under one unquoted name, `1,5` and `Ann Lee` are more likely one cell than two.
        doubtful = self.width == 2 and self.text.delimiter in ", " and b'"' not in self.text.data[: self.offset]
        if doubtful or pc.count_distinct(columns[0]).as_py() < len(columns[0]):
            raise self._ragged(first.line, first.cells, self.width - 1)
        if self.text.delimiter == "," and decimal != "." and (number := self._split_number()):
            raise unreadable(
                f"Line {first.line} has one cell more than the header, and {quoted(number)} could be one number with "
                "a decimal comma or a thousands separator that is not quoted.",
                "Quote such numbers, or save the file with semicolons. If each row starts with its name, say decimal=.",
            )
        return ["", *self.layout.names]

    def _split_number(self) -> str | None:
        """Two neighboring cells that make one number in every row, unless R's quotes show the rows to be numbered."""
        if re.match(rb'\s*"[0-9]+",', self.text.data[self.offset : self.offset + 100]):
            return None
        rows = [row.cells for row in self.layout.body if len(row.cells) == self.width]
        has_points = any("." in cell and numerals.marks_of(cell) == {"."} for cells in rows for cell in cells)
        for index in range(self.width - 1):
            joined = [",".join(cells[index : index + 2]) for cells in rows]
            if all(numerals.marks_of(cell) - ({","} if has_points else set()) and cell[-1] != "," for cell in joined):
                return joined[0]
        return None

    def place(self, row: int) -> str:
        return f"row {row + 1} (line {self._lines[row]})"

    @cached_property
    def _lines(self) -> "array[int] | range":
        data = self.text.data
        if data.count(b"\n", self.offset, len(data) - 1) + 1 == self.rows and b"\n" in data[: self.offset + MAX_LINE]:
            return range(self.first_line, self.first_line + self.rows)
        records = self.text.records(self.offset, self.first_line)
        return array("q", (line for line, cells in records if self._is_row(cells)))

    def _is_row(self, cells: list[str]) -> bool:
        return any(map(str.strip, cells)) or (len(cells) == self.width and (self.width == 1 or self.keeps_empty_rows))

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        skipped, gap_start, spanning = 0, None, None
        for line, cells in self.text.records(self.offset, self.first_line):
            if not self._is_row(cells):
                gap_start = gap_start or line
                skipped += len(cells) > 1
                continue
            if len(cells) != self.width:
                raise self._ragged(line, cells, self.width)
            if self.width == 1:  # where an empty line between values is a missing value
                yield from ((empty, [""]) for empty in range(gap_start or line, line))
            gap_start = None
            if not spanning and "\n" in "".join(cells):
                spanning = line
            yield line, cells
        self.warnings = skipped_empty_rows(skipped)
        if spanning:
            detail = f"A quoted cell in line {spanning} runs over several lines, which were read as one row."
            self.warnings.append(Notice(code="multiline_cell", detail=detail))

    def _ragged(self, line: int, cells: list[str], width: int) -> Refusal:
        name = next((name for name, known in DELIMITERS.items() if known == self.text.delimiter), self.text.delimiter)
        return unreadable(
            f"Line {line} has {len(cells)} cell(s) where the table has {width}: "
            f"{quoted(self.text.delimiter.join(cells))}.",
            f"Correct or remove the line, and quote cells that hold a {name}. If the file is not split at each {name}, "
            "set `delimiter`; for a file of one column, say delimiter=tab.",
        )


def _has_odd_quoting(column: pa.ChunkedArray, quote: str) -> bool:
    """A line break in a cell, or a quote after a space, which Arrow takes as part of the text."""
    if not pa.types.is_string(column.type):
        return False
    for chunk in column.chunks:
        text = chunk.buffers()[2].to_pybytes()
        if b"\n" in text or b"\r" in text:
            return True
        if quote.encode() in text and pc.any(pc.match_substring_regex(chunk, f"^ +{quote}")).as_py():
            return True
    return False
