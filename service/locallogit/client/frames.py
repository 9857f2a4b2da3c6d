"""Data frames to Parquet and back. A frame's library is loaded already, so it is looked up and never imported."""

import io
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from locallogit.client.values import to_cell


def frame_to_arrow(frame: Any, needed: Collection[str] = ()) -> pa.Table:
    """Only the `needed` columns, unless one is absent: the service can then tell which name was meant."""
    if not _belongs_to("pandas", frame):
        table = pa.table(frame)
        return table.select([i for i, name in enumerate(table.column_names) if _kept(name, needed, table.column_names)])
    # An index with a name is data. One without holds row numbers, which `y ~ .` must not take for a predictor.
    index = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(str(name), frame.index.get_level_values(name)) for name in index]
    columns += [(str(name), values) for name, values in frame.items()]
    names = {name for name, _ in columns}
    columns = [(name, values) for name, values in columns if _kept(name, needed, names)]
    return pa.table([_array(values) for _, values in columns], [name for name, _ in columns])


def rows_to_arrow(rows: Sequence[Mapping[str, object]], needed: Collection[str]) -> pa.Table:
    return pa.table({name: _array([row[name] for row in rows]) for name in needed})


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
    frame.index = original.index
    return frame


def _belongs_to(library: str, frame: object) -> bool:
    return library in sys.modules and isinstance(frame, sys.modules[library].DataFrame)


def _kept(name: str, needed: Collection[str], present: Collection[str]) -> bool:
    return not needed or name in needed or any(other not in present for other in needed)


def _array(values: Iterable[object]) -> pa.Array:
    """Text, where the values are mixed or of a type that only pandas knows, such as the intervals of `cut`."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        array = pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(kind, pa.BaseExtensionType):
            return array
    return pa.array([None if cell is None else str(cell) for cell in map(to_cell, values)], pa.string())
