"""The warnings of a batch of predictions, read from an answer in any format without parsing its rows."""

import csv
import io
import re

from pydantic import ConfigDict, TypeAdapter

from locallogit.schemas.common import Notice

_NOTICES = TypeAdapter(list[Notice], config=ConfigDict(defer_build=True))


def warnings_in(content: bytes, answer_format: str) -> list[Notice]:
    return {"json": _in_json, "csv": _in_csv, "parquet": _in_parquet}[answer_format](content)


def _in_json(content: bytes) -> list[Notice]:
    """They come just before the predictions. A quote inside a text is escaped, so neither key can occur there."""
    _, found, listed = content[: content.index(b',"predictions":')].partition(b'"warnings":')
    return _NOTICES.validate_json(listed) if found else []


def _in_csv(content: bytes) -> list[Notice]:
    first = next(csv.DictReader(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")), {})
    pairs = re.findall(r"(.+?) \[([a-z_]+)\](?: |$)", first.get("warnings") or "", re.DOTALL)
    return [Notice(code=code, detail=detail) for detail, code in pairs]


def _in_parquet(content: bytes) -> list[Notice]:
    from pyarrow import parquet, py_buffer

    listed = (parquet.read_metadata(py_buffer(content)).metadata or {}).get(b"warnings")
    return _NOTICES.validate_json(listed) if listed else []
