"""The REST side of the Open Inference Protocol (KServe V2)."""

import orjson
from fastapi import Response

from locallogit import __version__
from locallogit.api.bodies import receive_body
from locallogit.api.description import content, reads
from locallogit.api.request import ServiceRequest
from locallogit.api.routes.health import ready
from locallogit.api.routes.predictions import answer_rows
from locallogit.api.routing import strict_router
from locallogit.api.strict import by_name, from_json
from locallogit.api.tensors import output_tensor, read_request
from locallogit.errors import Refusal
from locallogit.jobs.tasks import prediction_header
from locallogit.models.prediction import Predictions
from locallogit.schemas.common import Options
from locallogit.schemas.datasets import ColumnType
from locallogit.schemas.open_inference import (
    Datatype,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ModelReady,
    ServerLive,
    ServerMetadata,
    ServerReady,
    TensorMetadata,
)
from locallogit.schemas.predictions import PredictOptions
from locallogit.store.callers import beyond_predict_key
from locallogit.store.models import StoredModel

router = strict_router("/v2", "Open Inference Protocol")

INPUT_TYPES: dict[ColumnType, Datatype] = {"number": "FP64", "boolean": "BOOL", "category": "BYTES", "date": "BYTES"}
OUTPUTS: dict[str, Datatype] = {
    "probability": "FP64",
    "conf_low": "FP64",
    "conf_high": "FP64",
    "log_odds": "FP64",
    "log_odds_std_error": "FP64",
    "predicted_class": "BYTES",
    "status": "BYTES",
    "flags": "BYTES",
    "causes": "BYTES",
}
WINDOW_OUTPUTS: dict[str, Datatype] = {"neighbors": "FP64", "effective_n": "FP64"}
# Clients add these for the servers that they were written for. They cannot change an answer.
CLIENT_PARAMETERS = ("binary_data_output", "content_type", "headers", "priority", "timeout")


@router.get("")
async def server_metadata() -> ServerMetadata:
    """The server's name and version."""
    return ServerMetadata(name="locallogit", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_live() -> ServerLive:
    """As `/health`."""
    return ServerLive(live=True)


@router.get("/health/ready")
async def server_ready(request: ServiceRequest) -> ServerReady:
    """As `/ready`."""
    await ready(request)
    return ServerReady(ready=True)


@router.get("/models/{model_id}")
async def model_metadata(request: ServiceRequest, model_id: str) -> ModelMetadata:
    """The tensors that a model takes and gives."""
    stored = await request.model(model_id)
    inputs = {column.name: INPUT_TYPES[column.type] for column in stored.model.encoding.describe_inputs()}
    return ModelMetadata(
        name=model_id, platform="locallogit", inputs=_described(inputs), outputs=_described(_outputs(request, stored))
    )


@router.get("/models/{model_id}/ready")
async def model_ready(request: ServiceRequest, model_id: str) -> ModelReady:
    """200 once the model is in this worker's memory, which asking brings about."""
    await request.model(model_id)
    return ModelReady(name=model_id, ready=True)


@router.post(
    "/models/{model_id}/infer", response_model=InferenceResponse, openapi_extra=reads(content(InferenceRequest))
)
async def infer(request: ServiceRequest, model_id: str) -> Response:
    """Predict from one tensor for each column, as JSON or binary. The outputs are named as a prediction's fields."""
    by_name(Options, request.query_params.multi_items())
    body = await receive_body(request)
    header_length = request.header(b"inference-header-content-length")
    asked, rows = await body.parse(request, lambda data: read_request(data, header_length, request.limits))
    given = {name: value for name, value in (asked.parameters or {}).items() if name not in CLIENT_PARAMETERS}
    options = from_json(PredictOptions, given)
    if options.explain:
        raise Refusal("invalid_request", "An explanation is no tensor.", hint="Use /v1/models/{id}/predict.")
    stored = await request.model(model_id)
    offered = _outputs(request, stored)
    names = [output.name for output in asked.outputs] if asked.outputs else list(offered)
    for name in names:
        if name in WINDOW_OUTPUTS and not request.sees_rows:
            raise beyond_predict_key(f"ask for `{name}`")
        if name not in offered:
            raise Refusal("invalid_request", f"There is no output `{name}`.", hint=f"They are {', '.join(offered)}.")

    def answer(predictions: Predictions) -> bytes:
        records = predictions.records()
        parameters = prediction_header(stored, options, predictions.interval)
        if warnings := predictions.warnings():
            parameters["warnings"] = " ".join(notice.detail for notice in warnings)
        outputs = [output_tensor(name, offered[name], records) for name in dict.fromkeys(names)]
        echoed = {} if asked.id is None else {"id": asked.id}
        return orjson.dumps({"model_name": model_id, **echoed, "parameters": parameters, "outputs": outputs})

    return await answer_rows(request, body.is_small, stored, rows, options, answer)


def _outputs(request: ServiceRequest, stored: StoredModel) -> dict[str, Datatype]:
    return OUTPUTS | WINDOW_OUTPUTS if stored.model.has_windows and request.sees_rows else OUTPUTS


def _described(tensors: dict[str, Datatype]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in tensors.items()]
