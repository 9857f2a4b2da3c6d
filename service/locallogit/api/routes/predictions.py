"""Predictions, and grids of them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Response

from locallogit.api.access import Role, beyond_predict_key
from locallogit.api.call import JSON_TYPE, SMALL_BODY_BYTES, Call, PlainCall, QueryCall
from locallogit.api.files import sent_file
from locallogit.api.openapi import gives, takes
from locallogit.api.options import BYTE_ORDER_MARK, from_json, from_text, given_twice, parse_object, too_many_rows
from locallogit.api.pooling import MAX_ROWS, Ticket
from locallogit.encoding.encoding import Queries
from locallogit.errors import Refusal
from locallogit.jobs.tasks import MEDIA_TYPES, AnswerFormat, DataFile, PredictTask, answer_predictions
from locallogit.models.base import Model
from locallogit.models.effects import effects
from locallogit.models.prediction import Predictions
from locallogit.models.prediction import predict as predict_queries
from locallogit.progress import Cancelled, Watcher, watched_by
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import Effects, EffectsRequest, PredictionList, PredictOptions, PredictRequest

router = APIRouter(prefix="/v1/models/{model_id}", tags=["Predictions"])

CSV_TYPE, PARQUET_TYPE = MEDIA_TYPES["csv"], MEDIA_TYPES["parquet"]
FORMAT_OF_TYPE: dict[str, AnswerFormat] = {
    JSON_TYPE: "json",
    CSV_TYPE: "csv",
    PARQUET_TYPE: "parquet",
    "application/parquet": "parquet",
    "application/x-parquet": "parquet",
    "*/*": "json",
    "application/*": "json",
    "text/*": "csv",
}
VAGUE_TYPES = ("", "application/x-www-form-urlencoded", "text/plain", "application/octet-stream")
ROWS_READ_ON_LOOP = 32


class FileOptions(ReadOptions, PredictOptions):
    """With a file as the body, the options travel in the query or the form."""


@router.post("/predict", response_model=PredictionList, responses=gives(CSV_TYPE, PARQUET_TYPE))
@takes(query=FileOptions, body=PredictRequest, file=True, job=True)
async def predict(call: QueryCall, model_id: str) -> Response:
    """A probability with its interval for each row, in order: from `rows`, a stored dataset, or a file.

    `Accept` picks JSON, CSV or Parquet. With a file, the options go in the query.
    """
    answer_format = _accepted_format(call.headers.get(b"accept", b""))
    in_query = call.query_options(FileOptions).model_dump(exclude_unset=True) if call.query else {}
    await call.read_body(_holds_json(call, in_query))
    counts = call.role is Role.OWNER
    request, file = await call.parse(lambda: (_read_json(call, in_query), None) if call.is_json else _read_file(call))
    if call.role is not Role.OWNER and (request.explain or request.dataset_id is not None):
        raise beyond_predict_key("use `explain`" if request.explain else "use `dataset_id`")

    if request.rows is None or request.dataset_id is not None or answer_format != "json" or call.wants_job:
        task = PredictTask(model_id=model_id, request=request, format=answer_format, file=file, counts=counts)
        return await call.perform(task)
    stored = await call.model(model_id)
    return await answer_rows(
        call,
        stored.model,
        request.rows,
        request,
        lambda found: answer_predictions(stored, found, request, counts=counts),
    )


async def answer_rows(
    call: Call,
    model: Model,
    rows: list[dict[str, Any]],
    options: PredictOptions,
    answer: Callable[[Predictions], bytes],
) -> Response:
    """Answer at once if that is quicker than handing over to a thread; a few rows never wait behind long work."""

    def encode() -> Queries:
        return model.encoding.queries(model.encoding.table_from_rows(rows))

    def answer_alone(queries: Queries) -> bytes:
        return answer(predict_queries(model, queries, options))

    if len(rows) > ROWS_READ_ON_LOOP or call.body_size > SMALL_BODY_BYTES:
        return Response(await call.run_long(lambda: answer_alone(encode())), media_type=JSON_TYPE)
    queries = encode()
    if model.is_quick(queries, options):
        # A row that is off a model's surface needs an exact fit after all, which stops at its first checkpoint.
        with suppress(Cancelled), watched_by(Watcher(cancelled=True)):
            return Response(answer_alone(queries), media_type=JSON_TYPE)
    if len(rows) > MAX_ROWS:
        return Response(await call.run_long(lambda: answer_alone(queries)), media_type=JSON_TYPE)
    pool, ticket = call.service.pool, Ticket(model, queries, options)
    with pool.holding(ticket):
        body = await call.run(call.service.short_lane, lambda: answer(pool.redeem(ticket)))
    return Response(body, media_type=JSON_TYPE)


def _holds_json(call: Call, in_query: Mapping[str, object]) -> Callable[[bytes], bool] | bool:
    """Whether the body is a JSON request or a file. curl labels both alike, so then the first character tells."""
    media_type = call.header(b"content-type").partition(";")[0].strip().lower()
    if "format" in in_query:
        return False
    return _opens_as_json if media_type in VAGUE_TYPES else media_type == JSON_TYPE


def _opens_as_json(start: bytes) -> bool:
    return start[:1024].removeprefix(BYTE_ORDER_MARK).lstrip()[:1] in (b"{", b"[", b"")


def _read_json(call: Call, in_query: Mapping[str, object]) -> PredictRequest:
    document = parse_object(call.take_body(), call.limits)
    for name in in_query:
        if name in document:
            raise given_twice(name)
        if name in ReadOptions.model_fields:
            raise Refusal("invalid_request", f"The option `{name}` applies only when the body is a file.")
    if isinstance(rows := document.get("rows"), list) and len(rows) > call.limits.max_json_rows:
        raise too_many_rows(call.limits)
    return from_json(PredictRequest, {**document, **in_query}, data="rows")


def _read_file(call: Call) -> tuple[PredictRequest, DataFile]:
    file = sent_file(call.take_body(), call.header(b"content-type"))
    options = from_text(FileOptions, call.query_fields() + file.fields)
    reading = ReadOptions(**options.model_dump(include=set(ReadOptions.model_fields)))
    return (
        PredictRequest(**options.model_dump(include=set(PredictOptions.model_fields))),
        DataFile(data=file.data, options=reading, filename=file.filename, content_type=file.content_type),
    )


@lru_cache(maxsize=32)
def _accepted_format(accept: bytes) -> AnswerFormat:
    offers = []
    for item in (accept.decode("latin-1") or "*/*").lower().replace(" ", "").split(","):
        media_type, *parameters = item.split(";")
        quality = next((parameter[2:] for parameter in parameters if parameter.startswith("q=")), "1")
        if media_type in FORMAT_OF_TYPE and quality.strip("0."):
            offers.append((quality.rstrip("0."), "*" not in media_type, FORMAT_OF_TYPE[media_type]))
    if not offers:
        raise Refusal(
            "not_acceptable",
            "`Accept` names no type that predictions come in.",
            hint=f"Ask for {JSON_TYPE}, {CSV_TYPE} or {PARQUET_TYPE}.",
        )
    return max(offers, key=lambda offer: offer[:2])[2]  # qualities, from "0.001" to "1", sort as text


@router.post("/effects", response_model=Effects)
@takes(body=EffectsRequest)
async def get_effects(call: PlainCall, model_id: str) -> Response:
    """Predictions on a grid over one or two columns, with the others held fixed."""
    request = await call.json_options(EffectsRequest)
    stored = await call.model(model_id)
    return await call.compute(lambda: effects(stored.model, stored.id, request, call.limits))
