"""Requests, their retries, and waiting for jobs."""

import random
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from functools import cache
from types import UnionType
from typing import IO, Any, TypeVar
from urllib.request import getproxies
from uuid import uuid4

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError
from socksio import SOCKSError

from locallogit import __version__
from locallogit.client.errors import (
    Cancelled,
    Forbidden,
    InvalidInput,
    ServiceError,
    Unreachable,
    error_from,
    foreign_answer,
    refusal_in,
)
from locallogit.client.values import to_query
from locallogit.schemas.jobs import Job

Shape = TypeVar("Shape", bound=BaseModel)
Progress = Callable[[float], object]  # is given the share done, from 0 to 1

RETRIED_STATUSES = (429, 502, 503)  # not 504: the work outlasted a proxy's patience, and would again
DROPPED = (httpx.NetworkError, httpx.RemoteProtocolError)
LONGEST_RETRY_AFTER = 60.0
POLL_RETRIES = 20  # about a minute: a job outlives a restart of the service, and so should the wait for it


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, object] = field(default_factory=dict)
    json: bytes | None = None
    file: tuple[str, IO[bytes]] | None = None  # its name, and its content, which is rewound for each try
    headers: Mapping[str, str] = field(default_factory=dict)
    creates: bool = False


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float | None, retries: int, http: httpx.Client | None):
        self._base = _base_url(url)
        self.url = str(self._base.copy_with(userinfo=b"")).rstrip("/")
        self._headers = {"User-Agent": f"locallogit/{__version__}"}
        if key := (key or "").strip():
            if not re.fullmatch(r"[ -~]+", key):  # httpx would quote the key in its complaint
                raise InvalidInput("invalid_request", "A key holds only printable ASCII characters.")
            self._headers["Authorization"] = f"Bearer {key}"
        self._http = http or _http_for(self._base, timeout)
        self._retries = retries
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def send(self, request: Request, *, retries: int | None = None, sent: Progress | None = None) -> httpx.Response:
        """Any request may be repeated: one that creates carries an Idempotency-Key, and no other adds anything."""
        built = self._build(request, sent)
        retries = self._retries if retries is None else retries
        attempt, may_be_done = 0, False
        while True:
            pause = min(0.25 * 2 ** min(attempt, 4), 4.0) * random.uniform(0.75, 1.25)
            try:
                response = self._http.send(built)
            except (httpx.TransportError, SOCKSError) as error:
                refused = isinstance(error, httpx.ConnectError)
                # A service that has never answered is not running, and waiting would only delay saying so.
                if attempt >= retries or not isinstance(error, DROPPED) or (refused and not self._has_answered):
                    raise self._unreachable(error) from error
                may_be_done |= not refused
            else:
                self._has_answered = True
                status = response.status_code
                if response.is_success or (may_be_done and (request.method, status) == ("DELETE", 404)):
                    return response
                asked = _retry_after(response)
                if attempt >= retries or status not in RETRIED_STATUSES or asked > LONGEST_RETRY_AFTER:
                    raise refusal_in(response)
                may_be_done |= status != 429
                pause = max(pause, asked)
            time.sleep(pause)
            attempt += 1

    def perform(self, request: Request, progress: Progress | None) -> httpx.Response:
        """Long work: as a job if its progress is wanted, and otherwise as a request, which ends with its connection."""
        if progress is None:
            return self.send(request)
        try:
            accepted = self.send(replace(request, headers={**request.headers, "Prefer": "respond-async"}, creates=True))
        except Forbidden:  # the predict key starts no jobs
            response = self.send(request)
        else:
            response = self._follow(parse(Job, accepted), progress)
        progress(1.0)
        return response

    def _follow(self, job: Job, progress: Progress) -> httpx.Response:
        path, start = f"/v1/jobs/{job.id}", time.monotonic()
        try:
            while job.finished_at is None:
                progress(job.progress)
                time.sleep(min(0.001 + (time.monotonic() - start) / 10, 0.25))  # late by a tenth at most
                job = parse(Job, self.send(Request("GET", path), retries=self._retries and POLL_RETRIES))
            if job.error:
                raise error_from(job.error)
            if job.result_url is None:
                raise Cancelled("cancelled", f"Job {job.id} was cancelled.")
            return self.send(Request("GET", job.result_url))
        finally:  # cancels the job after Ctrl-C or an error, and otherwise erases the result or error that it holds
            if job.finished_at is None or job.error or job.result_url == f"{path}/result":
                with suppress(ServiceError):
                    self.send(Request("DELETE", path), retries=0)

    def _build(self, request: Request, sent: Progress | None) -> httpx.Request:
        headers = {**self._headers, **request.headers}
        if request.json is not None:
            headers["Content-Type"] = "application/json"
        if request.creates:
            headers["Idempotency-Key"] = uuid4().hex
        built = self._http.build_request(
            request.method,
            str(self._base).rstrip("/") + request.path,
            params=to_query(request.query) or None,
            content=request.json,
            files=request.file and {"file": (*request.file, "application/octet-stream")},
            headers=headers,
        )
        if sent and isinstance(built.stream, httpx.SyncByteStream):
            built.stream = _Counted(built.stream, int(built.headers["Content-Length"]), sent)
        return built

    def _unreachable(self, error: Exception) -> Unreachable:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError | SOCKSError):
            hint = "Start it with `locallogit serve`, or set LOCALLOGIT_URL to where it runs."
            if self._http.trust_env and (variables := _proxy_variables()):
                hint += f" Or a proxy is at fault: check {variables}."
            detail = f"Cannot reach the service at {self.url}: {str(error).rstrip('.')}."
            return Unreachable("unreachable", detail, hint)
        if isinstance(error, httpx.TimeoutException):
            return Unreachable("timeout", f"The service at {self.url} did not answer in time.", "Raise `timeout`.")
        return Unreachable("unreachable", f"The connection to {self.url} broke: {str(error).rstrip('.')}.")


_adapter: Any = cache(TypeAdapter)


def parse(shape: type[Shape] | UnionType, response: httpx.Response) -> Shape:
    try:
        answer: Shape = _adapter(shape).validate_json(response.content)
        return answer
    except ValidationError as error:
        raise foreign_answer(response) from error


@dataclass
class _Counted(httpx.SyncByteStream):
    chunks: Iterable[bytes]
    size: int
    progress: Progress

    def __iter__(self) -> Iterator[bytes]:
        done = 0
        for chunk in self.chunks:
            yield chunk
            done += len(chunk)
            self.progress(done / self.size)


def _base_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        base = httpx.URL(url if "://" in url else f"http://{url}")
        if base.scheme in ("http", "https") and base.host and (base.port or 0) < 2**16 and not base.query:
            return base
    raise InvalidInput("invalid_request", f"{url!r} is not a service's URL.", "Write it as http://HOST:PORT.")


def _http_for(base: httpx.URL, timeout: float | None) -> httpx.Client:
    try:
        return httpx.Client(
            timeout=httpx.Timeout(timeout, connect=min(timeout or 10, 10)),
            # Loading the certificate authorities is the slowest part of a start, and plain HTTP needs none.
            verify=base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # Data meant for this machine must not leave it through HTTP_PROXY.
            trust_env=not re.fullmatch(r"localhost|127(\.\d+){3}|::1", base.host),
        )
    except (ValueError, httpx.InvalidURL):  # their text may quote the proxy's login
        detail = f"A proxy setting cannot be read: {_proxy_variables()}."
        hint = "Write a proxy as http://HOST:PORT or socks5://HOST:PORT, or unset it."
        raise InvalidInput("invalid_request", detail, hint) from None


def _proxy_variables() -> str:
    return ", ".join(sorted(f"{scheme.upper()}_PROXY" for scheme in getproxies()))


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds those, or a date."""
    value = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return float(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0
