"""Named keys. A key is 256 random bits, which nobody can guess from a plain hash, so none slower is needed."""

import json
import secrets
from typing import Any

from sqlalchemy import Row, Select, select

from locallogit.errors import Refusal
from locallogit.schemas.common import Page
from locallogit.schemas.keys import Key, KeyRequest, NewKey
from locallogit.store import audit
from locallogit.store.callers import STRANGER, Caller, digest_of
from locallogit.store.ids import NAME, not_found
from locallogit.store.mirror import Mirror
from locallogit.store.schema import api_keys

IN_FORCE = api_keys.c.revoked_at.is_(None)
DESCRIBED: Select[Any] = select(*api_keys.c["name", "role", "models", "created_at"]).where(IN_FORCE)


def _to_key(row: Row[Any]) -> Key:
    return Key.model_validate({**row._mapping, "models": row.models and json.loads(row.models)})


class Keys:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    @property
    def ever_made(self) -> bool:
        return bool(self._mirror.callers)

    def holder(self, digest: str) -> Caller:
        """Never waits."""
        return self._mirror.callers.get(digest, STRANGER)

    def add(self, asked: KeyRequest) -> NewKey:
        secret, database = f"ll_{secrets.token_hex(32)}", self._mirror.database
        row = {"name": asked.name, "role": asked.role, "models": asked.models and json.dumps(asked.models)}
        named = DESCRIBED.where(api_keys.c.name == asked.name)
        with self._mirror.changing() as connection:
            if connection.execute(named).first():
                hint = "Choose another name, or revoke that key first."
                raise Refusal("key_conflict", f"There is already a key named {asked.name!r}.", hint=hint)
            digest = digest_of(secret.encode())
            connection.execute(api_keys.insert().values(digest=digest, created_at=database.now, **row))
            audit.recorder(database, "add_key", role=asked.role, models=asked.models)(connection, asked.name)
            return NewKey(**dict(_to_key(connection.execute(named).one())), key=secret)

    def page(self, cursor: str | None, limit: int) -> Page[Key]:
        return self._mirror.page(DESCRIBED, cursor, limit, _to_key, descending=False)

    def revoke(self, name: str) -> None:
        database = self._mirror.database
        revoking = api_keys.update().where(api_keys.c.name == name, IN_FORCE).values(revoked_at=database.now)
        with self._mirror.changing() as connection:
            if not (NAME.fullmatch(name) and connection.execute(revoking).rowcount):
                raise not_found("key", name)
            audit.recorder(database, "revoke_key")(connection, name)
