"""Open Inference tensors to rows, and predictions to tensors."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from locallogit.api.strict import from_json, parse_object, too_many_rows
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.open_inference import Datatype, InferenceRequest, InputTensor
from locallogit.tables.bounded import BYTES_A_CELL

Rows = list[dict[str, Any]]

NUMPY_KINDS = {"UINT": "u", "INT": "i", "FP": "f"}


class Output(NamedTuple):
    name: str
    datatype: Datatype
    is_binary: bool


def read_request(body: bytes, header_length: str, limits: Limits) -> tuple[InferenceRequest, Rows]:
    """With `Inference-Header-Content-Length`, the JSON ends there, and the binary tensors follow in order."""
    if header_length and not (header_length.isdecimal() and len(header_length) < 16):
        raise Refusal("invalid_request", "Inference-Header-Content-Length is not a number of bytes.")
    position = int(header_length or len(body))
    document = parse_object(body[:position], limits)
    if isinstance(inputs := document.get("inputs"), list) and len(inputs) > limits.max_columns:
        raise Refusal("limit_exceeded", f"A request may hold at most {limits.max_columns:,} inputs.")
    request = from_json(InferenceRequest, document, data="inputs")

    columns: dict[str, list[Any]] = {}
    rows = request.inputs[0].shape[0]
    if rows > limits.max_json_rows:
        raise too_many_rows(limits)
    if rows * len(request.inputs) > (most := limits.max_json_bytes // BYTES_A_CELL):  # a BOOL travels as one byte
        raise Refusal("limit_exceeded", f"The inputs may hold at most {most:,} values.", hint="Send fewer at a time.")
    for tensor in request.inputs:
        if tensor.name in columns:
            raise _faulty(tensor, "is given twice")
        if tensor.shape not in ([rows], [rows, 1]):
            raise _faulty(tensor, f"has the shape {tensor.shape}, not [{rows}] or [{rows}, 1]")
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None and tensor.data is not None:
            values = [item[0] if isinstance(item, list) and len(item) == 1 else item for item in tensor.data]
        elif isinstance(size, int) and tensor.data is None and 0 <= size <= len(body) - position:
            values = _unpack(tensor, body[position : position + size], rows)
            position += size
        else:
            raise _faulty(tensor, "needs either `data`, or a `binary_data_size` within the body")
        if len(values) != rows:
            raise _faulty(tensor, f"holds {len(values)} values, where its shape says {rows}")
        columns[tensor.name] = _as_meant(values, tensor) if tensor.datatype in ("FP16", "FP32") else values
    if position != len(body):
        raise Refusal("invalid_request", "The body's length is not that of its header and binary inputs together.")
    return request, [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _unpack(tensor: InputTensor, raw: bytes, rows: int) -> list[Any]:
    if tensor.datatype == "BYTES":
        return _unpack_texts(tensor, raw, rows)
    dtype = _dtype(tensor.datatype)
    if len(raw) != rows * dtype.itemsize:
        raise _faulty(tensor, f"has {len(raw)} bytes, where its shape and type say {rows * dtype.itemsize}")
    return [value if value == value else None for value in np.frombuffer(raw, dtype).tolist()]


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    kind = datatype.rstrip("0123456789")
    return np.dtype("?" if kind == "BOOL" else f"<{NUMPY_KINDS[kind]}{int(datatype[len(kind) :]) // 8}")


@np.errstate(over="ignore")
def _as_meant(values: list[Any], tensor: InputTensor) -> list[Any]:
    """A narrow float's 0.1 arrives as 0.10000000149, even in JSON. It must be 0.1, or `x > 0.1` would hold."""
    narrow = _dtype(tensor.datatype).type
    return [
        float(str(narrow(value))) if isinstance(value, float) and float(narrow(value)) == value else value
        for value in values
    ]


def _unpack_texts(tensor: InputTensor, raw: bytes, rows: int) -> list[str]:
    """Each text follows its length in four bytes."""
    texts: list[str] = []
    end = 0
    while end < len(raw) and len(texts) < rows:
        start = end + 4
        end = start + int.from_bytes(raw[end:start], "little")
        try:
            texts.append(raw[start:end].decode())
        except UnicodeDecodeError as error:
            raise _faulty(tensor, f"is not UTF-8 in row {len(texts) + 1}") from error
    if end != len(raw):
        raise _faulty(tensor, "has texts that do not add up to its shape and size")
    return texts


def _faulty(tensor: InputTensor, fault: str) -> Refusal:
    return Refusal("invalid_request", f"The input `{tensor.name}` {fault}.", column=tensor.name)


def write_response(
    head: Mapping[str, object], outputs: Iterable[Output], records: Sequence[dict[str, Any]]
) -> list[bytes]:
    """The JSON, and then each binary output."""
    tensors, binary = [], []
    for name, datatype, is_binary in outputs:
        values = [record[name] for record in records]
        if datatype == "BYTES":
            values = list(map(_as_text, values))
        if is_binary:
            binary.append(_pack_texts(values) if datatype == "BYTES" else np.array(values, _dtype(datatype)).tobytes())
        content = {"parameters": {"binary_data_size": len(binary[-1])}} if is_binary else {"data": values}
        tensors.append({"name": name, "datatype": datatype, "shape": [len(values)], **content})
    return [orjson.dumps({**head, "outputs": tensors}), *binary]


def _pack_texts(texts: list[str]) -> bytes:
    return b"".join(len(raw).to_bytes(4, "little") + raw for raw in map(str.encode, texts))


def _as_text(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(value)
    if value is None:
        return ""
    return value if isinstance(value, str) else orjson.dumps(value).decode()
