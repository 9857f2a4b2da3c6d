"""A request, with the service that answers it and the ways for its work to leave the event loop."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from locallogit.api.folder import refusal_to
from locallogit.api.preferences import qualities
from locallogit.api.service import Service
from locallogit.jobs.tasks import Task
from locallogit.models.disclosure import reason_to_keep_closed
from locallogit.store.callers import Caller, Role, beyond_predict_key
from locallogit.store.jobs import Result
from locallogit.store.models import StoredModel
from locallogit.store.store import Store

Value = TypeVar("Value")

JSON_TYPE = "application/json"
# A report, or an SVG opened by itself, is a document that holds users' text.
NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"}


class ServiceRequest(Request):
    """Work on a thread stops if the client leaves. Read the body before starting any."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["service"]
        self.store: Store = self.service.store
        self.limits = self.service.settings
        self.caller: Caller = scope["caller"]
        self.sees_rows = self.caller.role >= Role.ANALYST

    def header(self, name: bytes) -> str:
        """Empty if it was not sent. Starlette's own look-up searches, and raises for one that is absent."""
        value: bytes = self.scope["header_of"].get(name, b"")
        return value.decode("latin-1")

    async def keep_in_step(self) -> None:
        """Let the other requests reach this point too, if there are any.

        A prediction runs more code than the CPU's cache holds, so it is quicker to take several through one stage and
        then through the next.
        """
        if self.service.is_crowded:
            await asyncio.sleep(0)

    async def run(self, work: Callable[[], Value], seconds: float) -> Value:
        """`seconds` is what the work is known to cost. It may be started again, if it finds that it costs more."""
        started = self.scope.setdefault("work_started", monotonic())
        return await self.service.lanes.run(work, self.receive, seconds, started)

    async def run_in_store(self, work: Callable[[], Value]) -> Value:
        return await self.service.lanes.store.run(work, self.receive)

    async def look_up(self, read: Callable[[], BaseModel]) -> Response:
        return await self.run_in_store(lambda: json_response(read()))

    async def model(self, model_id: str) -> StoredModel:
        """Its id goes in the answer's header and in the log."""
        models = self.store.models
        stored = models.peek(model_id) or await self.run_in_store(lambda: models.get(model_id))
        self.scope["model_id"] = stored.id
        return stored

    async def model_to_study(self, model_id: str) -> StoredModel:
        """For more than predictions, which a predict key may ask only of a model that holds no row's values."""
        stored = await self.model(model_id)
        if not self.sees_rows and (reason := reason_to_keep_closed(stored.model)):
            raise beyond_predict_key(f"do this with a model that {reason}")
        return stored

    def answer_with(self, result: Result) -> Response:
        if result.model_id:
            self.scope["model_id"] = result.model_id
        if result.location:
            return Response(result.body, 201, {"Location": result.location}, result.media_type)
        headers = NO_SCRIPTS if result.media_type.startswith(("text/html", "image/")) else None
        return Response(result.body, headers=headers, media_type=result.media_type)

    @property
    def wants_job(self) -> bool:
        return b"prefer" in self.scope["header_of"] and "respond-async" in qualities(self.header(b"prefer"))

    async def perform(self, task: Task) -> Response:
        """Run the task now, or as a job if the caller prefers."""
        key = self.headers.get("idempotency-key") or None
        if not self.wants_job:
            return self.answer_with(await self.run(lambda: task.run(self.store, key), task.least_seconds))
        if not self.sees_rows:
            raise beyond_predict_key("start a job")
        if self.service.settings.models:
            raise refusal_to("start a job")
        job = await self.run_in_store(lambda: self.service.runner.submit(task, key))
        return json_response(job, 202, {"Location": f"/v1/jobs/{job.id}", "Preference-Applied": "respond-async"})


def json_response(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, JSON_TYPE)
