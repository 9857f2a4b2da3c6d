"""Data frames to Parquet and back. A frame's library is loaded already, so it is looked up and never imported."""

import io
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from types import NoneType
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from locallogit.client.values import to_cell


def frame_to_arrow(frame: Any, needed: Collection[str] = ()) -> pa.Table:
    """Only the `needed` columns, unless one is absent: the service can then tell which name was meant."""
    if _belongs_to("pandas", frame):
        # An index with a name is data. One without holds row numbers, which `y ~ .` must not take for a predictor.
        index = [name for name in frame.index.names if name is not None and name not in frame.columns]
        columns, convert = [*((name, frame.index.get_level_values(name)) for name in index), *frame.items()], _column
    else:
        table = pa.table(frame)
        columns, convert = list(zip(table.column_names, table.columns, strict=True)), _without_views
    if needed and set(needed) <= {str(name) for name, _ in columns}:
        columns = [(name, values) for name, values in columns if str(name) in needed]
    return pa.table([convert(values) for _, values in columns], [str(name) for name, _ in columns])


def rows_to_arrow(rows: Sequence[Mapping[str, object]], needed: Collection[str]) -> pa.Table:
    return pa.table({name: _cells([row[name] for row in rows]) for name in needed})


def to_parquet(table: pa.Table) -> io.BytesIO:
    # Text repeats. Numbers seldom repeat or compress, and trying would take most of the time.
    text = [field.name for field in table.schema if not pa.types.is_primitive(field.type)]
    file = io.BytesIO()
    parquet.write_table(table, file, use_dictionary=text, compression="none", write_statistics=False)
    return file


def from_parquet(content: bytes) -> pa.Table:
    return parquet.ParquetFile(pa.py_buffer(content)).read()


def frame_like(original: Any, table: pa.Table) -> Any:
    """The table in the original's library and, for pandas, with its index, so that the two can be joined."""
    if _belongs_to("polars", original):
        return sys.modules["polars"].DataFrame(table)
    if not _belongs_to("pandas", original):
        return table
    as_arrow = sys.modules["pandas"].ArrowDtype  # or each row's flags would be an array of their own
    frame = table.to_pandas(types_mapper=lambda kind: as_arrow(kind) if pa.types.is_list(kind) else None)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count and name != "predicted_class":
            frame[name] = column.to_pandas(types_mapper=as_arrow)  # as floats, long ids would lose digits
    frame.index = original.index
    return frame


def _belongs_to(library: str, frame: object) -> bool:
    return library in sys.modules and isinstance(frame, sys.modules[library].DataFrame)


def _without_views(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """The Parquet writer cannot take categories as polars holds them."""
    if pa.types.is_dictionary(values.type) and pa.types.is_string_view(values.type.value_type):
        return values.cast(pa.dictionary(values.type.index_type, pa.large_string()))
    return values


def _column(values: Any) -> pa.Array:
    """A pandas column keeps its type, unless only pandas knows it, as with the intervals of `cut`."""
    if values.dtype != object:
        with suppress(pa.ArrowException):
            array = pa.array(values, from_pandas=True)
            kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
            if not isinstance(kind, pa.BaseExtensionType):
                return array
    return _cells(list(values))


def _cells(values: list[object]) -> pa.Array:
    """Mixed values go as text. Arrow would take True for 1.0 beside a number, and cut a time to a day."""
    if not (kinds := set(map(type, values))) <= {int, float, bool, str, NoneType}:
        values = list(map(to_cell, values))
        kinds = set(map(type, values))
    if len(kinds - {NoneType}) == 1 or kinds <= {int, float, NoneType}:
        with suppress(pa.ArrowInvalid, OverflowError):  # a whole number too long for the column
            return pa.array(values, from_pandas=True)
    return pa.array([None if cell is None else str(cell) for cell in map(to_cell, values)], pa.string())
