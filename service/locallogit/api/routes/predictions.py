"""Predictions. The route reads its own query and body, which may be JSON or a file."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from fastapi import Response

from locallogit.api.bodies import receive_body
from locallogit.api.description import AS_JOB, FILE_CONTENT, content, gives, reads, without_defaults
from locallogit.api.examples import Json
from locallogit.api.forms import sent_file
from locallogit.api.preferences import accepted_format
from locallogit.api.request import JSON_TYPE, ServiceRequest
from locallogit.api.routing import strict_router
from locallogit.api.strict import from_json, from_text, given_twice, parse_object, too_many_rows
from locallogit.encoding.encoding import Queries
from locallogit.encoding.marking import with_offer_to_mark
from locallogit.errors import Refusal
from locallogit.jobs.tasks import DataFile, PredictTask, answer_predictions, released, seconds_to_answer
from locallogit.models.prediction import Predictions
from locallogit.models.prediction import predict as predict_queries
from locallogit.progress import checkpoint
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import (
    MEDIA_TYPES,
    BatchOptions,
    PredictionList,
    PredictOptions,
    PredictRequest,
)
from locallogit.store.callers import beyond_predict_key
from locallogit.store.models import StoredModel

router = strict_router("/v1/models/{model_id}", "Predictions")

CSV_TYPE, PARQUET_TYPE = MEDIA_TYPES["csv"], MEDIA_TYPES["parquet"]
VAGUE_TYPES = ("", "application/x-www-form-urlencoded", "text/plain", "application/octet-stream")
FEW_ROWS = 32  # are encoded on the event loop

Asked = tuple[PredictRequest, DataFile | None]


class FileOptions(ReadOptions, BatchOptions):
    """With a file as the body, the options travel in the query or the form."""


def _described() -> Json:
    fields = without_defaults(FileOptions.model_json_schema()["properties"])
    query = [
        {"name": name, "in": "query", "description": field.get("description", ""), "schema": field}
        for name, field in fields.items()
    ]
    forms = content(PredictRequest) | FILE_CONTENT
    return AS_JOB | reads(forms) | {"parameters": [*query, *AS_JOB["parameters"]]}


@router.post(
    "/predict", response_model=PredictionList, responses=gives(CSV_TYPE, PARQUET_TYPE), openapi_extra=_described()
)
async def predict(request: ServiceRequest, model_id: str) -> Response:
    """A probability with its interval for each row, in order: from `rows`, a stored dataset, or a file.

    `Accept` picks JSON, CSV or Parquet. With a file, the options go in the query.
    """
    answer_format = accepted_format(request.header(b"accept"))
    in_query = {}
    if request.scope["query_string"]:
        in_query = from_text(FileOptions, request.query_params.multi_items()).model_dump(exclude_unset=True)
    body = await receive_body(request, _holds_json(request, in_query))
    asked, file = await body.parse(request, partial(_read_json if body.is_json else _read_file, request, in_query))
    is_small, sees_rows = body.is_small, request.sees_rows
    del body  # a form holds a second copy of the file
    if not sees_rows:
        if asked.dataset_id is not None:
            raise beyond_predict_key("use `dataset_id`")
        if asked.explain:  # by its id, since an alias may move on to a model that is closed to this key
            model_id = (await request.model_to_study(model_id)).id

    is_batch = asked.dataset_id is not None or asked.keep or asked.invalid_rows == "mark"
    if asked.rows is None or is_batch or answer_format != "json" or request.wants_job:
        task = PredictTask(model_id=model_id, request=asked, format=answer_format, file=file, counts=sees_rows)
        return await request.perform(task)
    stored = await request.model(model_id)
    answer = partial(answer_predictions, stored, options=asked, counts=sees_rows)
    try:
        return await answer_rows(request, is_small, stored, asked.rows, asked, answer)
    except Refusal as refusal:
        raise with_offer_to_mark(refusal) from None


async def answer_rows(
    request: ServiceRequest,
    is_small: bool,
    stored: StoredModel,
    rows: list[dict[str, Any]],
    options: PredictOptions,
    answer: Callable[[Predictions], bytes],
) -> Response:
    """Answer at once if that is quicker than handing over to a thread, and otherwise queue the rows by their cost."""
    model = stored.model

    def encode() -> Queries:
        return model.encoding.queries(model.encoding.table_from_rows(rows))

    def respond(queries: Queries) -> Response:
        whole = [predict_queries(model, queries, options)]
        written = released(whole, lambda parts: answer(*parts), stored, request.store, request.sees_rows, options)
        return Response(written, media_type=JSON_TYPE)

    if len(rows) > FEW_ROWS or not is_small:
        return await request.run(lambda: respond(encode()), seconds_to_answer(model.encoding, rows, options, "json"))
    await request.keep_in_step()
    queries = encode()
    if not model.is_quick(queries, options):
        return await request.run(lambda: respond(queries), 0)
    await request.keep_in_step()
    response = respond(queries)
    await request.keep_in_step()
    return response


def _holds_json(request: ServiceRequest, in_query: Mapping[str, object]) -> bool | None:
    """Whether the body is a JSON request or a file. None if its label cannot tell: curl labels both alike."""
    media_type = request.header(b"content-type").partition(";")[0].strip().lower()
    if "format" in in_query:
        return False
    return None if media_type in VAGUE_TYPES else media_type == JSON_TYPE


def _read_json(request: ServiceRequest, in_query: Mapping[str, object], data: bytes) -> Asked:
    document = parse_object(data, request.limits)
    checkpoint()  # parsing and checking each hold the interpreter's lock throughout
    for name in in_query:
        if name in document:
            raise given_twice(name)
        if name in ReadOptions.model_fields:
            raise Refusal("invalid_request", f"The option `{name}` applies only when the body is a file.")
    if isinstance(rows := document.get("rows"), list) and len(rows) > request.limits.max_json_rows:
        raise too_many_rows(request.limits)
    return from_json(PredictRequest, {**document, **in_query}, data="rows"), None


def _read_file(request: ServiceRequest, _: Mapping[str, object], data: bytes) -> Asked:
    file, options = sent_file(request, data, FileOptions)
    return PredictRequest(**options.model_dump(include=set(BatchOptions.model_fields))), file
