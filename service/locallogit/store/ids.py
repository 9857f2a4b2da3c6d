"""Ids, and finding a row by one."""

import re
import secrets
import time
from typing import Any

from sqlalchemy import Connection, Row, Select, Table, select

from locallogit.errors import Refusal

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
