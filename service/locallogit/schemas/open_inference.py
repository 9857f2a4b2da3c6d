"""The Open Inference Protocol (KServe V2) on the wire."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt

from locallogit.schemas.common import Answer, Cell, Options

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]


class InputTensor(Options):
    name: str = Field(description="A column of the model")
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2, description="`[rows]` or `[rows, 1]`")
    datatype: Datatype = Field(description="`BYTES` for categories and dates")
    parameters: dict[str, Any] | None = Field(default=None, description="`binary_data_size`, if sent as binary")
    data: list[Any] | None = None


class RequestedOutput(Options):
    name: str
    parameters: dict[str, Any] | None = Field(default=None, description="`binary_data`, for this output alone")


class InferenceRequest(Options):
    id: str | None = None
    model_name: str | None = Field(default=None, description="If given, it must name the same model as the path")
    parameters: dict[str, Any] | None = Field(
        default=None, description="`conf_level`, `interval`, `threshold`, and `binary_data_output` for binary outputs"
    )
    inputs: list[InputTensor] = Field(min_length=1)
    outputs: list[RequestedOutput] | None = Field(default=None, max_length=100, description="All of them by default")


class TensorMetadata(Answer):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[Cell] = Field(description="A binary output has `parameters.binary_data_size` in its place")


class InferenceResponse(Answer):
    model_name: str
    id: str | None = None
    parameters: dict[str, Cell] = Field(description="`model_id`, `event`, `conf_level` and `interval`")
    outputs: list[OutputTensor]


class ModelMetadata(Answer):
    name: str
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(Answer):
    name: str
    ready: bool


class ServerMetadata(Answer):
    name: str
    version: str
    extensions: list[str]


class ServerLive(Answer):
    live: bool


class ServerReady(Answer):
    ready: bool


class InferenceError(Answer):
    error: str
