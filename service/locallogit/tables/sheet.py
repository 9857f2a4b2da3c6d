"""What every format's reader hands to the typing rules."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from locallogit import progress
from locallogit.arrays import Integers
from locallogit.errors import Refusal
from locallogit.schemas.common import Notice, Remedy
from locallogit.schemas.datasets import ColumnType
from locallogit.tables.notation import Notation


def name_row(index: int) -> str:
    return f"row {index + 1}"


@dataclass
class Sheet:
    """Columns of equal length under their names as written, holding text or the format's own types."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    warnings: list[Notice] = field(default_factory=list)
    # Where a zero-based row is, in words.
    place: Callable[[int], str] = name_row
    # Decimal marks that the reader has already seen in use.
    decimal_marks: frozenset[str] = frozenset()
    # Whether the file is of a kind that may well write one thousand as 1.000.
    dot_may_group: bool = False
    # Types that the file itself declares.
    types: dict[str, ColumnType] = field(default_factory=dict)
    # What the format itself says of how a column is written.
    notations: dict[str, Notation] = field(default_factory=dict)
    # Columns to keep, in the format's own types, where `columns` has them converted.
    originals: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def drop(self, rows: Integers, warnings: list[Notice]) -> None:
        """Messages go on naming the other rows by their places in the file."""
        kept, place = np.delete(np.arange(self.rows), rows), self.place
        self.columns = [column.take(kept) for column in self.columns]
        self.originals = {name: column.take(kept) for name, column in self.originals.items()}
        self.place = lambda row: place(int(kept[row]))
        self.warnings += warnings


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_dictionary(column.type))


def unreadable(detail: str, hint: str | None = None, remedies: Sequence[Remedy] = ()) -> Refusal:
    return Refusal("unreadable_file", detail, hint=hint, remedies=remedies)


def text_of(cell: object) -> str:
    """A value as text that the typing rules read back as that value."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" * (text[-4:-3] == "." and "e" not in text)  # 1.2340, since 1.234 could be thousands
    return json.dumps(cell) if isinstance(cell, list | dict) else str(cell)


def batches_of(cells: Sequence[object] | pa.Array, size: int = 2**13) -> Iterator[Any]:
    """One call into C on all of them would hold the interpreter's lock, and with it every other request."""
    for start in range(0, len(cells), size):
        progress.checkpoint()
        yield cells[start : start + size]


def column_of(cells: Sequence[object]) -> pa.ChunkedArray:
    return join_chunks([chunk_of(batch) for batch in batches_of(cells, 2**18)])


def chunk_of(cells: Sequence[object]) -> pa.Array:
    """Numbers stay numbers, unless other values share their column."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {int, float}:
        with suppress(pa.ArrowInvalid, OverflowError):  # an integer that no float holds
            return pa.array(cells, pa.float64())
    if not kinds <= {str}:
        cells = [None if cell is None else text_of(cell) for cell in cells]
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError as error:
        raise unreadable(f"The text {error.object[:60]!a} holds half of a character.") from error


def join_chunks(chunks: list[pa.Array]) -> pa.ChunkedArray:
    if not any(pa.types.is_string(chunk.type) for chunk in chunks):
        return pa.chunked_array([chunk.cast(pa.float64()) for chunk in chunks], pa.float64())
    return pa.chunked_array(
        chunk if pa.types.is_string(chunk.type) else pa.array(map(text_of, chunk.to_pylist()), pa.string())
        for chunk in chunks
    )
