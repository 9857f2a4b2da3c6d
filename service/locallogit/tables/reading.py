"""An uploaded file, of any format, to a `Table`."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import islice
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ColumnType, FileFormat, ReadOptions
from locallogit.tables.bounded import gunzip
from locallogit.tables.columns import ColumnReader
from locallogit.tables.decoding import to_utf8
from locallogit.tables.extra_rows import drop_headings
from locallogit.tables.kept import kept_among, with_whole_numbers
from locallogit.tables.layout import empty_rows
from locallogit.tables.memory import reading_a_file, reserve
from locallogit.tables.notation import Notation
from locallogit.tables.sheet import Sheet, unreadable
from locallogit.tables.spellings import quoted, tidy
from locallogit.tables.table import Table
from locallogit.tables.totals import drop_totals
from locallogit.threads import map_in_threads

_FORMAT_OF_SUFFIX: dict[str, FileFormat] = {
    "csv": "csv",
    "tsv": "csv",
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "parquet": "parquet",
    "pq": "parquet",
    "xlsx": "xlsx",
    "xlsm": "xlsx",
}
_FORMAT_OF_MEDIA_TYPE: dict[str, FileFormat] = {
    "csv": "csv",
    "jsonl": "jsonl",
    "json-lines": "jsonl",
    "ndjson": "jsonl",
    "json": "json",
    "parquet": "parquet",
    "spreadsheetml": "xlsx",
}
_SIGNATURES: dict[FileFormat, bytes] = {
    "parquet": rb"PAR1[\x15\x19]",
    "xlsx": rb"PK\x03\x04",
    "jsonl": rb'\{\s*"[^\n]*\}\s*\n\s*\{',
    "json": rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*\{\s*"|\{\s*"[^"]*"\s*:)',
}
_THREADED_ROWS = 50_000
_RELEASED_CELLS = 1_000_000  # after fewer, the memory handed back is not worth faulting in again


@reading_a_file()
def read_table(
    data: bytes,
    options: ReadOptions,
    limits: Limits,
    *,
    filename: str | None = None,
    content_type: str | None = None,
    expected: Mapping[str, ColumnType] | None = None,
    trained: Mapping[str, Notation] | None = None,
    keep: Collection[str] = (),
) -> Table:
    """`expected` are a model's inputs. They settle the header and the types of a file too short to show them.

    `trained` is how the model's training file wrote them. Such a file gets an answer for each row, by position, so
    none of its rows is left out for being empty or a total. The columns in `keep` are also given as the file has them.
    """
    if len(data) > limits.max_upload_bytes:
        raise Refusal("too_large", f"The file is over the limit of {limits.max_upload_bytes:,} bytes.")
    reserve("file", len(data))
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, limits.max_decompressed_bytes)
    if not data or data.isspace():
        raise unreadable("The file is empty.")
    declared = _declared_types(options.types)
    types = {**(expected or {}), **declared}
    file_format = options.format or _format_of(data, filename or "", content_type or "")
    sheet = _read_sheet(data, file_format, options, limits, types, list(expected or ()), keep)
    del data  # which may be a decompressed copy
    if sheet.rows:
        drop_headings(sheet, options.missing)
        _drop_unnamed_columns(sheet)
    if not sheet.rows:
        raise unreadable("The file has no rows of data.")
    _settle_names(sheet)
    if not expected:
        drop_totals(sheet)
    for name in declared:
        if name not in sheet.names:
            raise _unknown_column("types", name, sheet.names)
    notations, types = _notations(sheet, options, trained or {}), {**sheet.types, **types}
    readers = [
        ColumnReader(name, types.get(name), notations[name], options, sheet.place, trusts_values=name in declared)
        for name in sheet.names
    ]
    cells = dict(zip(sheet.names, sheet.columns, strict=True))
    keep = kept_among(cells, keep)
    as_sent = {name: sheet.originals.get(name, with_whole_numbers(cells[name])) for name in keep if name in cells}
    del cells
    return replace(_type_columns(sheet, readers), as_sent=as_sent or None)


def _notations(sheet: Sheet, options: ReadOptions, trained: Mapping[str, Notation]) -> dict[str, Notation]:
    """What is known of each column before its cells are read. The options come before the training file."""
    codes = _codes_by_column(options.missing_in, sheet.names)
    notations = {}
    for name in sheet.names:
        own, earlier = sheet.notations.get(name, Notation()), trained.get(name, Notation())
        notations[name] = replace(
            own,
            missing=tuple(code.strip() for code in (*options.missing, *codes[name], *earlier.missing)),
            not_missing=(*own.not_missing, *filter(None, map(str.strip, options.not_missing)), *earlier.not_missing),
            decimal=options.decimal or earlier.decimal,
            date_format=options.date_format or earlier.date_format,
            day_first=earlier.day_first,
            case=options.case or earlier.case,
        )
    return notations


def _codes_by_column(entries: list[str], names: list[str]) -> dict[str, list[str]]:
    """Both a name and a code may hold a colon, so the split is where the longest name ends."""
    codes: dict[str, list[str]] = {name: [] for name in names}
    for entry in entries:
        colons = [colon.start() for colon in islice(re.finditer(":", entry), 10)]
        if not colons:
            hint = "Write missing_in=name:code once for each code, as in missing_in=age:999."
            raise Refusal("invalid_request", f"{quoted(entry)} is not a column and a code.", hint=hint)
        end = max((colon for colon in colons if tidy(entry[:colon]) in codes), default=None)
        if end is None:
            raise _unknown_column("missing_in", entry[: colons[0]], names)
        codes[tidy(entry[:end])].append(entry[end + 1 :])
    return codes


def _unknown_column(option: str, name: str, names: list[str]) -> Refusal:
    hint = f"The columns are {', '.join(map(quoted, names[:50]))}."
    return Refusal("unknown_column", f"`{option}` names {quoted(name)}, which is no column.", hint=hint, column=name)


def _declared_types(entries: list[str]) -> dict[str, ColumnType]:
    kinds: dict[str, ColumnType] = {kind: kind for kind in get_args(ColumnType)}
    types = {}
    for entry in entries:
        name, colon, kind = entry.rpartition(":")
        if not colon or kind.strip() not in kinds:
            hint = f"Write types=name:type once for each column. The types are {', '.join(kinds)}."
            raise Refusal("invalid_request", f"{quoted(entry)} is not a column and its type.", hint=hint)
        types[tidy(name)] = kinds[kind.strip()]
    return types


def _format_of(data: bytes, filename: str, content_type: str) -> FileFormat:
    suffix = filename.lower().removesuffix(".gz").rpartition(".")[2]
    media_type = content_type.lower().partition(";")[0]
    candidates = [
        _FORMAT_OF_SUFFIX.get(suffix),
        *(name for word, name in _FORMAT_OF_MEDIA_TYPE.items() if word in media_type),
        *(name for name, signature in _SIGNATURES.items() if re.match(signature, data[: 2**16])),
    ]
    return next(filter(None, candidates), "csv")


def _read_sheet(
    data: bytes,
    file_format: FileFormat,
    options: ReadOptions,
    limits: Limits,
    types: Mapping[str, ColumnType],
    known: Collection[str],
    keep: Collection[str],
) -> Sheet:
    """Each format's library is imported when it is first needed, to keep the start quick."""
    if options.skip and file_format not in ("csv", "xlsx"):
        detail = f"`skip` leaves out lines of delimited text or of a worksheet, and this file is {file_format}."
        raise Refusal("invalid_request", detail, hint="Remove the rows from the file, and leave `skip` out.")
    if file_format == "parquet":
        from locallogit.tables.parquet import read_parquet

        return read_parquet(data, limits, keep)
    if file_format == "xlsx":
        from locallogit.tables.xlsx import read_xlsx

        return read_xlsx(data, options, limits, known)
    data, warnings = to_utf8(data, options.encoding)
    if file_format == "csv":
        from locallogit.tables.delimited import read_delimited

        sheet = read_delimited(data, options, limits, {**types, **dict.fromkeys(keep, "category")}, known)
    else:
        from locallogit.tables.json_text import read_json, read_json_lines

        sheet = read_json(data, limits) if file_format == "json" else read_json_lines(data, limits)
    sheet.warnings[:0] = warnings
    return sheet


def _drop_unnamed_columns(sheet: Sheet) -> None:
    """Padding goes, and so do row names, which `y ~ .` must not take for a predictor."""
    for index in reversed(range(len(sheet.names))):
        if not sheet.names[index].strip() and empty_rows(sheet.columns[index : index + 1]).all():
            del sheet.names[index], sheet.columns[index]
    if len(sheet.names) > 1 and not sheet.names[0].strip() and _are_row_names(sheet.columns[0]):
        del sheet.names[0], sheet.columns[0]
        detail = "The first column has no name and seems to hold row names, so it was left out. To keep it, name it."
        sheet.warnings.append(Notice(code="row_names_skipped", detail=detail))


def _are_row_names(column: pa.ChunkedArray) -> bool:
    if pa.types.is_dictionary(column.type):
        column = column.combine_chunks().indices
    text = column.cast(pa.large_string())
    is_measurement = pc.all(pc.match_substring_regex(text, r"^-?[0-9]*[.,][0-9]+$")[:20]).as_py()
    return not is_measurement and (pc.count_distinct(text).as_py() == len(text) or _counts_rows(text))


def _counts_rows(text: pa.ChunkedArray) -> bool:
    """Row numbers repeat where tables were joined, since each starts its own count."""
    if not pc.all(pc.ascii_is_decimal(text), skip_nulls=False).as_py():
        return False
    return bool(np.mean(np.diff(text.cast(pa.float64()).to_numpy()) == 1) >= 0.95)


def _settle_names(sheet: Sheet) -> None:
    """Every copy of a repeated name is renamed, so that a formula cannot pick the wrong one unawares."""
    written = [" ".join(tidy(name.encode(errors="replace").decode()).splitlines()) for name in sheet.names]
    counts, copies = Counter(written), Counter[str]()
    taken, changes = set(written), []
    for index, name in enumerate(written):
        if not name or counts[name] > 1:
            copies[name] += 1
            new = f"{name}_{copies[name]}" if name else f"V{index + 1}"
            while new in taken:
                new += "_"
            taken.add(new)
            changes.append(f"column {index + 1} is {quoted(new)}")
            name = new
        if (old := sheet.names[index]) != name:
            sheet.names[index] = name
            if old in sheet.types:
                sheet.types[name] = sheet.types[old]
            if old in sheet.notations:
                sheet.notations[name] = sheet.notations[old]
    if changes:
        detail = f"Some names were blank or repeated, so {', '.join(changes[:20])}{', …' if changes[20:] else '.'}"
        sheet.warnings.append(Notice(code="columns_renamed", detail=detail))


def _type_columns(sheet: Sheet, readers: list[ColumnReader]) -> Table:
    rows = sheet.rows
    pending = dict(enumerate(sheet.columns))
    sheet.columns.clear()  # so that each column's cells are freed once they are typed

    def read(index: int) -> None:
        readers[index].read(pending.pop(index))

    map_in_threads(read, range(len(readers)), parallel=rows >= _THREADED_ROWS)
    if rows * len(readers) >= _RELEASED_CELLS:
        pa.default_memory_pool().release_unused()
    marks = set(sheet.decimal_marks).union(*(reader.decimal_marks for reader in readers))
    columns = {reader.name: reader.finish(marks, sheet.dot_may_group) for reader in readers}
    return Table(columns, rows, (*sheet.warnings, *(warning for reader in readers for warning in reader.warnings)))
