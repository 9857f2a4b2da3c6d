"""Columns that go from a batch to its answers unchanged, such as the ids of its rows."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.errors import Refusal
from locallogit.tables.spellings import quoted
from locallogit.tables.summary import iso_date
from locallogit.tables.table import Column, Table

EVERY_COLUMN = "*"
LATER_COLUMNS = ("warnings",)  # of an answer file, added as it is written
EXACT_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int}, pa.uint64()),
    ({int, float}, pa.float64()),
]


@dataclass(frozen=True)
class Kept:
    columns: Mapping[str, pa.ChunkedArray | list[object]]  # a list holds values as a JSON request gave them

    @classmethod
    def of(cls, source: Table | Sequence[Mapping[str, object]], names: Collection[str]) -> Self:
        if not isinstance(source, Table):
            names = kept_among((name for row in source for name in row), names)
            if source:
                _require([name for name in names if not any(name in row for row in source)], source[0])
            return cls({name: [row.get(name) for row in source] for name in names})
        names = kept_among(source.columns, names)
        _require(names, source.columns)
        return cls(source.as_sent or {name: _as_stored(source.columns[name]) for name in names})

    @property
    def text_bytes(self) -> int:
        """Once written out. A file may hold a long text once, and refer to it from every row."""
        chunks = [chunk for cells in self.columns.values() if not isinstance(cells, list) for chunk in cells.chunks]
        return sum(map(_written_bytes, chunks))

    def records(self, start: int, stop: int) -> list[dict[str, Any]]:
        columns = [_for_json(cells[start:stop]) for cells in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True)]

    def before(self, parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The answers with these as their first columns. A name that the answers use too gets `inputs.` before it."""
        arrays = [_as_array(cells) if isinstance(cells, list) else cells for cells in self.columns.values()]
        start = 0
        for part in parts:
            taken = {*part.column_names, *LATER_COLUMNS}
            for place, (name, array) in enumerate(zip(self.columns, arrays, strict=True)):
                while name in taken or (name in self.columns and name != [*self.columns][place]):
                    name = f"inputs.{name}"
                taken.add(name)
                part = part.add_column(place, name, array.slice(start, len(part)))
            start += len(part)
            yield part


def kept_among(present: Iterable[str], keep: Collection[str]) -> Collection[str]:
    return dict.fromkeys(present) if EVERY_COLUMN in keep else keep


def with_whole_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Where all numbers are held as floats, the id 7 must not come back as 7.0."""
    if pa.types.is_floating(cells.type):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
    return cells


def _require(names: Iterable[str], present: Collection[str]) -> None:
    for name in names:
        if name not in present:
            detail = f"`keep` names {quoted(name)}, which the rows do not have."
            hint = f"Their columns are {', '.join(map(quoted, list(present)[:50]))}."
            raise Refusal("missing_column", detail, hint=hint, column=name)


def _as_stored(column: Column) -> pa.ChunkedArray:
    column.refuse_if_faulty(as_labels=True)
    if column.type == "number":
        return with_whole_numbers(pa.chunked_array([pa.array(column.values, from_pandas=True)]))
    labels: Sequence[object]
    if column.type == "date":
        days, codes = np.unique(np.nan_to_num(column.values), return_inverse=True)
        labels = [iso_date(day) for day in days]
    else:
        codes = column.values
        labels = [level == "TRUE" for level in column.levels] if column.type == "boolean" else column.levels
    kind = pa.bool_() if column.type == "boolean" else pa.string()
    return pa.chunked_array([pa.array(labels, kind).take(pa.array(codes, mask=column.missing))])


def _written_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return int(cells.nbytes)
    lengths = pc.binary_length(cells.dictionary.cast(pa.large_string()))
    return int(pc.sum(lengths.take(cells.indices), min_count=0).as_py())


def _for_json(cells: pa.ChunkedArray | list[object]) -> list[object]:
    if isinstance(cells, list):  # orjson writes no integer of over 64 bits
        return [orjson.Fragment(json.dumps(cell)) if isinstance(cell, int | list | dict) else cell for cell in cells]
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_float32(cells.type):  # or 0.2 would be 0.200000003
        cells = cells.cast(pa.string()).cast(pa.float64())
    is_plain = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type)
    values: list[object] = (cells if is_plain else cells.cast(pa.large_string())).to_pylist()
    return values


def _as_array(cells: list[object]) -> pa.Array:
    """In the one type that holds every value exactly, and failing that as text."""
    kinds = set(map(type, cells)) - {type(None)}
    for held, kind in EXACT_TYPES:
        if kinds and kinds <= held:
            with suppress(pa.ArrowInvalid, OverflowError):
                return pa.array(cells, kind)
    return pa.array(
        [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells], pa.string()
    )
