"""Logs as JSON lines on standard error. They hold nothing that a caller sent, so an exception loses its text."""

import logging
import sys
import threading
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson

logger = logging.getLogger(__name__)

TRUSTED_LOGGERS = ("locallogit", "uvicorn")  # other libraries may quote their input
LINES_A_WRITE = 8  # under the 4 KiB that a pipe keeps whole when workers share it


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
    threading.excepthook = lambda failure: logger.error("A thread failed", exc_info=failure.exc_value)


def log_requests(lines: list[dict[str, object]]) -> None:
    """Written directly: a `logging` record would add an eighth to the cost of a single prediction."""
    if logger.isEnabledFor(logging.INFO):
        with suppress(OSError):  # a full or closed log must not fail the request
            for start in range(0, len(lines), LINES_A_WRITE):
                sys.stderr.write(b"\n".join(map(orjson.dumps, lines[start : start + LINES_A_WRITE])).decode() + "\n")
