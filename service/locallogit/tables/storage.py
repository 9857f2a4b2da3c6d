"""A table as an Arrow IPC stream: the arrays as they are in memory, and all else as JSON in the schema."""

from collections.abc import Iterable
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

import orjson
import pyarrow as pa

from locallogit.schemas.common import Notice, Remedy
from locallogit.tables.notation import Notation
from locallogit.tables.table import Column, Fault, Table

FORMAT_VERSION = 1


def to_bytes(table: Table) -> Iterable[memoryview]:
    columns = table.columns.values()
    description = {
        "version": FORMAT_VERSION,
        "rows": table.rows,
        "warnings": [warning.model_dump() for warning in table.warnings],
        "columns": [_describe(column) for column in columns],
    }
    batch = pa.record_batch(
        {str(position): column.values for position, column in enumerate(columns)},
        metadata={"locallogit": orjson.dumps(description, default=Remedy.model_dump)},
    )
    pieces: list[pa.Buffer] = []
    sink = SimpleNamespace(write=pieces.append, closed=False)  # keeps each by reference, so that no column is copied
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return map(memoryview, pieces)


def from_bytes(data: bytes | bytearray | memoryview) -> Table:
    """The columns are read-only views of `data`."""
    batch = pa.ipc.open_stream(pa.py_buffer(data)).read_next_batch()
    description = orjson.loads(batch.schema.metadata[b"locallogit"])
    if description["version"] != FORMAT_VERSION:
        raise ValueError(f"Expected a table of format {FORMAT_VERSION}, found format {description['version']}")
    columns = [_column(entry, array) for entry, array in zip(description["columns"], batch.columns, strict=True)]
    warnings = tuple(Notice(**warning) for warning in description["warnings"])
    return Table({column.name: column for column in columns}, description["rows"], warnings)


def _describe(column: Column) -> dict[str, Any]:
    return {
        "name": column.name,
        "type": column.type,
        "levels": column.levels,
        "fault": asdict(column.fault) if column.fault else None,
        "notation": column.notation.to_document(),
    }


def _column(entry: dict[str, Any], array: pa.Array) -> Column:
    if fault := entry["fault"]:
        fault["remedies"] = [Remedy(**remedy) for remedy in fault.get("remedies", ())]
        fault = Fault(**fault | {name: tuple(fault.get(name, ())) for name in ("cells", "rows", "remedies")})
    notation = Notation.from_document(entry.get("notation", {}))
    return Column(entry["name"], entry["type"], array.to_numpy(), tuple(entry["levels"]), fault, notation)
