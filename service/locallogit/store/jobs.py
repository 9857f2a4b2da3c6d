"""The job queue, as rows.

A worker claims a job for a short lease, and renews it while it works. Once a lease has run out, any worker may claim
the job afresh. Only the latest claim can finish it, so a job has one result however many workers have started it.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from locallogit.errors import Refusal
from locallogit.progress import Cancelled
from locallogit.schemas.common import Page, Problem
from locallogit.schemas.jobs import Job
from locallogit.settings import Settings
from locallogit.store import blobs
from locallogit.store.callers import current_caller
from locallogit.store.database import OnStored, take_turn
from locallogit.store.datasets import hold
from locallogit.store.ids import find, new_id
from locallogit.store.mirror import Mirror
from locallogit.store.schema import job_sources, jobs

MAX_ATTEMPTS = 3
ERASED = "The cause was erased when the job was deleted."


@dataclass(frozen=True, slots=True)
class Result:
    """A finished answer. `location` is that of the resource it describes, if one was made."""

    body: bytes | memoryview
    media_type: str = "application/json"
    location: str | None = None
    model_id: str | None = None  # that made the predictions


@dataclass(frozen=True, slots=True)
class Claim:
    job_id: str
    kind: str
    token: str
    attempt: int
    key_name: str | None = None

    @property
    def holds(self) -> ColumnElement[bool]:
        return (jobs.c.id == self.job_id) & (jobs.c.claim == self.token)


def _to_job(row: Row[Any]) -> Job:
    return Job.model_validate({**row._mapping, "error": row.error and Problem.model_validate_json(row.error)})


class Jobs:
    def __init__(self, mirror: Mirror, settings: Settings) -> None:
        self._mirror = mirror
        self._settings = settings
        self._now = mirror.database.now
        self._unexpired = select(jobs).where(jobs.c.expires_at.is_(None) | (jobs.c.expires_at > self._now))

    def add(self, kind: str, task: blobs.Bytes, dataset_ids: Collection[str], on_stored: OnStored | None) -> Job:
        id = new_id(jobs)
        row = {"id": id, "kind": kind, "status": "queued", "progress": 0, "attempts": 0, "created_at": self._now}
        with self._mirror.writing() as connection:
            take_turn(connection)
            connection.execute(jobs.insert().values(**row, key_name=current_caller.get().key_name))
            if on_stored:
                on_stored(connection, id)
            waiting = connection.execute(select(func.count()).where(jobs.c.status == "queued")).scalar_one()
            if waiting > self._settings.max_queued_jobs:
                raise Refusal("busy", f"The queue is full, with {waiting - 1} jobs waiting.", hint="Try again shortly.")
            for dataset_id in dataset_ids:
                hold(connection, dataset_id)
                connection.execute(job_sources.insert(), {"job_id": id, "dataset_id": dataset_id})
            blobs.write(self._mirror.database, connection, id, [task])
            return _to_job(find(connection, jobs, id))

    def get(self, id: str) -> Job:
        with self._mirror.reading() as connection:
            return _to_job(find(connection, jobs, id, self._unexpired))

    def page(self, cursor: str | None, limit: int) -> Page[Job]:
        return self._mirror.page(self._unexpired, cursor, limit, _to_job)

    def counts(self) -> dict[str, int]:
        with self._mirror.reading() as connection:
            rows = connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status))
            return {status: count for status, count in rows}  # noqa: C416

    def result(self, id: str) -> Result:
        with self._mirror.reading() as connection:
            job = find(connection, jobs, id, self._unexpired)
            if not job.media_type:
                hint = f"See its status and result_url at /v1/jobs/{id}."
                raise Refusal("no_result", f"Job {id} holds no result; its status is {job.status}.", hint=hint)
            return Result(blobs.read(connection, id), job.media_type, model_id=job.model_id)

    def cancel(self, id: str) -> None:
        """Cancel a job, and erase all that it holds of the data: its task, its result, or what its error quotes."""
        with self._mirror.writing() as connection:
            job = find(connection, jobs, id, self._unexpired.with_for_update())
            if job.finished_at is None:
                self._end(connection, id, jobs.c.id == id, status="cancelled")
            elif job.error:
                kind = Problem.model_validate_json(job.error).model_dump(include={"type", "title", "status", "code"})
                bare = Problem(**kind, detail=ERASED).model_dump_json().encode()
                connection.execute(jobs.update().where(jobs.c.id == id).values(error=bare))
            elif job.media_type:
                connection.execute(jobs.update().where(jobs.c.id == id).values(media_type=None, result_url=None))
                blobs.delete(connection, id)
        self._mirror.database.erase()

    def expire(self) -> None:
        old = select(jobs.c.id).where(jobs.c.expires_at < self._now).with_for_update(skip_locked=True)
        with self._mirror.writing() as connection:
            connection.execute(jobs.delete().where(jobs.c.id.in_(old)))

    # The worker's side.

    def claim(self, *, idle: bool = True) -> Claim | None:
        """Take the oldest job that nobody holds.

        A last attempt waits for an idle worker, so that no job fails for having run beside one that kills workers.
        """
        free = (jobs.c.status == "queued") | ((jobs.c.status == "running") & (jobs.c.leased_until < self._now))
        oldest = select(jobs).where(free).order_by(jobs.c.id).limit(1)
        with self._mirror.reading() as connection:  # most polls find nothing, and need no lock
            if not connection.execute(oldest).first():
                return None
        with self._mirror.writing() as connection:
            job = connection.execute(oldest.with_for_update(skip_locked=True)).first()
            if not job or (job.attempts + 1 == MAX_ATTEMPTS and not idle):
                return None
            claim = Claim(job.id, job.kind, secrets.token_hex(16), job.attempts + 1, job.key_name)
            connection.execute(
                jobs.update()
                .where(jobs.c.id == job.id)
                .values(status="running", claim=claim.token, attempts=min(claim.attempt, MAX_ATTEMPTS), progress=0)
                .values(started_at=self._now, leased_until=self._now + self._settings.job_lease_seconds)
            )
            return claim

    def task(self, claim: Claim) -> bytes:
        with self._mirror.reading() as connection:
            if not connection.scalar(select(jobs.c.id).where(claim.holds)):
                raise Cancelled
            return blobs.read(connection, claim.job_id)

    def renew(self, claim: Claim, progress: float) -> bool:
        """False once the job has been cancelled, deleted or taken over."""
        renewal = {"progress": progress, "leased_until": self._now + self._settings.job_lease_seconds}
        with self._mirror.writing() as connection:
            return connection.execute(jobs.update().where(claim.holds).values(renewal)).rowcount > 0

    def release(self, claim: Claim) -> None:
        """Hand a job back, at no cost to its attempts."""
        as_before = {"status": "queued", "claim": None, "progress": 0, "attempts": claim.attempt - 1}
        with self._mirror.writing() as connection:
            connection.execute(jobs.update().where(claim.holds).values(**as_before, started_at=None))

    def succeed(self, claim: Claim, result: Result) -> None:
        found_at = {"result_url": f"/v1/jobs/{claim.job_id}/result", "media_type": result.media_type}
        outcome = {"status": "succeeded", "progress": 1, "model_id": result.model_id}
        with self._mirror.writing() as connection:
            self._end(connection, claim.job_id, claim.holds, **outcome, **found_at)
            blobs.write(self._mirror.database, connection, claim.job_id, [result.body])

    def succeed_with(self, claim: Claim, collection: str, connection: Connection, id: str) -> None:
        """To run as the model or the dataset is stored."""
        url = f"/v1/{collection}/{id}"
        self._end(connection, claim.job_id, claim.holds, status="succeeded", progress=1, result_url=url)

    def fail(self, claim: Claim, problem: Problem) -> None:
        error = problem.model_dump_json().encode()
        with self._mirror.writing() as connection:
            self._end(connection, claim.job_id, claim.holds, status="failed", error=error)

    def _end(self, connection: Connection, id: str, entitled: ColumnElement[bool], **outcome: object) -> None:
        times = {"finished_at": self._now, "expires_at": self._now + self._settings.job_expiry_seconds}
        if not connection.execute(jobs.update().where(entitled).values(claim=None, **times, **outcome)).rowcount:
            raise Cancelled
        blobs.delete(connection, id)
