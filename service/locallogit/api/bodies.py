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
from locallogit.tables.bounded import gunzip, inflate

UNPACKERS = {"gzip": gunzip, "x-gzip": gunzip, "deflate": inflate}
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
SMALL_BODY_BYTES = 2**14  # parsed on the event loop
LARGEST_BODIES_AT_ONCE = 2
JSON_BYTE_SECONDS, PACKED_BYTE_SECONDS, FORM_BYTE_SECONDS = 3e-8, 3e-8, 1e-8


@dataclass(frozen=True)
class Body:
    data: bytes
    is_json: bool

    @property
    def is_small(self) -> bool:
        return self.is_json and len(self.data) <= SMALL_BODY_BYTES

    @property
    def seconds(self) -> float:
        """That it takes to parse. A file is only taken out of its form."""
        return len(self.data) * (JSON_BYTE_SECONDS if self.is_json else FORM_BYTE_SECONDS)

    async def parse(self, request: ServiceRequest, read: Callable[[bytes], Value]) -> Value:
        return read(self.data) if self.is_small else await request.run(lambda: read(self.data), self.seconds)


async def receive_body(request: ServiceRequest, is_json: bool | None = True) -> Body:
    """With `is_json=None`, the first character tells."""
    compression, limits = _compression(request), request.limits
    declared = int(request.header(b"content-length") or 0)
    if declared > SMALL_BODY_BYTES:
        _check_size(declared, is_json, limits)
        request.service.lanes.for_cost(declared * JSON_BYTE_SECONDS).refuse_if_full()
    buffer, more = io.BytesIO(), True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise Cancelled
        chunk, more = message.get("body", b""), message.get("more_body", False)
        if is_json is None and not compression:
            is_json = _opens_as_json(chunk)
        buffer.write(chunk)
        _check_size(max(declared, buffer.tell()), is_json, limits)
        _hold(request, buffer.tell())
    if not compression:
        return Body(buffer.getvalue(), bool(is_json))
    seconds = buffer.tell() * PACKED_BYTE_SECONDS
    body = await request.run(lambda: _unpacked(buffer.getvalue(), compression, is_json, limits), seconds)
    _hold(request, len(body.data))
    return body


def _compression(request: ServiceRequest) -> str:
    """Empty if there is none."""
    if b"content-encoding" not in request.scope["header_of"]:
        return ""
    encoding = ", ".join(request.headers.getlist("content-encoding")).lower()
    if encoding not in ("", "identity", *UNPACKERS):
        hint = "Use gzip or deflate."
        raise Refusal("unsupported_encoding", f"The Content-Encoding `{encoding}` is not read.", hint=hint)
    return encoding if encoding in UNPACKERS else ""


def _unpacked(packed: bytes, compression: str, is_json: bool | None, limits: Limits) -> Body:
    if is_json is None:
        with suppress(zlib.error):  # the unpacker reports it
            is_json = _opens_as_json(zlib.decompressobj(GZIP_OR_ZLIB).decompress(packed[:SMALL_BODY_BYTES], 1024))
    limit = min(limits.max_json_bytes if is_json else limits.max_upload_bytes, limits.max_decompressed_bytes)
    return Body(UNPACKERS[compression](packed, limit, code="invalid_request"), bool(is_json))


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
