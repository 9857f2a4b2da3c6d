"""The examples in the schema that the demo serves. tests/docs runs the same ones as the commands of openapi.md."""

import pytest

from tests.support.examples import try_every_example
from tests.support.server import Server, answer


@pytest.fixture(scope="module")
def demo():
    with Server(demo=True, api_key="readers-key") as server:
        yield server.client


def defaults_of(shape, schema):
    if "$ref" in shape:
        shape = schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]]
    return {name: field["default"] for name, field in shape.get("properties", {}).items() if "default" in field}


def test_every_example_runs_with_the_defaults_that_a_tool_fills_in(demo):
    schema = answer(demo.get("/openapi.json"))
    routes = {
        operation["operationId"]: (method, path, operation)
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
    }

    def send(name, body=None, file=None, **changes):
        method, path, operation = routes[name]
        values, sent = {"path": {}, "query": {}, "header": {}}, {}
        for parameter in operation.get("parameters", ()):
            value = changes.get(parameter["name"], parameter.get("example", parameter["schema"].get("default")))
            if value is not None:
                values[parameter["in"]][parameter["name"]] = value
        if file:
            sent = {"files": {"file": file}}
        elif "requestBody" in operation:
            values["header"]["Content-Type"], form = next(iter(operation["requestBody"]["content"].items()))
            example = body or form["example"]
            is_text = isinstance(example, str)
            sent = {"content": example} if is_text else {"json": defaults_of(form["schema"], schema) | example}
        url = path.format(**values["path"])
        response = demo.request(method, url, params=values["query"], headers=values["header"], **sent)
        assert response.is_success, (name, response.text)
        return response.content

    try_every_example(schema, send)


def test_an_option_in_the_query_meets_no_default_in_the_body(demo):
    schema = answer(demo.get("/openapi.json"))
    form = schema["paths"]["/v1/models/{model_id}/predict"]["post"]["requestBody"]["content"]["application/json"]
    body = defaults_of(form["schema"], schema) | form["example"]
    assert answer(demo.post("/v1/models/pima-global/predict?conf_level=0.8", json=body))["conf_level"] == 0.8
