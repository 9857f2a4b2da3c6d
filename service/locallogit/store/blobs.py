"""Large values, kept as rows of a megabyte: one blob would end at a gigabyte, and be copied whole several times."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, and_, exists, func, select

from locallogit.store.database import Database
from locallogit.store.schema import chunks, datasets, jobs, models

CHUNK_BYTES = 2**20
BATCH_CHUNKS = 8
OWNERLESS = and_(*(~exists().where(table.c.id == chunks.c.owner) for table in (datasets, models, jobs)))

Bytes = bytes | bytearray | memoryview


def write(database: Database, connection: Connection, owner: str, pieces: Iterable[Bytes]) -> None:
    views = [memoryview(piece).cast("B") for piece in pieces]
    database.require_room(sum(map(len, views)))
    insert = chunks.insert()
    for position, data in enumerate(_in_chunks(views)):
        connection.execute(insert, {"owner": owner, "position": position, "data": data})


def _in_chunks(views: list[memoryview]) -> Iterator[Bytes]:
    pending = bytearray()
    for view in views:
        while view:
            room = CHUNK_BYTES - len(pending)
            pending += view[:room]
            view = view[room:]
            if len(pending) == CHUNK_BYTES:
                yield pending
                pending = bytearray()
    if pending:
        yield pending


def read(connection: Connection, owner: str) -> bytes:
    """Call in the transaction that found the owner, whose snapshot holds every chunk."""
    query = select(chunks.c.data).where(chunks.c.owner == owner).order_by(chunks.c.position)
    whole = io.BytesIO()
    whole.writelines(connection.scalars(query.execution_options(yield_per=BATCH_CHUNKS)))
    return whole.getvalue()


def delete(connection: Connection, owner: str) -> None:
    connection.execute(chunks.delete().where(chunks.c.owner == owner))


def sweep(database: Database) -> None:
    """Erase the bytes whose owners are gone. Small batches hold up no writer, and fit on a disk that is nearly full."""
    query = select(chunks.c.owner, func.max(chunks.c.position)).group_by(chunks.c.owner).having(OWNERLESS)
    with database.reading() as connection:
        orphans = connection.execute(query).all()
    for owner, last in orphans:
        for first in reversed(range(0, last + 1, BATCH_CHUNKS)):
            with database.writing() as connection:
                connection.execute(chunks.delete().where(chunks.c.owner == owner, chunks.c.position >= first))
            database.tidy()
    database.erase()


def pack(document: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> memoryview:
    """JSON and arrays as one .npz file."""
    header = np.frombuffer(json.dumps([document, list(arrays)]).encode(), np.uint8)
    packed = io.BytesIO()
    np.savez(packed, header, *arrays.values(), allow_pickle=False)
    return packed.getbuffer()


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as packed:
        document, names = json.loads(packed["arr_0"].tobytes())
        return document, {name: packed[f"arr_{place}"] for place, name in enumerate(names, 1)}
