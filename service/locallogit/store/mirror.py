"""This process's copy of what the hot path needs, and how it is kept true when another process makes a change."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from locallogit.errors import Refusal
from locallogit.schemas.common import Item, Page
from locallogit.store import blobs, schema
from locallogit.store.cache import Cache
from locallogit.store.callers import STRANGER, Caller, Role
from locallogit.store.database import Database, announce_change, unavailable
from locallogit.store.ids import NAME

logger = logging.getLogger(__name__)

SILENCE_SECONDS = 3  # a database that takes this long over one row counts as away
GRACE_SECONDS = 0.5
STALE_SECONDS = 2
IDS_PER_QUERY = 5000


class Mirror:
    """The database as the repositories use it: with cache, aliases and keys, and quick refusals while it is away."""

    def __init__(self, database: Database, cache: Cache, on_change: Callable[[], None]) -> None:
        self.database = database
        self.cache = cache
        self.aliases: dict[str, str] = {}
        self.callers: dict[str, Caller] = {}  # by the digest of the key
        self._on_change = on_change
        self._confirmed_at = time.monotonic()
        self._revision: int | None = None
        self._refreshing = threading.Lock()
        self._outage: Refusal | None = None
        self._polling_since: float | None = None
        self._polled = threading.Event()

    @property
    def outage(self) -> Refusal | None:
        since = self._polling_since
        if since is not None and time.monotonic() - since > SILENCE_SECONDS:
            return self._outage or unavailable("it is not answering")
        return self._outage

    @property
    def is_stale(self) -> bool:
        """Whether a delete, a move or a revoked key may have gone unheard for longer than is promised."""
        return time.monotonic() - self._confirmed_at > STALE_SECONDS

    def _require_database(self) -> Database:
        if self.outage and not self._outage:
            self._polled.wait(GRACE_SECONDS)  # the silence may be ours: a long call that held the interpreter's lock
        if outage := self.outage:
            raise Refusal(outage.code, outage.detail, hint=outage.hint)
        return self.database

    def reading(self) -> AbstractContextManager[Connection]:
        return self._require_database().reading()

    def writing(self) -> AbstractContextManager[Connection]:
        return self._require_database().writing()

    @contextmanager
    def changing(self) -> Iterator[Connection]:
        """A write that every process must hear of. This one has by the end of the block, the others at their poll."""
        with self.writing() as connection:
            announce_change(connection)
            yield connection
        self.refresh()

    @contextmanager
    def deleting(self) -> Iterator[Connection]:
        with self.changing() as connection:
            yield connection
        blobs.sweep(self.database)

    def page(
        self,
        query: Select[Any],
        cursor: str | None,
        limit: int,
        to_item: Callable[[Row[Any]], Item],
        *,
        descending: bool = True,
    ) -> Page[Item]:
        """Rows in the first column's order. The cursor is its last value, so changes between pages skip nothing."""
        key = query.selected_columns[0]
        if cursor is not None:
            if not NAME.fullmatch(cursor):
                raise Refusal("invalid_request", "The cursor is malformed.", hint="Pass the `next` of the page before.")
            last = key.type.python_type(cursor)
            query = query.where(key < last if descending else key > last)
        with self.reading() as connection:
            rows = connection.execute(query.order_by(key.desc() if descending else key).limit(limit + 1)).all()
        following = str(rows[limit - 1][0]) if len(rows) > limit else None
        return Page(items=[to_item(row) for row in rows[:limit]], next=following)

    def poll(self) -> None:
        self._polled.clear()
        self._polling_since = time.monotonic()
        try:
            self.refresh()
        except Refusal as refusal:
            if not self._outage:
                cause = getattr(refusal.__cause__, "orig", refusal)
                logger.error("The database is away, so only cached models will answer: %s", cause)
            self._outage = refusal
        else:
            if self._outage:
                logger.warning("The database is back")
            self._outage = None
        finally:
            self._polling_since = None
            self._polled.set()

    def refresh(self) -> None:
        with self._refreshing, self.database.reading() as connection:
            revision = connection.scalar(select(schema.state.c.revision))
            self._confirmed_at = time.monotonic()
            if revision == self._revision:
                return
            names = select(schema.aliases.c.name, schema.aliases.c.model_id)
            self.aliases = {name: model_id for name, model_id in connection.execute(names)}  # noqa: C416
            self.callers = {key.digest: _holder_of(key) for key in connection.execute(select(schema.api_keys))}
            self.cache.favoured = frozenset(self.aliases.values())
            # Whatever starts to load after this line reads this revision or a later one.
            cached = list(self.cache.ids())
            for start in range(0, len(cached), IDS_PER_QUERY):
                gone = set(cached[start : start + IDS_PER_QUERY])
                for table in (schema.datasets, schema.models):
                    gone -= set(connection.scalars(select(table.c.id).where(table.c.id.in_(gone))))
                self.cache.discard(gone)
            self._revision = revision
        self._on_change()


def _holder_of(key: Row[Any]) -> Caller:
    if key.revoked_at is not None:
        return STRANGER
    return Caller(key.name, Role[key.role.upper()], frozenset(json.loads(key.models)) if key.models else None)
