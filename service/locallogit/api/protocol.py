"""uvicorn's HTTP/1.1, with three gaps closed.

It drops the body beside an `Upgrade`, reads a head of any size, and waits for ever on a client that has gone quiet,
unless that is straight after an answer. Only public callbacks are extended. uvicorn's h11 lacks the first two gaps,
but makes a single prediction cost half as much again.
"""

import asyncio
import re
from typing import Literal

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from locallogit.api.problems import PROBLEM_TYPE, describe
from locallogit.errors import Refusal

LEAST_BYTES_A_SECOND = 500  # or a trickle would hold a connection, and its body's memory, as well as silence does
LOOKS = 10  # at a connection, in the time that it may stall
MAX_HEAD_BYTES = 2**20
END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)


class Http(HttpToolsProtocol):
    _reading: Literal["nothing", "head", "body"] = "nothing"
    _head_bytes = 0
    _held_back = b""
    _unanswered = 0  # requests
    _awaited: Literal["request", "rest", "reader"] | None = "request"  # of the client, at the last look
    _lag = 0.0  # seconds by which the client is behind the least rate
    _received = _unsent = 0  # bytes: since the last look, and at it

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._settings = self.app_state["settings"]
        self._pause = min(self._settings.stall_seconds, self._settings.idle_seconds) / LOOKS
        self._next_look = self.loop.call_later(self._pause, self._look)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        super().connection_lost(exc)

    def _look(self) -> None:
        """Hang up on a client that keeps us waiting. Looks are counted, so that it is not blamed for our own stall."""
        self._next_look = self.loop.call_later(self._pause, self._look)
        unsent, before = self.transport.get_write_buffer_size(), self._awaited
        if unsent:
            self._awaited, moved = "reader", abs(self._unsent - unsent)
        elif (self._reading != "nothing" or self._held_back) and self.transport.is_reading():
            self._awaited, moved = "rest", self._received
        else:
            self._awaited, moved = None if self._unanswered else "request", 0
        self._received, self._unsent = 0, unsent
        is_same_wait = before and before == self._awaited
        self._lag = max(self._lag + self._pause - moved / LEAST_BYTES_A_SECOND, 0) if is_same_wait else 0

        if self._awaited != "rest":
            if self._lag >= self._settings.idle_seconds:
                self.transport.abort()
        elif self._lag >= self._settings.stall_seconds:
            if self._unanswered == (self._reading == "body"):  # no other answer is due, and it has had none
                self.transport.write(_stalled(self._settings.stall_seconds))
            self.transport.close()

    def on_response_complete(self) -> None:
        self._unanswered -= 1
        self._awaited = None
        super().on_response_complete()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._reading != "body":
            self._head_bytes += len(data)
        super().data_received(self._without_upgrade(data) if self._reading == "nothing" else data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")

    def _without_upgrade(self, data: bytes) -> bytes:
        """Java's client offers HTTP/2 by default. The parser gets a head once it is whole, and with no such offer."""
        data, self._held_back = self._held_back + data, b""
        if end := END_OF_HEAD.search(data):
            return UPGRADE_HEADER.sub(b"", data[: end.start()]) + data[end.start() :]
        if not data.lstrip()[:1].isalpha():  # no method, so let the parser refuse it now
            return data
        self._held_back = data
        return b""

    def on_message_begin(self) -> None:
        self._reading = "head"
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():  # a CONNECT, or an offer sent on the heels of another request
            raise ValueError("The parser would skip the body.")  # uvicorn answers 400
        self._reading, self._head_bytes = "body", 0
        self._unanswered += 1
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._reading = "nothing"
        super().on_message_complete()


def _stalled(seconds: float) -> bytes:
    detail = f"The request stopped, or came at under {LEAST_BYTES_A_SECOND} bytes a second, for {seconds:g} s."
    problem = describe(Refusal("request_stalled", detail, hint="Check its Content-Length, and send it again."))
    body = problem.model_dump_json(exclude_none=True).encode()
    head = f"HTTP/1.1 408 Request Timeout\r\ncontent-type: {PROBLEM_TYPE}\r\ncontent-length: {len(body)}\r\n"
    return f"{head}connection: close\r\n\r\n".encode() + body
