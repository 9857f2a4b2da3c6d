"""Receiving a body within its limits. JSON has a lower limit than a file, and compressing either does not raise it."""

import io
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from locallogit.api.lanes import busy
from locallogit.api.request import ServiceRequest, Value
from locallogit.api.strict import BYTE_ORDER_MARK
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.progress import Cancelled
from locallogit.tables.bounded import gunzip

SMALL_BODY_BYTES = 2**14  # parsed on the event loop
LARGEST_BODIES_AT_ONCE = 2


@dataclass(frozen=True)
class Body:
    data: bytes
    is_json: bool

    @property
    def is_small(self) -> bool:
        return self.is_json and len(self.data) <= SMALL_BODY_BYTES

    async def parse(self, request: ServiceRequest, read: Callable[[bytes], Value]) -> Value:
        return read(self.data) if self.is_small else await request.run_long(lambda: read(self.data))


async def receive_body(request: ServiceRequest, is_json: bool | None = True) -> Body:
    """With `is_json=None`, the first character tells."""
    gzipped, limits = _is_gzipped(request), request.limits
    declared = int(request.header(b"content-length") or 0)
    if declared > SMALL_BODY_BYTES:
        _check_size(declared, is_json, limits)
        request.service.long_lane.refuse_if_full()
    buffer, more = io.BytesIO(), True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise Cancelled
        chunk, more = message.get("body", b""), message.get("more_body", False)
        if is_json is None and not gzipped:
            is_json = _opens_as_json(chunk)
        buffer.write(chunk)
        _check_size(max(declared, buffer.tell()), is_json, limits)
        _hold(request, buffer.tell())
    if not gzipped:
        return Body(buffer.getvalue(), bool(is_json))
    body = await request.run_long(lambda: _unpacked(buffer.getvalue(), is_json, limits))
    _hold(request, len(body.data))
    return body


def _is_gzipped(request: ServiceRequest) -> bool:
    if b"content-encoding" not in request.scope["header_of"]:
        return False
    encoding = "".join(request.headers.getlist("content-encoding")).lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Refusal("unsupported_encoding", f"The Content-Encoding `{encoding}` is not read.", hint="Use gzip.")
    return "gzip" in encoding


def _unpacked(packed: bytes, is_json: bool | None, limits: Limits) -> Body:
    if is_json is None:
        with suppress(zlib.error):  # gunzip reports it
            is_json = _opens_as_json(zlib.decompressobj(wbits=31).decompress(packed[:SMALL_BODY_BYTES], 1024))
    limit = limits.max_json_bytes if is_json else limits.max_upload_bytes
    return Body(gunzip(packed, min(limit, limits.max_decompressed_bytes), code="invalid_request"), bool(is_json))


def _opens_as_json(start: bytes) -> bool:
    return start[:1024].removeprefix(BYTE_ORDER_MARK).lstrip()[:1] in (b"{", b"[", b"")


def _check_size(size: int, is_json: bool | None, limits: Limits) -> None:
    setting = "max_json_bytes" if is_json else "max_upload_bytes"
    if size > (limit := getattr(limits, setting)):
        raise Refusal(
            "too_large",
            f"The body is over the limit of {limit:,} bytes for {'JSON' if is_json else 'a file'}.",
            hint=f"Send less at a time, or raise LOCALLOGIT_{setting.upper()}.",
        )


def _hold(request: ServiceRequest, size: int) -> None:
    """Count the body against the memory that all bodies in flight may take. One alone is always let in."""
    if size <= SMALL_BODY_BYTES:
        return
    others = request.service.body_bytes - request.scope["body_bytes"]
    if others and others + size > LARGEST_BODIES_AT_ONCE * request.limits.max_upload_bytes:
        raise busy()
    request.service.body_bytes, request.scope["body_bytes"] = others + size, size
