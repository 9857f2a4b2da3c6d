"""Unpacking input without letting it grow past the limits."""

import gzip
import io
import zlib

import numpy as np

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.tables.memory import reserve

BYTES_A_CELL = 8
_BYTES_TO_TYPE_A_CELL = 12
_STEP = 2**22
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def gunzip(data: bytes, max_bytes: int, *, code: str = "unreadable_file") -> bytes:
    """`code` is the refusal for data that is not whole gzip."""
    try:
        # Measuring first means that a bomb is refused with none of it kept.
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while stream.read(_STEP):
                _go_on_within(stream.tell(), max_bytes)
            size = stream.tell()
            reserve("file", size)
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(
            code, "The gzip data is damaged or cut short.", hint="Send it with curl --data-binary."
        ) from error


def inflate(data: bytes, max_bytes: int, *, code: str) -> bytes:
    """As `gunzip`, for what HTTP calls deflate, which is zlib's format."""
    stream, size, step = zlib.decompressobj(), 0, _STEP // 1024  # a byte unpacks to about 1,000 at most
    try:
        for start in range(0, len(data), step):
            size += len(stream.decompress(data[start : start + step]))
            _go_on_within(size, max_bytes)
            if stream.unused_data:
                raise zlib.error("data follows the end")
        return zlib.decompress(data, bufsize=size)
    except zlib.error as error:
        raise Refusal(code, "The deflate data is damaged, cut short, or not in zlib's format.") from error


def _go_on_within(size: int, max_bytes: int) -> None:
    progress.checkpoint()
    if size > max_bytes:
        raise Refusal("too_large", f"Once decompressed, the data is over the limit of {max_bytes:,} bytes.")


def check_nesting(data: bytes, limits: Limits) -> None:
    marks = data.translate(None, _NOT_STRUCTURE)
    if marks.count(b"[") + marks.count(b"{") <= limits.max_nesting:
        return
    if b"\\" in data:
        marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    depth, in_string = 0, False
    for start in range(0, len(marks), _STEP):
        codes = np.frombuffer(marks[start : start + _STEP], np.uint8)
        quotes = codes == ord('"')
        inside = np.logical_xor.accumulate(quotes) ^ in_string
        opens = (codes == ord("[")) | (codes == ord("{"))
        depths = depth + np.cumsum((2 * opens.view(np.int8) - 1) * ~(inside | quotes), dtype=np.int32)
        if depths.max() > limits.max_nesting:
            raise Refusal("limit_exceeded", f"The JSON is nested deeper than the limit of {limits.max_nesting} levels.")
        depth, in_string = int(depths[-1]), bool(inside[-1])


def check_size(size: int, limits: Limits) -> None:
    if size > limits.max_decompressed_bytes:
        raise Refusal(
            "too_large",
            f"Once unpacked, the file takes at least {size:,} bytes; the limit is {limits.max_decompressed_bytes:,}.",
            hint="Send fewer rows or columns, or raise LOCALLOGIT_MAX_DECOMPRESSED_BYTES.",
        )
    reserve("cells", size)


def check_shape(rows: int, columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        raise Refusal(
            "limit_exceeded",
            f"The file has at least {columns:,} columns; the limit is {limits.max_columns:,}.",
            hint="Send only the columns that you need, or raise LOCALLOGIT_MAX_COLUMNS.",
        )
    check_size(rows * columns * BYTES_A_CELL, limits)
    reserve("table", rows * (columns + 1) * _BYTES_TO_TYPE_A_CELL)
