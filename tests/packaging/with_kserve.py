"""KServe's Python client must get the numbers of the native route. Run by check_tools.py, with a URL and a key."""

import asyncio
import sys
from itertools import product

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.infer_type import RequestedOutput

URL, KEY = sys.argv[1:]
SIGNED = {"Authorization": f"Bearer {KEY}"}
COLUMNS = {"age": [45.0, 120.0, 30.0], "bmi": [27.1, 35.0, None]}


def request_for(model, is_binary, **more):
    inputs = [InferInput(name, [3], "FP32") for name in COLUMNS]
    for tensor in inputs:
        tensor.set_data_from_numpy(np.array(COLUMNS[tensor.name], np.float32), binary_data=is_binary)
    return InferRequest(model, inputs, request_id="7", **more)


async def check(client, model, binary_inputs, binary_outputs):
    rows = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
    body = {"rows": rows, "conf_level": 0.8}
    native = httpx.post(f"{URL}/v1/models/{model}/predict", json=body, headers=SIGNED).json()["predictions"]

    request = request_for(model, binary_inputs, parameters={"conf_level": 0.8, "binary_data_output": binary_outputs})
    headers = {}
    result = await client.infer(URL, request, model, dict(SIGNED), headers)
    assert (result.id, result.model_name) == ("7", model)
    assert ("inference-header-content-length" in headers) == binary_outputs
    for name in ("probability", "conf_low", "conf_high"):
        expected = np.array([row[name] for row in native], float)
        np.testing.assert_array_equal(result.get_output_by_name(name).as_numpy(), expected)
    assert list(result.get_output_by_name("status").as_numpy()) == [row["status"] for row in native]

    outputs = [RequestedOutput("conf_low", parameters={"binary_data": binary_outputs})]
    result = await client.infer(URL, request_for(model, binary_inputs, request_outputs=outputs), model, dict(SIGNED))
    assert [output.name for output in result.outputs] == ["conf_low"]


async def main():
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        assert await client.is_server_live(URL) and await client.is_server_ready(URL)
        assert await client.is_model_ready(URL, "pima-local", SIGNED)
        assert not await client.is_model_ready(URL, "absent", SIGNED)
        for case in product(("pima-global", "pima-local", "pima-additive"), (False, True), (False, True)):
            await check(client, *case)


asyncio.run(main())
