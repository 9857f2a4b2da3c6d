"""Runs stored jobs in this process, beside any other workers and replicas that do the same."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from locallogit.errors import Refusal
from locallogit.jobs.kinds import unpack_task
from locallogit.jobs.precedence import Precedence
from locallogit.jobs.tasks import Task
from locallogit.progress import Cancelled, Watcher, checkpoint, watched_by
from locallogit.schemas.common import Problem
from locallogit.schemas.jobs import Job
from locallogit.settings import Settings
from locallogit.store.background import Chore, log_fault
from locallogit.store.callers import Caller, Role, current_caller
from locallogit.store.database import OnStored
from locallogit.store.jobs import MAX_ATTEMPTS, Claim
from locallogit.store.store import Store

logger = logging.getLogger(__name__)

BEAT_SECONDS = 0.25


class JobRunner:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        describe: Callable[[Refusal], Problem],
        precedence: Precedence | None = None,
    ) -> None:
        self._precedence = precedence or Precedence()
        self._store = store
        self._threads = settings.job_threads
        self._describe = describe
        self._running: dict[Claim, Watcher] = {}
        self._beat = Chore("jobs", self._step, BEAT_SECONDS)

    def start(self) -> None:
        self._beat.start()

    def stop(self) -> None:
        """Hand running jobs back, for another worker or the next start."""
        self._beat.stop()
        for claim, watcher in self._running.copy().items():
            watcher.cancelled = True
            with suppress(Refusal):  # their leases will run out instead
                self._store.jobs.release(claim)

    def submit(self, task: Task, key: str | None = None) -> Job:
        def enqueue(on_stored: OnStored | None) -> Job:
            pinned, datasets = task.pinned(self._store)
            return self._store.jobs.add(task.kind, pinned.pack(), [id for id in datasets if id is not None], on_stored)

        job = self._store.receipts.once(key, task.fingerprint, "job", enqueue, self._store.jobs.get)
        self._beat.wake()
        return job

    def cancel(self, id: str) -> None:
        self._store.jobs.cancel(id)
        self._beat.wake()

    def _step(self) -> None:
        for claim, watcher in self._running.copy().items():
            if not watcher.cancelled and not self._store.jobs.renew(claim, watcher.fraction):
                watcher.cancelled = True
        while self._has_room() and (fresh := self._store.jobs.claim(idle=not self._running)):
            self._running[fresh] = Watcher()
            threading.Thread(target=self._work, args=[fresh], name=fresh.job_id, daemon=True).start()

    def _has_room(self) -> bool:
        running = self._running.copy()
        return len(running) < self._threads and all(claim.attempt != MAX_ATTEMPTS for claim in running)

    def _work(self, claim: Claim) -> None:
        watcher = self._running[claim]
        current_caller.set(Caller(claim.key_name, Role.ANALYST))
        try:
            with suppress(Cancelled), self._precedence.over(watcher), watched_by(watcher):
                try:
                    _outlast({"unavailable"}, partial(self._run, claim))
                except Refusal as refusal:
                    fail = partial(self._store.jobs.fail, claim, self._describe(refusal))
                    _outlast({"unavailable", "storage_full"}, fail)
                    logger.info("%s failed: %s", claim.job_id, refusal.code)
        finally:
            del self._running[claim]
            self._beat.wake()

    def _run(self, claim: Claim) -> None:
        if claim.attempt > MAX_ATTEMPTS:
            detail = f"The job was started {MAX_ATTEMPTS} times, and each time its worker died before it finished."
            raise Refusal("internal_error", detail, hint="It may need more memory than a worker has.")
        try:
            unpack_task(claim.kind, self._store.jobs.task(claim)).run_as_job(self._store, claim)
        except (Refusal, Cancelled):
            raise
        except MemoryError:
            raise Refusal("limit_exceeded", "The job needs more memory than the worker has.") from None
        except Exception as error:
            log_fault(claim.job_id, error)
            raise Refusal("internal_error", "The job met a fault in the service, which the log records.") from None


def _outlast(codes: set[str], action: Callable[[], None]) -> None:
    """Repeat the action while it is refused with one of these codes, which are no fault of the job's."""
    while True:
        try:
            return action()
        except Refusal as refusal:
            if refusal.code not in codes:
                raise
        time.sleep(1)
        checkpoint()
