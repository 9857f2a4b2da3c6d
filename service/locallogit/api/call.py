"""One request, as a route sees it."""

import gzip
import io
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from types import UnionType
from typing import Annotated, TypeVar
from urllib.parse import parse_qsl

from fastapi import Depends
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope

from locallogit.api.access import Role, beyond_predict_key
from locallogit.api.allocator import buffer_for
from locallogit.api.lanes import Lane, busy
from locallogit.api.options import Shape, from_json, from_text, parse_object
from locallogit.api.service import Service
from locallogit.errors import Refusal
from locallogit.jobs.tasks import Task
from locallogit.progress import Cancelled
from locallogit.schemas.common import Options
from locallogit.store.jobs import Result
from locallogit.store.models import StoredModel
from locallogit.tables.bounded import gunzip
from locallogit.tables.table import Table

Value = TypeVar("Value")

JSON_TYPE = "application/json"
SMALL_BODY_BYTES = 2**14  # parsed on the event loop
LARGEST_BODIES_AT_ONCE = 2
RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


class Call:
    def __init__(self, service: Service, scope: Scope, receive: Receive) -> None:
        self.service = service
        self.store = service.store
        self.limits = service.settings
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.query: bytes = scope["query_string"]
        self.role = Role.ANYONE
        self.is_json = True  # of the body, once read
        self.body_size = 0
        self._body = b""
        self._receive = receive
        self._held_bytes = 0

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    @property
    def idempotency_key(self) -> str | None:
        return self.header(b"idempotency-key") or None

    @property
    def wants_job(self) -> bool:
        return b"prefer" in self.headers and bool(RESPOND_ASYNC.search(self.header(b"prefer")))

    def query_fields(self) -> list[tuple[str, str]]:
        return parse_qsl(self.query.decode(errors="replace"), keep_blank_values=True)

    def query_options(self, shape: type[Shape]) -> Shape:
        return from_text(shape, self.query_fields())

    async def json_options(self, shape: type[Shape] | UnionType) -> Shape:
        await self.read_body()
        return await self.parse(lambda: from_json(shape, parse_object(self.take_body(), self.limits)))

    async def parse(self, read: Callable[[], Value]) -> Value:
        """Run a function that reads the body: here if that is a little JSON, and otherwise on a thread."""
        return read() if self.is_json and self.body_size <= SMALL_BODY_BYTES else await self.run_long(read)

    def take_body(self) -> bytes:
        """Hand the body over, so that its memory is freed as soon as its reader is done."""
        body, self._body = self._body, b""
        return body

    async def read_body(self, is_json: Callable[[bytes], bool] | bool = True) -> None:
        """Receive and decompress. JSON has a lower limit than a file; `is_json` may tell which from the first bytes."""
        gzipped = b"content-encoding" in self.headers and self._is_gzipped()
        declared = int(self.headers.get(b"content-length", 0))
        self.is_json = is_json is True
        if declared > SMALL_BODY_BYTES:
            self._check_size(declared)
            self.service.long_lane.refuse_if_full()
        buffer, more = buffer_for(declared), True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Cancelled
            chunk, more = message.get("body", b""), message.get("more_body", False)
            if callable(is_json) and not buffer.tell() and not gzipped:
                self.is_json = is_json(chunk)
            buffer.write(chunk)
            self._check_size(max(declared, buffer.tell()))
            self._hold(buffer.tell())
        buffer.truncate()
        self._body = buffer.getvalue()
        if gzipped:
            self._body = await self.run_long(lambda: self._decompressed(is_json))
            self._hold(len(self._body))
        self.body_size = len(self._body)

    def _decompressed(self, is_json: Callable[[bytes], bool] | bool) -> bytes:
        """Compressing a body does not raise its limit, so its kind must be known before it is unpacked."""
        if callable(is_json):
            with suppress(OSError, EOFError, zlib.error), gzip.open(io.BytesIO(self._body)) as stream:
                self.is_json = is_json(stream.read(SMALL_BODY_BYTES))
        limit = self.limits.max_json_bytes if self.is_json else self.limits.max_upload_bytes
        return gunzip(self._body, min(limit, self.limits.max_decompressed_bytes), code="invalid_request")

    def _is_gzipped(self) -> bool:
        encoding = self.header(b"content-encoding").lower()
        if encoding not in ("", "identity", "gzip", "x-gzip"):
            raise Refusal("unsupported_encoding", f"The Content-Encoding `{encoding}` is not read.", hint="Use gzip.")
        return "gzip" in encoding

    def _check_size(self, size: int) -> None:
        setting = "max_json_bytes" if self.is_json else "max_upload_bytes"
        if size > (limit := getattr(self.limits, setting)):
            raise Refusal(
                "too_large",
                f"The body is over the limit of {limit:,} bytes for {'JSON' if self.is_json else 'a file'}.",
                hint=f"Send less at a time, or raise LOCALLOGIT_{setting.upper()}.",
            )

    def _hold(self, size: int) -> None:
        """Count the body against the memory that all bodies in flight may take. One alone is always let in."""
        if size <= SMALL_BODY_BYTES:
            return
        others = self.service.body_bytes - self._held_bytes
        if others and others + size > LARGEST_BODIES_AT_ONCE * self.limits.max_upload_bytes:
            raise busy()
        self.service.body_bytes, self._held_bytes = others + size, size

    def release(self) -> None:
        self.service.body_bytes -= self._held_bytes
        self._body = b""

    # Work leaves the event loop through the methods below. A route reads its body before it uses them.

    async def run(self, lane: Lane, work: Callable[[], Value]) -> Value:
        return await lane.run(work, self._receive)

    async def run_long(self, work: Callable[[], Value]) -> Value:
        return await self.run(self.service.long_lane, work)

    async def run_in_store(self, work: Callable[[], Value]) -> Value:
        return await self.run(self.service.store_lane, work)

    async def model(self, model_id: str) -> StoredModel:
        models = self.store.models
        return models.peek(model_id) or await self.run_in_store(lambda: models.get(model_id))

    def training_table(self, stored: StoredModel) -> Table:
        """May wait for the database, so call it on a thread."""
        return self.store.datasets.table(stored.description.dataset_id)

    async def look_up(self, read: Callable[[], BaseModel]) -> Response:
        return await self.run_in_store(lambda: json_response(read()))

    async def compute(self, work: Callable[[], BaseModel]) -> Response:
        return await self.run_long(lambda: json_response(work()))

    async def perform(self, task: Task, status: int = 200) -> Response:
        """Run the task now, or as a job if the caller prefers."""
        key = self.idempotency_key
        if not self.wants_job:
            return result_response(await self.run_long(lambda: task.run(self.store, key)), status)
        if self.role is not Role.OWNER:
            raise beyond_predict_key("start a job")
        job = await self.run_in_store(lambda: self.service.runner.submit(task, key))
        return json_response(job, 202, {"Location": f"/v1/jobs/{job.id}", "Preference-Applied": "respond-async"})


def json_response(answer: BaseModel, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(answer.model_dump_json(), status, headers, JSON_TYPE)


def result_response(result: Result, status: int = 200) -> Response:
    return Response(result.body, status, {"Location": result.location} if result.location else None, result.media_type)


async def _call_with_query(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


async def _call_without_query(request: Request) -> Call:
    call = await _call_with_query(request)
    call.query_options(Options)
    return call


# What a route asks for. Only one that reads the query gets to see it; any other refuses a query.
QueryCall = Annotated[Call, Depends(_call_with_query)]
PlainCall = Annotated[Call, Depends(_call_without_query)]
