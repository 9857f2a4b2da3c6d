"""Logs as JSON lines on standard error. They hold nothing that a caller sent, so an exception loses its text."""

import asyncio
import logging
import sys
import threading
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson

TRUSTED_LOGGERS = ("locallogit", "uvicorn")  # other libraries may quote their input
FLUSH_SECONDS = 0.05


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        trusted = record.name.startswith(TRUSTED_LOGGERS)
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage() if trusted else f"Message withheld, from {record.filename}:{record.lineno}",
        }
        if request_id := getattr(record, "request_id", None):
            line["request_id"] = request_id
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = type(error).__name__
            line["traceback"] = [
                f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
                for frame, number in traceback.walk_tb(error.__traceback__)
            ]
        return orjson.dumps(line).decode()


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in TRUSTED_LOGGERS:
        logging.getLogger(name).setLevel(level.upper())
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: logging.getLogger(__name__).error(
        "A thread failed", exc_info=failure.exc_value
    )


class RequestLog:
    """A line for each request. Lines are written in batches: `logging` would cost a tenth of a single prediction."""

    def __init__(self, level: str) -> None:
        self._enabled = level in ("debug", "info")
        self._lines: list[bytes] = []

    def add(self, **fields: object) -> None:
        if not self._enabled:
            return
        if not self._lines:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        line = {"time": datetime.now(UTC), "level": "info", "message": "request", **fields}
        self._lines.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
        if len(self._lines) >= 12:  # a pipe keeps a write whole up to 4 kB, so workers' lines do not interleave
            self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):  # a full or closed log must not fail the request
            sys.stderr.buffer.write(b"".join(lines))
            sys.stderr.buffer.flush()
