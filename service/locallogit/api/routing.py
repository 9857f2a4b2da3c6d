"""Routes on FastAPI's typed parameters, made strict. A route names its options `query` and `body`."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders

from locallogit.api.bodies import receive_body
from locallogit.api.request import JSON_TYPE, ServiceRequest
from locallogit.api.strict import Shape, by_name, from_json, parse_object
from locallogit.schemas.common import Options

InQuery = Annotated[Shape, Query()]

PROBES = ("/health", "/ready", "/metrics", "/v2/health/live", "/v2/health/ready")  # a monitor may add any query


def strict_router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute)


class StrictRoute(APIRoute):
    """FastAPI would ignore an unknown or repeated option, coerce JSON, and read a body of any size."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = inspect.signature(self.endpoint).parameters
        query_shape = get_args(parameters["query"].annotation)[0] if "query" in parameters else Options

        async def handle_strictly(received: Request) -> Response:
            if self.path not in PROBES:
                by_name(query_shape, received.query_params.multi_items())
            if "body" not in parameters:
                return await handle(ServiceRequest(received.scope, received.receive))
            request = _CheckedRequest(received.scope, received.receive)
            await request.check(parameters["body"].annotation)
            return await handle(request)

        return handle_strictly


class _CheckedRequest(ServiceRequest):
    """Gives FastAPI the body as JSON whatever its label, since `curl -d` calls it a form."""

    async def check(self, shape: type[Options]) -> None:
        MutableHeaders(scope=self.scope)["content-type"] = JSON_TYPE
        body = await receive_body(self)
        self._sent = body.data or b"{}"
        self._options = await body.parse(self, lambda data: from_json(shape, parse_object(data, self.limits)))

    async def body(self) -> bytes:
        return self._sent

    async def json(self) -> Options:
        return self._options
