"""Ids, and pages of rows in their order."""

import re
import secrets
import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, select

from locallogit.errors import Refusal
from locallogit.schemas.common import Item, Page

PREFIXES = {"datasets": "ds_", "models": "m_", "jobs": "job_", "audit": "au_"}
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")  # every id and alias; no other text is worth a query


def new_id(table: Table) -> str:
    """Microseconds and then 48 random bits, so that ids sort by age."""
    return f"{PREFIXES[table.name]}{time.time_ns() // 1000:013x}{secrets.token_hex(6)}"


def not_found(noun: str, name: str) -> Refusal:
    return Refusal("not_found", f"There is no {noun} {name[:100]!r}.")


def find(connection: Connection, table: Table, id: str, query: Select[Any] | None = None) -> Row[Any]:
    query = select(table) if query is None else query
    if NAME.fullmatch(id) and (row := connection.execute(query.where(table.c.id == id)).first()):
        return row
    raise not_found(table.name.removesuffix("s"), id)


def read_page(
    connection: Connection,
    query: Select[Any],
    cursor: str | None,
    limit: int,
    to_item: Callable[[Row[Any]], Item],
    *,
    descending: bool = True,
) -> Page[Item]:
    """Rows in the order of the first column. The cursor is its last value, so changes between pages skip nothing."""
    key = query.selected_columns[0]
    if cursor is not None:
        if not NAME.fullmatch(cursor):
            raise Refusal("invalid_request", "The cursor is malformed.", hint="Pass the `next` of the page before.")
        last = key.type.python_type(cursor)
        query = query.where(key < last if descending else key > last)
    rows = connection.execute(query.order_by(key.desc() if descending else key).limit(limit + 1)).all()
    following = str(rows[limit - 1][0]) if len(rows) > limit else None
    return Page(items=[to_item(row) for row in rows[:limit]], next=following)
