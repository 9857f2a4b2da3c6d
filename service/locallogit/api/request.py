"""A request, with the service that answers it and the ways for its work to leave the event loop."""

import re
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from locallogit.api.access import Role, beyond_predict_key
from locallogit.api.service import Service
from locallogit.jobs.tasks import Task
from locallogit.store.jobs import Result
from locallogit.store.models import StoredModel
from locallogit.store.store import Store

Value = TypeVar("Value")

JSON_TYPE = "application/json"
RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


class ServiceRequest(Request):
    """Work on a thread stops if the client leaves. Read the body before starting any."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["service"]
        self.store: Store = self.service.store
        self.limits = self.service.settings
        self.is_owner = scope["role"] is Role.OWNER

    async def run_long(self, work: Callable[[], Value]) -> Value:
        return await self.service.long_lane.run(work, self.receive)

    async def run_in_store(self, work: Callable[[], Value]) -> Value:
        return await self.service.store_lane.run(work, self.receive)

    async def look_up(self, read: Callable[[], BaseModel]) -> Response:
        return await self.run_in_store(lambda: json_response(read()))

    async def model(self, model_id: str) -> StoredModel:
        models = self.store.models
        return models.peek(model_id) or await self.run_in_store(lambda: models.get(model_id))

    @property
    def wants_job(self) -> bool:
        return any(map(RESPOND_ASYNC.search, self.headers.getlist("prefer")))

    async def perform(self, task: Task) -> Response:
        """Run the task now, or as a job if the caller prefers."""
        key = self.headers.get("idempotency-key") or None
        if not self.wants_job:
            return result_response(await self.run_long(lambda: task.run(self.store, key)))
        if not self.is_owner:
            raise beyond_predict_key("start a job")
        job = await self.run_in_store(lambda: self.service.runner.submit(task, key))
        return json_response(job, 202, {"Location": f"/v1/jobs/{job.id}", "Preference-Applied": "respond-async"})


def json_response(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, JSON_TYPE)


def result_response(result: Result) -> Response:
    if result.location:
        return Response(result.body, 201, {"Location": result.location}, result.media_type)
    return Response(result.body, media_type=result.media_type)
