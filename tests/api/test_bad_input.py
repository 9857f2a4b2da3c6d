import gzip
import socket

import pytest

from locallogit.example import pima_csv
from tests.support.routes import API_ROUTES, filled
from tests.support.server import Server, answer, finished, fit, refusal, upload

PREDICT = "/v1/models/pima-global/predict"
AS_JSON = {"Content-Type": "application/json"}
ODD_VALUES = {
    "NaN": b"NaN",
    "infinity": b"1e999",
    "huge integer": b"9" * 400,
    "vast integer": b"9" * 5000,
    "not UTF-8": b'"\xff"',
    "lone surrogate": b'"\\ud800"',
    "NUL": b'"a\\u0000"',
    "deep": b"[" * 100_000 + b"]" * 100_000,
    "object": b'{"a": 1}',
}


@pytest.mark.parametrize("value", ODD_VALUES.values(), ids=ODD_VALUES)
@pytest.mark.parametrize(
    ("path", "template"),
    [
        (PREDICT, b'{"rows": [{"age": VALUE, "bmi": 27}]}'),
        (PREDICT, b'{"rows": [], "conf_level": VALUE}'),
        ("/v1/models", b'{"dataset_id": "DATASET", "formula": "type ~ age", "event": VALUE}'),
        ("/v1/models", b'{"dataset_id": "DATASET", "formula": "type ~ age", "name": VALUE}'),
        ("/v1/models/pima-global/effects", b'{"vary": ["age"], "at": {"bmi": VALUE}}'),
        ("/v2/models/pima-global/infer", b'{"inputs": [{"name": "age", "datatype": "FP64", "shape": [VALUE]}]}'),
    ],
    ids=["row", "option", "event", "name", "at", "shape"],
)
def test_odd_json_is_refused(client, pima_id, path, template, value):
    body = template.replace(b"VALUE", value).replace(b"DATASET", pima_id.encode())
    assert answer(client.post(path, content=body, headers=AS_JSON), 422)


@pytest.mark.parametrize("name", ["infinity", "huge integer", "NUL"])
def test_an_odd_row_fails_its_job_with_the_cause(client, name):
    body = b'{"rows": [{"age": %s, "bmi": 27}]}' % ODD_VALUES[name]
    job = answer(client.post(PREDICT, content=body, headers={"Prefer": "respond-async"}), 202)
    assert finished(client, job["id"])["error"]["code"] == "invalid_value"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"rows": [], "conf_level": 0.9, "conf_level": 0.8}', "conf_level"),
        (b'{"rows": [{"age": 45, "bmi": 27, "age": 54}]}', "age"),
        (b'{"rows": [], "threshold": true}', "threshold"),
        (b'{"rows": [], "conf_level": 95}', "conf_level"),
        (b'{"rows": [1]}', "rows"),
        (b'{"rows": [', "JSON"),
        (b"[]", "object"),
    ],
)
def test_the_refusal_names_the_fault(client, body, named):
    assert named in refusal(client.post(PREDICT, content=body, headers=AS_JSON), 422, "invalid_request")["detail"]


def test_a_misspelt_option_gets_a_suggestion(client, pima_id):
    request = {"dataset_id": pima_id, "formula": "type ~ age", "kind": "local"}
    problem = refusal(client.post("/v1/models", json=request | {"bandwith": 5}), 422, "invalid_request")
    assert "bandwith" in problem["detail"] and "bandwidth" in problem["hint"]
    nested = client.post("/v1/models", json=request | {"selection": {"fold": 5}})
    assert "selection.fold" in refusal(nested, 422, "invalid_request")["detail"]


@pytest.mark.parametrize(("method", "template"), [route for route in API_ROUTES if "/health/" not in route[1]])
def test_every_route_refuses_an_unknown_query_option(client, method, template):
    assert "surprise" in str(answer(client.request(method, f"{filled(template)}?surprise=1"), 422))


@pytest.mark.parametrize(("method", "template"), [route for route in API_ROUTES if "{" in route[1]])
@pytest.mark.parametrize("name", ["%00", "%ff%ed%a0%80", "x" * 5000], ids=["NUL", "not UTF-8", "long"])
def test_odd_names_in_a_path(client, method, template, name):
    assert client.request(method, filled(template, name)).status_code in (404, 422)


@pytest.mark.parametrize("query", ["limit=1&limit=2", "limit=" + "9" * 5000, "limit=nan", "cursor=%00", "cursor=%ff"])
def test_odd_queries(client, query):
    refusal(client.get(f"/v1/models?{query}"), 422, "invalid_request")


def test_a_wrong_route_or_method_has_the_error_shape(client):
    for path in ("/v1/nothing", "/v1/models/", "/static/nothing.js", "/static/%00", "/static/..%2fsettings.py"):
        refusal(client.get(path), 404, "not_found")
    response = client.patch("/v1/models")
    refusal(response, 405, "method_not_allowed")
    assert response.headers["allow"] == "GET, POST"
    assert list(answer(client.get("/v2/nothing"), 404)) == ["error"]


@pytest.fixture(scope="module")
def small():
    with Server(max_upload_bytes=200_000, max_decompressed_bytes=400_000, max_json_bytes=50_000, max_json_rows=10) as s:
        model = fit(s.client, upload(s.client, pima_csv()), "type ~ age")
        answer(s.client.put("/v1/aliases/pima-global", json={"model_id": model}))
        yield s


@pytest.mark.parametrize(
    ("path", "length", "start"),
    [("/v1/datasets", 200_001, ""), ("/v1/models", 50_001, ""), (PREDICT, 200_001, ""), (PREDICT, 50_001, '{"rows"')],
)
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(small, path, length, start):
    with socket.create_connection(("127.0.0.1", small.port), timeout=10) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n{start}".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_unknown_length_is_cut_off(small):
    refusal(small.client.post("/v1/datasets", content=(b"1,0\n" * 1000 for _ in range(60))), 413, "too_large")


@pytest.mark.parametrize(("path", "size"), [("/v1/datasets", 400_001), ("/v1/models", 50_001), (PREDICT, 50_001)])
def test_limits_hold_after_decompression(small, path, size):
    bomb = gzip.compress(b"{}".ljust(size))
    refusal(small.client.post(path, content=bomb, headers={"Content-Encoding": "gzip"}), 413, "too_large")


def test_the_row_limit_is_for_json_alone(small):
    answer(small.client.post(PREDICT, json={"rows": [{"age": 45}] * 10}))
    refusal(small.client.post(PREDICT, json={"rows": [{"age": 45}] * 11}), 422, "limit_exceeded")
    assert len(answer(small.client.post(PREDICT, content=pima_csv()))["predictions"]) == 200
