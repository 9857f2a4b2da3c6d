"""JSON and JSON Lines."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import pyarrow as pa

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.tables.bounded import check_nesting, check_shape
from locallogit.tables.memory import reserve
from locallogit.tables.sheet import Sheet, batches_of, chunk_of, column_of, join_chunks, unreadable
from locallogit.tables.spellings import quoted

_SHAPES = 'Send records, [{"age": 45}, …], or columns, {"age": [45, …]}.'
_BATCH_BYTES = 2**20
_GROWTH = 24  # of text that is parsed, at worst


def read_json(data: bytes, limits: Limits) -> Sheet:
    _check_length(data, "The JSON file", limits)
    check_nesting(data, limits)
    document = _parse(data, 1)
    if isinstance(document, list):
        return _from_records(batches_of(document), limits)
    if not isinstance(document, dict) or not document:
        raise unreadable("The JSON holds no table.", _SHAPES)
    # pandas' orient="split"
    if document.keys() - {"index"} == {"columns", "data"} and _all_are(document.values(), list):
        names, rows = document["columns"], document["data"]
        if rows and _all_are(rows, list):
            return _from_rows(names, rows, limits)
    tables = [key for key, value in document.items() if isinstance(value, list) and value and _all_are(value, dict)]
    if len(tables) == 1 and (len(document) == 1 or not _all_are(document.values(), list)):
        sheet = _from_records(batches_of(document[tables[0]]), limits)
        if len(document) > 1:
            sheet.warnings.append(Notice(code="keys_skipped", detail=f"Read the records in {quoted(tables[0])} only."))
        return sheet
    return _from_columns(document, limits)


def read_json_lines(data: bytes, limits: Limits) -> Sheet:
    if re.match(rb"\s*\[", data):
        return read_json(data, limits)
    check_nesting(data, limits)

    def batches() -> Iterator[list[object]]:
        stream, start = io.BytesIO(data if b"\n" in data else data.replace(b"\r", b"\n")), 1
        while lines := stream.readlines(_BATCH_BYTES):
            _check_length(max(lines, key=len), "A line", limits)
            yield [_parse(line, number) for number, line in enumerate(lines, start) if not line.isspace()]
            start += len(lines)

    return _from_records(batches(), limits)


def _check_length(text: bytes, what: str, limits: Limits) -> None:
    """Parsed JSON takes many times the room of its text."""
    if len(text) > limits.max_json_bytes:
        detail = f"{what} is over the limit of {limits.max_json_bytes:,} bytes."
        raise Refusal("too_large", detail, hint="Send a large table as CSV, Parquet or JSON Lines.")
    reserve("parsed", _GROWTH * len(text))


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise unreadable(f"A JSON object has the key {quoted(key)} more than once.", "Give each column its own name.")
    return members


# Unlike orjson, this keeps long integers exact, sees repeated keys, and takes the NaN that Python writes.
_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode


def _parse(text: bytes, first_line: int) -> object:
    try:
        return _decode(text.decode().rstrip())
    except json.JSONDecodeError as error:
        hint = (
            "For one record a line, say format=jsonl, and send it with `curl --data-binary`: `-d` strips line breaks."
        )
        raise unreadable(
            f"Line {first_line + error.lineno - 1} is not valid JSON, at column {error.colno}: {error.msg}.",
            hint if error.msg == "Extra data" else None,
        ) from error
    except (ValueError, RecursionError) as error:
        raise unreadable(f"The JSON from line {first_line} has a number too long, or nesting too deep.") from error


def _all_are(values: Iterable[object], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)


def _from_records(batches: Iterable[Sequence[object]], limits: Limits) -> Sheet:
    chunks: dict[str, list[pa.Array]] = {}
    rows = 0
    for batch in batches:
        progress.checkpoint()
        flat = [_flattened(record, row) for row, record in enumerate(batch, rows + 1)]
        keys = dict.fromkeys(chain(chunks, *flat))
        check_shape(rows + len(batch), len(keys), limits)
        for key in keys:
            if key not in chunks:
                chunks[key] = [pa.nulls(rows)]
            chunks[key].append(chunk_of([record.get(key) for record in flat]))
        rows += len(batch)
    return Sheet(list(chunks), [join_chunks(column) for column in chunks.values()])


def _flattened(record: object, row: int) -> dict[str, object]:
    """{"bp": {"high": 120}} gives the column `bp.high`."""
    if not isinstance(record, dict):
        raise Refusal("unreadable_file", f"Record {row} is not a JSON object.", hint=_SHAPES, row=row)
    if dict not in map(type, record.values()):
        return record
    pairs: list[tuple[str, object]] = []
    for key, value in record.items():
        if isinstance(value, dict):
            pairs += [(f"{key[:200]}.{inner}", cell) for inner, cell in _flattened(value, row).items()]
        else:
            pairs.append((key, value))
    return _without_repeats(pairs)


def _from_columns(document: dict[str, object], limits: Limits) -> Sheet:
    check_shape(0, len(document), limits)
    columns: list[Sequence[object]] = [value for value in document.values() if isinstance(value, list)]
    by_index = [value for value in document.values() if isinstance(value, dict)]
    if len(by_index) == len(document):  # pandas' default: {"age": {"0": 45, "1": 52}}
        index = by_index[0].keys()
        if all(column.keys() == index for column in by_index) and not all(map(str.isdigit, document)):
            columns = [[column[row] for row in index] for column in by_index]
    if len(columns) < len(document):
        raise unreadable("The JSON is neither a list of records nor an object of columns.", _SHAPES)
    check_shape(len(columns[0]), len(columns), limits)
    for name, column in zip(document, columns, strict=True):
        if len(column) != len(columns[0]):
            raise unreadable(f"Column {quoted(name)} has {len(column)} values where the first has {len(columns[0])}.")
    return Sheet(list(document), [column_of(column) for column in columns])


def _from_rows(names: list[object], rows: list[list[object]], limits: Limits) -> Sheet:
    check_shape(len(rows), len(names), limits)
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise unreadable(f"Row {number} has {len(row)} values where there are {len(names)} columns.")
    return Sheet(list(map(str, names)), [column_of([row[index] for row in rows]) for index in range(len(names))])
