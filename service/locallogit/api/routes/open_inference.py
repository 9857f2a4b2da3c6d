"""The REST side of the Open Inference Protocol (KServe V2)."""

import orjson
from fastapi import APIRouter, Response

from locallogit import __version__
from locallogit.api.access import Role, beyond_predict_key
from locallogit.api.call import Call, PlainCall, QueryCall
from locallogit.api.openapi import takes
from locallogit.api.options import from_json
from locallogit.api.routes.health import refuse_unless_ready
from locallogit.api.routes.predictions import answer_rows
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
from locallogit.store.models import StoredModel

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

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
async def server_metadata(_: PlainCall) -> ServerMetadata:
    """The server's name and version."""
    return ServerMetadata(name="locallogit", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def server_live() -> ServerLive:
    """As `/health`."""
    return ServerLive(live=True)


@router.get("/health/ready")
async def server_ready(call: QueryCall) -> ServerReady:
    """As `/ready`."""
    refuse_unless_ready(call)
    return ServerReady(ready=True)


@router.get("/models/{model_id}")
async def model_metadata(call: PlainCall, model_id: str) -> ModelMetadata:
    """The tensors that a model takes and gives."""
    stored = await call.model(model_id)
    inputs = {column.name: INPUT_TYPES[column.type] for column in stored.model.encoding.describe_inputs()}
    return ModelMetadata(
        name=model_id, platform="locallogit", inputs=_described(inputs), outputs=_described(_outputs(call, stored))
    )


@router.get("/models/{model_id}/ready")
async def model_ready(call: PlainCall, model_id: str) -> ModelReady:
    """200 once the model is in this worker's memory, which asking brings about."""
    await call.model(model_id)
    return ModelReady(name=model_id, ready=True)


@router.post("/models/{model_id}/infer", response_model=InferenceResponse)
@takes(body=InferenceRequest)
async def infer(call: QueryCall, model_id: str) -> Response:
    """Predict from one tensor for each column, as JSON or binary. The outputs are named as a prediction's fields."""
    if call.query:
        call.query_options(Options)
    await call.read_body()
    header_length = call.header(b"inference-header-content-length")
    request, rows = await call.parse(lambda: read_request(call.take_body(), header_length, call.limits))
    given = {name: value for name, value in (request.parameters or {}).items() if name not in CLIENT_PARAMETERS}
    options = from_json(PredictOptions, given)
    if options.explain:
        raise Refusal("invalid_request", "An explanation is no tensor.", hint="Use /v1/models/{id}/predict.")
    stored = await call.model(model_id)
    offered = _outputs(call, stored)
    names = [output.name for output in request.outputs] if request.outputs else list(offered)
    for name in names:
        if name in WINDOW_OUTPUTS and call.role is not Role.OWNER:
            raise beyond_predict_key(f"ask for `{name}`")
        if name not in offered:
            raise Refusal("invalid_request", f"There is no output `{name}`.", hint=f"They are {', '.join(offered)}.")

    def answer(predictions: Predictions) -> bytes:
        records = predictions.records()
        parameters = prediction_header(stored, options, predictions.interval)
        if warnings := predictions.warnings():
            parameters["warnings"] = " ".join(notice.detail for notice in warnings)
        outputs = [output_tensor(name, offered[name], records) for name in dict.fromkeys(names)]
        echoed = {} if request.id is None else {"id": request.id}
        return orjson.dumps({"model_name": model_id, **echoed, "parameters": parameters, "outputs": outputs})

    return await answer_rows(call, stored.model, rows, options, answer)


def _outputs(call: Call, stored: StoredModel) -> dict[str, Datatype]:
    return OUTPUTS | WINDOW_OUTPUTS if stored.model.has_windows and call.role is Role.OWNER else OUTPUTS


def _described(tensors: dict[str, Datatype]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in tensors.items()]
