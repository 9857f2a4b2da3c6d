"""Results as files."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from locallogit.schemas.common import Notice
from locallogit.threads import start_beside

# A spreadsheet runs a cell that starts with one of these. A plain signed number is harmless, and stays as it is.
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]|^[\t\r\n]"
_SIGNED_NUMBER = r"^[+-][0-9]*\.?[0-9]+$"


def write_csv(parts: Iterator[pa.Table], warnings: Sequence[Notice] = ()) -> memoryview:
    """Lists are joined with spaces. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Warnings, if there are any, go in the first row of a last column.
    """
    from pyarrow import csv

    def cells(table: pa.Table) -> pa.Table:
        names = _defused(pa.array(table.column_names, pa.string())).to_pylist()
        return pa.table([_csv_cells(column) for column in table.columns], names)

    return _write(map(cells, _with_warnings(parts, warnings) if warnings else parts), csv.CSVWriter)


def _with_warnings(parts: Iterator[pa.Table], warnings: Sequence[Notice]) -> Iterator[pa.Table]:
    text = " ".join(f"{notice.detail} [{notice.code}]" for notice in warnings)
    for index, part in enumerate(parts):
        first = [] if index else [text]
        cells = pa.concat_arrays([pa.array(first, pa.string()), pa.nulls(len(part), pa.string())])
        yield part.append_column("warnings", cells[: len(part)])


def write_parquet(parts: Iterator[pa.Table], warnings: Sequence[Notice] = ()) -> memoryview:
    """Warnings, if there are any, go in the file's metadata as JSON."""
    from pyarrow import parquet

    def start(sink: pa.NativeFile, schema: pa.Schema) -> parquet.ParquetWriter:
        # Probabilities neither repeat nor compress, and trying would take most of the time.
        repetitive = [
            f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
            for field in schema
            if not pa.types.is_floating(field.type)
        ]
        # Without Arrow's own schema, coded text is read back as plain text.
        writer = parquet.ParquetWriter(
            sink, schema, use_dictionary=repetitive, compression="none", write_statistics=False, store_schema=False
        )
        if warnings:
            writer.add_key_value_metadata({"warnings": orjson.dumps([notice.model_dump() for notice in warnings])})
        return writer

    return _write(parts, start)


def _write(parts: Iterator[pa.Table], start: Callable[[pa.NativeFile, pa.Schema], Any]) -> memoryview:
    """Each part is written while the next is being made. There is at least one."""
    sink, first = pa.BufferOutputStream(), next(parts)
    with start(sink, first.schema) as writer:
        writing = start_beside(writer.write_table, first)
        try:
            for part in parts:
                writing.result()
                writing = start_beside(writer.write_table, part)
        finally:  # the writer must not close under its thread
            writing.result()
    return memoryview(sink.getvalue()).cast("B")


def _csv_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    if pa.types.is_primitive(column.type):
        return column
    if pa.types.is_nested(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    chunks = [
        _defused(chunk.dictionary.cast(pa.string())).take(chunk.indices) for chunk in column.dictionary_encode().chunks
    ]
    return pa.chunked_array(chunks, pa.string())


def _defused(text: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)


def with_model_id(answers: pa.Table, model_id: str) -> pa.Table:
    codes = np.zeros(len(answers), np.uint8)
    return answers.append_column("model_id", pa.DictionaryArray.from_arrays(codes, [model_id]))
