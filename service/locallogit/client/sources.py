"""The ways to give data, and how each travels."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import IO, Any, Protocol, runtime_checkable

from locallogit.client.connection import Request
from locallogit.client.values import to_json
from locallogit.schemas.datasets import DATASET_ID, Dataset

MOST_JSON_ROWS = 2_000


@runtime_checkable
class Frame(Protocol):
    """A pandas or polars DataFrame, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Row = Mapping[str, object]
File = str | PathLike[str] | bytes
Queries = Row | Iterable[Row] | Frame | File | Dataset


@contextmanager
def opened(data: File | Frame) -> Iterator[tuple[str, IO[bytes]]]:
    """A name and a stream. A file on disk is never held in memory."""
    if isinstance(data, bytes):
        yield "data", io.BytesIO(data)
    elif isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        with path.open("rb") as file:  # a pipe has no size and cannot be rewound for a retry
            yield f"data{''.join(path.suffixes[-2:])}", file if file.seekable() else io.BytesIO(file.read())
    elif isinstance(data, Frame):
        from locallogit.client import frames

        yield "data.parquet", frames.to_parquet(frames.frame_to_arrow(data))
    else:
        raise TypeError(f"Expected a path, bytes or a data frame, not {type(data).__name__}.")


@contextmanager
def with_queries(
    request: Request, data: Queries, options: Mapping[str, object], needed: Callable[[], list[str]]
) -> Iterator[Request]:
    """The request for predictions on `data`. Of a table in memory, only the columns `needed` are sent."""
    if isinstance(data, Dataset) or (isinstance(data, str) and DATASET_ID.fullmatch(data)):
        yield replace(request, json=to_json({**options, "dataset_id": data if isinstance(data, str) else data.id}))
    elif isinstance(data, str | PathLike | bytes):
        with opened(data) as file:
            yield replace(request, file=file, query=options)
    elif isinstance(packed := _packed(data, needed, options.get("invalid_rows") == "mark"), list):
        yield replace(request, json=to_json(options, packed))
    else:
        yield replace(request, file=("data.parquet", packed), query=options)


def rows_of(data: Any) -> list[Row]:
    """A row, rows or a frame, to send as JSON."""
    if _is_table(data):
        from locallogit.client import frames

        return list(frames.frame_to_arrow(data).to_pylist())
    rows = [data] if hasattr(data, "keys") else list(data)
    if not all(hasattr(row, "keys") for row in rows):
        raise TypeError('Each row must give its values by name, as {"age": 45, "bmi": 27} does.')
    return rows


def _is_table(data: object) -> bool:
    return isinstance(data, Frame) and getattr(data, "ndim", 2) == 2  # a pandas Series is one row


def _packed(data: Any, needed: Callable[[], list[str]], marks: bool) -> list[Row] | IO[bytes]:
    """Rows to send as JSON, or a Parquet file."""
    rows = None if _is_table(data) else rows_of(data)
    if rows is not None and len(rows) <= MOST_JSON_ROWS:
        return rows

    from locallogit.client import frames

    names = needed()
    if rows is None:
        table = frames.frame_to_arrow(data, names)
        return frames.to_parquet(table) if table.num_rows else []
    try:
        return frames.to_parquet(frames.rows_to_arrow(rows, names)) if names else rows
    except KeyError:  # in a table the gap would pass for a missing value; as JSON it is refused or marked
        first_gap = next(i for i, row in enumerate(rows, 1) if any(name not in row for name in names))
        return rows if marks else rows[:first_gap]
