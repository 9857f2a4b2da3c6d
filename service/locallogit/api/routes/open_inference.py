"""The REST side of the Open Inference Protocol (KServe V2)."""

from typing import Any

from fastapi import Response

from locallogit import __version__
from locallogit.api.bodies import receive_body
from locallogit.api.description import content, reads
from locallogit.api.problems import unknown_option
from locallogit.api.request import ServiceRequest
from locallogit.api.routes.health import ready
from locallogit.api.routes.predictions import answer_rows
from locallogit.api.routing import strict_router
from locallogit.api.strict import by_name, from_json
from locallogit.api.tensors import Output, read_request, write_response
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
    RequestedOutput,
    ServerLive,
    ServerMetadata,
    ServerReady,
    TensorMetadata,
)
from locallogit.schemas.predictions import PredictOptions
from locallogit.store.callers import beyond_predict_key
from locallogit.store.models import StoredModel

router = strict_router("/v2", "Open Inference Protocol")

BINARY_TYPE = "application/octet-stream"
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
CLIENT_PARAMETERS = ("content_type", "headers", "priority", "timeout")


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
    given, is_binary = _parameters(asked.parameters, "binary_data_output", default=False)
    options = from_json(PredictOptions, given)
    if options.explain:
        raise Refusal("invalid_request", "An explanation is no tensor.", hint="Use /v1/models/{id}/predict.")
    stored = await request.model(model_id)
    named = asked.model_name or model_id
    if named != model_id and request.store.aliases.targets.get(named, named) != stored.id:
        detail = f"`model_name` is {named!r}, but the path names another model, {model_id!r}."
        raise Refusal("invalid_request", detail, hint="Give the same name in both.")
    outputs, headers = _chosen(request, stored, asked.outputs, is_binary), dict[str, str]()

    def answer(predictions: Predictions) -> bytes:
        parameters = prediction_header(stored, options, predictions.interval)
        if warnings := predictions.warnings():
            parameters["warnings"] = " ".join(notice.detail for notice in warnings)
        echoed = {} if asked.id is None else {"id": asked.id}
        head = {"model_name": model_id, **echoed, "parameters": parameters}
        as_json, *binary = write_response(head, outputs, predictions.records())
        if binary:
            headers.update({"Inference-Header-Content-Length": str(len(as_json)), "Content-Type": BINARY_TYPE})
        return b"".join([as_json, *binary])

    response = await answer_rows(request, body.is_small, stored, rows, options, answer)
    response.headers.update(headers)
    return response


def _parameters(sent: dict[str, Any] | None, switch: str, *, default: bool) -> tuple[dict[str, Any], bool]:
    """The parameters that bear on the numbers, and the one named `switch`, which asks for binary output."""
    given = {name: value for name, value in (sent or {}).items() if name not in CLIENT_PARAMETERS}
    if not isinstance(is_binary := given.pop(switch, default), bool):
        raise Refusal("invalid_request", f"The parameter `{switch}` must be true or false.")
    return given, is_binary


def _chosen(
    request: ServiceRequest, stored: StoredModel, asked: list[RequestedOutput] | None, is_binary: bool
) -> list[Output]:
    offered = _outputs(request, stored)
    chosen = []
    for name, sent in ({one.name: one.parameters for one in asked} if asked else dict.fromkeys(offered)).items():
        if name in WINDOW_OUTPUTS and not request.sees_rows:
            raise beyond_predict_key(f"ask for `{name}`")
        if name not in offered:
            raise Refusal("invalid_request", f"There is no output `{name}`.", hint=f"They are {', '.join(offered)}.")
        unknown, as_binary = _parameters(sent, "binary_data", default=is_binary)
        if unknown:  # such as `classification`, whose caller would misread the answer
            raise unknown_option(next(iter(unknown)), ["binary_data"])
        chosen.append(Output(name, offered[name], as_binary))
    return chosen


def _outputs(request: ServiceRequest, stored: StoredModel) -> dict[str, Datatype]:
    return OUTPUTS | WINDOW_OUTPUTS if stored.model.has_windows and request.sees_rows else OUTPUTS


def _described(tensors: dict[str, Datatype]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in tensors.items()]
