"""Idempotency keys.

A key is written in the transaction that stores what it made. So a crash leaves both or neither, and of two requests
that race, the second is rolled back and given the first one's answer.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from sqlalchemy import Connection, exc, func, select

from locallogit.errors import Refusal
from locallogit.store.database import OnStored
from locallogit.store.mirror import Mirror
from locallogit.store.schema import receipts

Made = TypeVar("Made")


class _Overtaken(Exception):
    """Another request with this key was committed first."""


class Receipts:
    def __init__(self, mirror: Mirror, life_seconds: float) -> None:
        self._mirror = mirror
        self._life_seconds = life_seconds

    def once(
        self,
        key: str | None,
        request: Callable[[], str],
        kind: Literal["dataset", "model", "job"],
        make: Callable[[OnStored | None], Made],
        recall: Callable[[str], Made],
    ) -> Made:
        """`make` a resource, or `recall` the one that this key has made. `request` gives text that identifies it."""
        if key is None:
            return make(None)
        if not re.fullmatch(r"[ -~]{1,255}", key):
            hint = "Send a new UUID with each new request."
            raise Refusal("invalid_request", "An Idempotency-Key is 1 to 255 printable ASCII characters.", hint=hint)
        receipt = {"key": _digest(key), "request": _digest(kind + request())}

        def record(connection: Connection, id: str) -> None:
            rest = {f"{kind}_id": id, "expires_at": self._mirror.database.now + self._life_seconds}
            try:
                connection.execute(receipts.insert().values(**receipt, **rest))
            except exc.IntegrityError:
                raise _Overtaken from None

        while (id := self._look_up(**receipt)) is None:
            with suppress(_Overtaken):
                return make(record)
        return recall(id)

    def _look_up(self, key: str, request: str) -> str | None:
        made = func.coalesce(receipts.c.dataset_id, receipts.c.model_id, receipts.c.job_id).label("id")
        with self._mirror.reading() as connection:
            row = connection.execute(select(receipts.c.request, made).where(receipts.c.key == key)).first()
        if row and row.request != request:
            detail = "This Idempotency-Key was used for a different request."
            raise Refusal("idempotency_conflict", detail, hint="Send a new key with each new request.")
        return str(row.id) if row else None

    def expire(self) -> None:
        old = select(receipts.c.key).where(receipts.c.expires_at < self._mirror.database.now)
        with self._mirror.writing() as connection:
            connection.execute(receipts.delete().where(receipts.c.key.in_(old.with_for_update(skip_locked=True))))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
