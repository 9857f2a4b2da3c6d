"""What every request passes through: an id, the access rules, one error shape, a log line and the metrics."""

import asyncio
import logging
import re
from datetime import UTC, datetime
from random import getrandbits
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from locallogit.api.access import Access
from locallogit.api.logs import log_requests
from locallogit.api.problems import problem_response
from locallogit.api.request import ServiceRequest
from locallogit.api.routes.open_inference import infer
from locallogit.api.routes.predictions import predict
from locallogit.api.service import Service
from locallogit.errors import Refusal
from locallogit.progress import Cancelled
from locallogit.store.callers import current_caller

logger = logging.getLogger(__name__)

CLIENT_LEFT = 499  # nginx's code, for the log only
REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
EVERY_ANSWER = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]
LIST_HEADERS = {b"accept", b"prefer"}  # repeating one adds to its list
POSSIBLY_STALE = (b"x-possibly-stale", b"true")

# FastAPI's routing and dependencies would cost more than a prediction does, so these routes are called directly.
DIRECT_ROUTES = (
    (re.compile(r"/v1/models/([^/]+)/predict"), "/v1/models/{model_id}/predict", predict),
    (re.compile(r"/v2/models/([^/]+)/infer"), "/v2/models/{model_id}/infer", infer),
)


class Gateway:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._access = Access(service.settings, service.store)
        self._answered: list[dict[str, Any]] = []  # as lines of the log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), CLIENT_LEFT
        method, path = scope["method"], scope["path"]
        scope["header_of"] = headers = dict(scope["headers"])
        if len(headers) < len(scope["headers"]):
            for name in LIST_HEADERS & headers.keys():
                headers[name] = b",".join(value for own, value in scope["headers"] if own == name)
        scope["service"], scope["body_bytes"] = self._service, 0
        scope["caller"] = caller = self._access.identify(headers)
        current_caller.set(caller)
        request_id = headers.get(b"x-request-id", b"")
        if not REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % getrandbits(64)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id), *EVERY_ANSWER]
                if model_id := scope.get("model_id"):
                    message["headers"].append((b"x-model-id", model_id.encode()))
                if self._service.store.is_stale:
                    message["headers"].append(POSSIBLY_STALE)
                    self._service.metrics.stale_answers.inc()
            await send(message)

        try:
            self._access.admit(caller, method, path, headers)
            await self._route(scope, receive, send_marked)
        except (Exception, asyncio.CancelledError) as error:
            refusal = _as_refusal(error, request_id.decode())
            if refusal and status == CLIENT_LEFT:  # nothing has been sent yet
                await problem_response(refusal, path)(scope, receive, send_marked)
            error.__traceback__ = None  # its frames hold the body in a cycle, which could outlive it by minutes
        finally:
            self._service.body_bytes -= scope["body_bytes"]
            self._record(scope, request_id.decode(), status, perf_counter() - started)
        return None

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            for pattern, template, route in DIRECT_ROUTES:
                if match := pattern.fullmatch(scope["path"]):
                    scope["template"] = template
                    response = await route(ServiceRequest(scope, receive), match[1])
                    return await response(scope, receive, send)
        return await self._app(scope, receive, send)

    def _record(self, scope: Scope, request_id: str, status: int, seconds: float) -> None:
        if not self._answered:
            asyncio.get_running_loop().call_soon(self._report)
        self._answered.append(
            {
                "time": datetime.now(UTC),
                "level": "info",
                "message": "request",
                "request_id": request_id,
                "method": scope["method"],
                "route": scope.get("template") or getattr(scope.get("route"), "path", "other"),
                "path": scope["path"] if status < 400 else None,  # a refused path can hold anything
                "key": scope["caller"].key_name,
                "model_id": scope.get("model_id"),
                "status": status,
                "seconds": int(seconds * 1e6) / 1e6,
            }
        )

    def _report(self) -> None:
        """Together for the requests of one turn of the event loop, which under load saves most of the cost."""
        answered, self._answered = self._answered, []
        self._service.is_crowded = len(answered) > 1
        for line in answered:
            self._service.metrics.count(line["method"], line["route"], line["status"], line["seconds"])
        log_requests(answered)


def _as_refusal(error: BaseException, request_id: str) -> Refusal | None:
    if isinstance(error, Cancelled):
        return None
    if isinstance(error, Refusal):
        return error
    if isinstance(error, asyncio.CancelledError):
        return Refusal("unavailable", "The service stopped before it could answer.", hint="Send the request again.")
    logger.error("A request failed", exc_info=error, extra={"request_id": request_id})
    if isinstance(error, MemoryError):
        return Refusal("too_large", "The service has too little memory for this request.", hint="Send less at a time.")
    return Refusal("internal_error", f"The service failed. Its log has the cause, under the request id {request_id}.")
