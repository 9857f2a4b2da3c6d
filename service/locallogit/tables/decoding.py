"""Bytes to UTF-8."""

import codecs
import math

from charset_normalizer import from_bytes

from locallogit.errors import Refusal
from locallogit.schemas.common import Notice
from locallogit.tables.memory import reserve
from locallogit.tables.sheet import unreadable
from locallogit.tables.spellings import quoted

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HINT = "Save it as CSV, JSON, Parquet or xlsx. If it is text, name its encoding, as in encoding=utf-16-le."


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[Notice]]:
    reserve("cells", len(data))
    if not data.isascii():  # decoded, it may take four times the room, of which half is free again for the table
        reserve("cells", 2 * len(data))
        reserve("table", 2 * len(data))
    warnings = []
    if encoding:
        data = _transcode(data, encoding)
    else:
        # A table is not prose, so its text is not scored: what counts is that all of the bytes decode.
        match = from_bytes(
            data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise unreadable("The file is not text in UTF-8, UTF-16 or Windows-1252.", _HINT)
        if match.encoding != "utf_8":
            data = _transcode(data, match.encoding)
        if match.encoding == "cp1252":
            detail = "The file is not UTF-8, and was read as Windows-1252. If letters look wrong, set `encoding`."
            warnings.append(Notice(code="encoding", detail=detail))
    if (position := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, position) + 1
        raise unreadable(f"The file is not text: line {line} holds a zero byte.", _HINT)
    return data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a"), warnings  # DOS ends a file with Ctrl-Z


def _transcode(data: bytes, encoding: str) -> bytes:
    try:
        # These are no character sets, and decode in quadratic time.
        if codecs.lookup(encoding).name in ("idna", "punycode"):
            raise LookupError(encoding)
        return data.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise unreadable(f"Line {line} is not valid {encoding}.", "Change `encoding`, or leave it out.") from error
    except (LookupError, ValueError) as error:
        detail = f"{quoted(encoding)} is not an encoding that the file can be read in."
        raise Refusal("invalid_request", detail, hint="Try utf-8, utf-16, cp1252 or iso-8859-2.") from error
