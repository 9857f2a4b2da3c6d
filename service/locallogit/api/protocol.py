"""uvicorn's HTTP/1.1, with two gaps closed: it drops the body beside an `Upgrade`, and reads a head of any size."""

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20


class Http(HttpToolsProtocol):
    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self._feed(data)
        except (HttpParserError, HttpParserUpgrade):
            return self.send_400_response("The request is not valid HTTP/1.1.")
        self._head_bytes = self._head_bytes + len(data) if self.scope and "path" not in self.scope else 0
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The request's headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")
        return None

    def _feed(self, data: bytes) -> None:
        """Java's client offers HTTP/2 by default, and the parser stops at the offer. So start again without it."""
        while True:
            try:
                return self.parser.feed_data(data)
            except HttpParserUpgrade as upgrade:
                if not self._should_upgrade():  # a CONNECT
                    raise
                line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.scope["http_version"].encode())
                headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
                data = b"\r\n".join([line, *headers, b"", data[upgrade.args[0] :]])
                self.parser = HttpRequestParser(self)

    def _should_upgrade(self) -> bool:
        """uvicorn starts no work on a request for which this holds."""
        return any(name == b"upgrade" for name, _ in self.headers)
