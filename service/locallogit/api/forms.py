"""The file in a request: the body itself, or the part of a form named `file`.

Starlette's forms would spool it to disk, decode a part with no file name as text, and accept a form that is cut short.
"""

import io
from math import inf

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from locallogit.api.bodies import receive_body
from locallogit.api.request import ServiceRequest
from locallogit.api.strict import Shape, from_text
from locallogit.errors import Refusal
from locallogit.jobs.tasks import DataFile
from locallogit.schemas.datasets import ReadOptions

FORM_TYPE = "multipart/form-data"
MAX_PARTS = 10_000  # `types` may be given for each column
FORM_HINT = "Send it as curl -F file=@NAME does, or as the whole body."


async def receive_file(request: ServiceRequest, shape: type[Shape]) -> tuple[DataFile, Shape]:
    body = await receive_body(request, is_json=False)
    return await body.parse(request, lambda data: sent_file(request, data, shape))


def sent_file(request: ServiceRequest, body: bytes, shape: type[Shape]) -> tuple[DataFile, Shape]:
    """The file, and the options from the query and the rest of the form, some of which may say how to read it."""
    fields, filename = request.query_params.multi_items(), None
    content_type = request.headers.get("content-type") or None
    media_type, parameters = parse_options_header(content_type)
    if media_type.decode("latin-1").lower() == FORM_TYPE:
        parts = _form_parts(body, parameters.get(b"boundary"))
        files = [part for part in parts if part.field_name == b"file"]
        if len(files) != 1:
            raise Refusal("invalid_request", f"The form has {len(files)} parts named `file`, not one.", hint=FORM_HINT)
        (file,) = files
        body, content_type = _content(file), file.content_type
        filename = _text(file.file_name) if isinstance(file, File) else None
        fields += [(_text(part.field_name), _text(_content(part))) for part in parts if part is not file]
    options = from_text(shape, fields)
    reading = ReadOptions(**options.model_dump(include=set(ReadOptions.model_fields)))
    return DataFile(data=body, options=reading, filename=filename, content_type=content_type), options


def _form_parts(body: bytes, boundary: bytes | None) -> list[Field | File]:
    parts: list[Field | File] = []
    ended: list[bool] = []

    def keep(part: Field | File) -> None:
        parts.append(part)
        if len(parts) > MAX_PARTS:
            raise Refusal("limit_exceeded", f"The form has more than {MAX_PARTS:,} parts.")

    try:
        parser = FormParser(
            FORM_TYPE, keep, keep, lambda: ended.append(True), boundary, config={"MAX_MEMORY_FILE_SIZE": inf}
        )
        for start in range(0, len(body), 2**20):  # short steps, so that other threads get their turn
            parser.write(body[start : start + 2**20])
        parser.finalize()
    except (FormParserError, ValueError) as error:
        raise Refusal("invalid_request", "The multipart form is malformed.", hint=FORM_HINT) from error
    if not ended:
        raise Refusal("invalid_request", "The multipart form is cut short.", hint=FORM_HINT)
    return parts


def _content(part: Field | File) -> bytes:
    if isinstance(part, Field):
        return part.value or b""
    assert isinstance(part.file_object, io.BytesIO)
    return part.file_object.getvalue()


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")
