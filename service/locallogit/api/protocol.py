"""uvicorn's HTTP/1.1, with two gaps closed: it drops the body beside an `Upgrade`, and reads a head of any size.

Only asyncio's and httptools' callbacks are extended. uvicorn's h11 has neither gap, but makes a single prediction cost
half as much again.
"""

import re
from typing import Literal

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20
END_OF_HEAD = re.compile(rb"\r?\n\r?\n")
UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)


class Http(HttpToolsProtocol):
    _reading: Literal["nothing", "head", "body"] = "nothing"
    _head_bytes = 0
    _held_back = b""

    def data_received(self, data: bytes) -> None:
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
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._reading = "nothing"
        super().on_message_complete()
