"""Everything that the service keeps. One for each process; any thread may call it."""

import time
from contextlib import suppress

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.settings import Settings
from locallogit.store import blobs
from locallogit.store.aliases import Aliases
from locallogit.store.audit import Audit
from locallogit.store.background import Chore
from locallogit.store.cache import Cache
from locallogit.store.datasets import Datasets
from locallogit.store.jobs import Jobs
from locallogit.store.keys import Keys
from locallogit.store.mirror import Mirror
from locallogit.store.models import Models
from locallogit.store.monitor import Monitor
from locallogit.store.opening import open_database
from locallogit.store.receipts import Receipts

POLL_SECONDS = 0.25
CLEAN_SECONDS = 60
REDUCE_SECONDS, SAVE_SECONDS = 0.5, 4


class Store:
    def __init__(self, settings: Settings) -> None:
        self.limits: Limits = settings
        self.database = open_database(settings)
        self.cache = Cache(settings.cache_bytes)
        loader = Chore("alias-load", lambda: self.aliases.load_new_targets(), 1)
        self._mirror = Mirror(self.database, self.cache, on_change=loader.wake)
        self._is_shared = not settings.in_memory
        self._mirror.refresh()
        self.datasets = Datasets(self._mirror)
        self.models = Models(self._mirror, self.datasets)
        self.aliases = Aliases(self._mirror, lambda name: self.models.get(name).model)
        self.monitor = Monitor(self._mirror)
        self.keys = Keys(self._mirror)
        self.audit = Audit(self._mirror)
        self.jobs = Jobs(self._mirror, settings)
        self.receipts = Receipts(self._mirror, settings.idempotency_seconds)

        self._clean_every = min(CLEAN_SECONDS, settings.job_expiry_seconds, settings.idempotency_seconds)
        self._clean_at = 0.0  # at once, since a crash may have cut a delete short
        self._chores = [
            Chore("housekeeping", self._keep_house, 1),
            Chore("monitor-reduce", self.monitor.reduce, REDUCE_SECONDS),
            Chore("monitor-save", self.monitor.save, SAVE_SECONDS),
            loader,
        ]
        if self._is_shared:
            self._chores.append(Chore("change-poll", self._mirror.poll, POLL_SECONDS))
        for chore in self._chores:
            chore.start()

    @property
    def available(self) -> bool:
        """Whether the database answered its last poll. Never waits."""
        return self._mirror.outage is None

    @property
    def is_stale(self) -> bool:
        return self._is_shared and self._mirror.is_stale

    def _keep_house(self) -> None:
        self.database.tidy()
        if time.monotonic() >= self._clean_at:
            self.jobs.expire()
            self.receipts.expire()
            self.monitor.expire()
            blobs.sweep(self.database)
            self._clean_at = time.monotonic() + self._clean_every

    def close(self) -> None:
        for chore in self._chores:
            chore.stop()
        with suppress(Refusal):  # the last few seconds' counts are lost if the database is away
            self.monitor.save()
        self.database.close()
