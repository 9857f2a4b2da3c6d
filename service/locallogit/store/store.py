"""Everything that the service keeps. One for each process; any thread may call it."""

import time

from locallogit.limits import Limits
from locallogit.settings import Settings
from locallogit.store import blobs
from locallogit.store.aliases import Aliases
from locallogit.store.audit import Audit
from locallogit.store.background import Chore
from locallogit.store.cache import Cache
from locallogit.store.datasets import Datasets
from locallogit.store.jobs import Jobs
from locallogit.store.mirror import Mirror
from locallogit.store.models import Models
from locallogit.store.opening import open_database
from locallogit.store.receipts import Receipts

POLL_SECONDS = 0.25
CLEAN_SECONDS = 60


class Store:
    def __init__(self, settings: Settings) -> None:
        self.limits: Limits = settings
        self.database = open_database(settings)
        self.cache = Cache(settings.cache_bytes)
        self._mirror = Mirror(self.database, self.cache)
        self._mirror.refresh()
        self.datasets = Datasets(self._mirror)
        self.models = Models(self._mirror, self.datasets)
        self.aliases = Aliases(self._mirror, lambda name: self.models.get(name).model)
        self.audit = Audit(self._mirror)
        self.jobs = Jobs(self._mirror, settings)
        self.receipts = Receipts(self._mirror, settings.idempotency_seconds)

        self._clean_every = min(CLEAN_SECONDS, settings.job_expiry_seconds, settings.idempotency_seconds)
        self._clean_at = 0.0  # at once, since a crash may have cut a delete short
        self._chores = [Chore("housekeeping", self._keep_house, 1)]
        if not settings.in_memory:
            self._chores.append(Chore("change-poll", self._mirror.poll, POLL_SECONDS))
        for chore in self._chores:
            chore.start()

    @property
    def available(self) -> bool:
        """Whether the database answered its last poll. Never waits."""
        return self._mirror.outage is None

    def _keep_house(self) -> None:
        self.database.tidy()
        if time.monotonic() >= self._clean_at:
            self.jobs.expire()
            self.receipts.expire()
            blobs.sweep(self.database)
            self._clean_at = time.monotonic() + self._clean_every

    def close(self) -> None:
        for chore in self._chores:
            chore.stop()
        self.database.close()
