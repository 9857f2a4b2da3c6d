"""The audit trail. An entry is written in the transaction of its change, so that there is never one alone."""

import json
from typing import Any

from sqlalchemy import Connection, Row, false, select

from locallogit.schemas.audit import Action, AuditEntry, AuditPaging, Detail
from locallogit.schemas.common import Page
from locallogit.store.callers import current_caller
from locallogit.store.database import Database, OnStored
from locallogit.store.ids import NAME, new_id
from locallogit.store.mirror import Mirror
from locallogit.store.schema import audit


def recorder(database: Database, action: Action, **details: Detail) -> OnStored:
    """Writes the entry, given its subject. Make it on the caller's own thread, where the key's name is known."""
    entry = {"key_name": current_caller.get().key_name, "action": action, "details": json.dumps(details)}

    def record(connection: Connection, subject: str) -> None:
        connection.execute(audit.insert().values(id=new_id(audit), at=database.now, subject=subject, **entry))

    return record


def _to_entry(row: Row[Any]) -> AuditEntry:
    return AuditEntry.model_validate({**row._mapping, "details": json.loads(row.details)})


class Audit:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def page(self, asked: AuditPaging) -> Page[AuditEntry]:
        query = select(audit)
        if asked.action is not None:
            query = query.where(audit.c.action == asked.action)
        if asked.subject is not None:
            query = query.where(audit.c.subject == asked.subject if NAME.fullmatch(asked.subject) else false())
        return self._mirror.page(query, asked.cursor, asked.limit, _to_entry)
