import json
import zlib

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.support.server import Server, answer, fit, refusal, upload

ROWS = [
    {"dose": 0.1, "site": "café", "smoker": True, "age": 3},
    {"dose": 2.5, "site": "b", "smoker": False, "age": 900},
]
DTYPES = {"dose": np.float32, "site": object, "smoker": bool, "age": np.int16}


@pytest.fixture(scope="module")
def model(client):
    random = np.random.default_rng(1)
    lines = [f"{random.integers(2)},{i % 7 / 10},{('café', 'b')[i % 2]},{i % 3 == 0},{i % 11}" for i in range(120)]
    dataset = upload(client, "\n".join(["y,dose,site,smoker,age", *lines]))
    return fit(client, dataset, "y ~ I(dose > 0.1) + site + smoker + age")


@pytest.fixture(scope="module")
def inference(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as connected:
        yield connected


def tensors(shape=(2,), **sending):
    arrays = {name: np.array([row[name] for row in ROWS], dtype).reshape(shape) for name, dtype in DTYPES.items()}
    return [
        triton.InferInput(name, list(shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, **sending)
        for name, array in arrays.items()
    ]


def test_health_and_metadata(inference, model):
    assert inference.is_server_live() and inference.is_server_ready() and inference.is_model_ready(model)
    assert not inference.is_model_ready("absent")
    assert inference.get_server_metadata()["name"] == "locallogit"
    inputs = {tensor["name"]: tensor["datatype"] for tensor in inference.get_model_metadata(model)["inputs"]}
    assert inputs == {"dose": "FP64", "site": "BYTES", "smoker": "BOOL", "age": "FP64"}


@pytest.mark.parametrize("binary_inputs", [True, False])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("shape", [(2,), (2, 1)])
def test_tensors_give_the_native_answer(client, inference, model, shape, compression, binary_inputs):
    native = answer(client.post(f"/v1/models/{model}/predict", json={"rows": ROWS, "conf_level": 0.8}))["predictions"]
    result = inference.infer(
        model,
        tensors(shape, binary_data=binary_inputs),
        parameters={"conf_level": 0.8},
        request_id="7",
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    for name in ("probability", "conf_low", "conf_high"):
        assert list(result.as_numpy(name)) == [row[name] for row in native]
    assert list(result.as_numpy("status")) == [b"ok", b"ok"]
    assert list(result.as_numpy("flags")) == [b"", b"extrapolated"]
    assert not any("data" in output for output in result.get_response()["outputs"])
    assert result.get_response()["id"] == "7"


def test_outputs_can_be_chosen(inference, model):
    result = inference.infer(model, tensors(binary_data=False), outputs=[triton.InferRequestedOutput("conf_high")])
    assert [output["name"] for output in result.get_response()["outputs"]] == ["conf_high"]


def test_each_output_is_binary_or_json_as_it_asks(inference, model):
    asked = {"causes": True, "status": False, "conf_low": False, "probability": True}
    outputs = [triton.InferRequestedOutput(name, binary_data=is_binary) for name, is_binary in asked.items()]
    mixed, binary = inference.infer(model, tensors(), outputs=outputs), inference.infer(model, tensors())
    assert {output["name"]: "data" not in output for output in mixed.get_response()["outputs"]} == asked
    assert list(mixed.as_numpy("status")) == ["ok", "ok"]
    for name in ("causes", "conf_low", "probability"):
        assert list(mixed.as_numpy(name)) == list(binary.as_numpy(name))


def infer(client, **fields):
    inputs = [{"name": name, "datatype": "FP64", "shape": [1], "data": [30]} for name in ("age", "bmi")]
    return client.post("/v2/models/pima-global/infer", json={"inputs": inputs, **fields})


def test_an_outputs_own_choice_overrides_the_requests(client):
    outputs = [{"name": "probability"}, {"name": "conf_low", "parameters": {"binary_data": False}}]
    response = infer(client, outputs=outputs, parameters={"binary_data_output": True})
    length = int(response.headers["Inference-Header-Content-Length"])
    probability, low = json.loads(response.content[:length])["outputs"]
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert probability["parameters"] == {"binary_data_size": 8}
    assert low["data"][0] < np.frombuffer(response.content[length:], "<f8").item() < 1
    assert "Inference-Header-Content-Length" not in infer(client).headers
    assert "binary_data_output" in answer(infer(client, parameters={"binary_data_output": "false"}), 422)["error"]


def test_model_name_may_be_any_name_of_the_same_model(client):
    found = answer(infer(client, model_name="pima-global"))
    assert answer(infer(client, model_name=found["parameters"]["model_id"])) == found
    assert "another model" in answer(infer(client, model_name="pima-local"), 422)["error"]


def test_deflate_is_read_on_any_route_and_held_to_the_limits():
    def predict(content):
        return server.client.post("/v1/models/pima-global/predict", content=content, headers=deflated)

    deflated, rows = {"Content-Encoding": "deflate"}, b'{"rows": [{"age": 45, "bmi": 27}]}'
    with Server(demo=True, max_json_bytes=100_000) as server:
        assert answer(predict(zlib.compress(rows))) == answer(predict(zlib.compress(b"age,bmi\n45,27\n")))
        refusal(predict(zlib.compress(rows + b" " * 100_000)), 413, "too_large")
        for damaged in (b"", rows, zlib.compress(rows)[:-2], zlib.compress(rows) * 2):
            assert "deflate" in refusal(predict(damaged), 422, "invalid_request")["detail"]


def test_nan_is_a_missing_value(inference):
    column = np.array([np.nan, 30.0])
    inputs = [triton.InferInput(name, [2], "FP64").set_data_from_numpy(column) for name in ("age", "bmi")]
    result = inference.infer("pima-local", inputs)
    assert list(result.as_numpy("status")) == [b"missing_input", b"ok"]
    assert list(np.isnan(result.as_numpy("probability"))) == [True, False]


def test_the_client_shows_our_message(inference, model):
    with pytest.raises(InferenceServerException, match="dose"):
        inference.infer(model, tensors()[1:])
    with pytest.raises(InferenceServerException, match="conf_levl"):
        inference.infer(model, tensors(), parameters={"conf_levl": 0.8})
    with pytest.raises(InferenceServerException, match="classification"):
        inference.infer(model, tensors(), outputs=[triton.InferRequestedOutput("probability", class_count=1)])


@pytest.mark.parametrize(
    ("tensor", "binary"),
    [
        ({"shape": [2], "data": [1, 2]}, b""),
        ({"shape": [1, 2], "data": [[1, 2]]}, b""),
        ({"data": [1, 2]}, b""),
        ({"name": "age", "data": [1]}, b""),
        ({"data": [1]}, b"left over"),
        ({}, b""),
        ({"parameters": {"binary_data_size": 8}}, b"1234"),
        ({"parameters": {"binary_data_size": 4}}, b"1234"),
        ({"parameters": {"binary_data_size": -1}}, b""),
        ({"datatype": "BYTES", "parameters": {"binary_data_size": 6}}, b"\x09\0\0\x0027"),
        ({"datatype": "BYTES", "parameters": {"binary_data_size": 5}}, b"\x01\0\0\0\xff"),
    ],
)
def test_tensors_that_do_not_add_up_are_refused(client, tensor, binary):
    age = {"name": "age", "datatype": "FP64", "shape": [1]}
    header = json.dumps({"inputs": [age | {"data": [45]}, age | {"name": "bmi"} | tensor]}).encode()
    length = {"Inference-Header-Content-Length": str(len(header))}
    assert list(answer(client.post("/v2/models/pima-global/infer", content=header + binary, headers=length), 422)) == [
        "error"
    ]
