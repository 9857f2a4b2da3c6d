import io

import pandas as pd
import pytest

from locallogit.example import pima_csv
from tests.support.routes import ROUTES, filled
from tests.support.server import Server, answer, fit, refusal

OPEN = {
    "/",
    "/static/{path}",
    "/docs",
    "/static-offline-docs/{path}",
    "/openapi.json",
    "/health",
    "/ready",
    "/v2/health/live",
    "/v2/health/ready",
}
FOR_PREDICT_KEY = {
    "/v1/models/{model_id}/predict",
    "/v1/models/{model_id}/schema",
    "/v1/models/{model_id}/effects",
    "/v1/models/{model_id}/contrasts",
    "/v1/models/{model_id}/plots/{plot}",
    "/v2",
    "/v2/models/{model_id}",
    "/v2/models/{model_id}/ready",
    "/v2/models/{model_id}/infer",
}
PREDICT = "/v1/models/window/predict"
ROWS = {"rows": [{"age": 45}]}
TENSORS = {"inputs": [{"name": "age", "datatype": "FP64", "shape": [1], "data": [45]}]}


@pytest.fixture(scope="module")
def locked():
    with Server(api_key="owner-key", predict_key="predictor-key", demo=True) as server:
        dataset = answer(server.client.get("/v1/models/pima-global"))["dataset_id"]
        model = fit(server.client, dataset, "type ~ age", kind="local", span=0.8)
        answer(server.client.put("/v1/aliases/window", json={"model_id": model}))
        yield server


@pytest.fixture(scope="module")
def predictor(locked):
    with locked.client_with("predictor-key") as client:
        yield client


@pytest.mark.parametrize(("method", "template"), [*ROUTES, ("GET", "/v1/a-route-of-the-future")])
def test_every_route_with_each_key_and_with_none(locked, method, template):
    def refused_with(authorization):
        request = locked.client.build_request(method, filled(template))
        del request.headers["Authorization"]
        request.headers.update({"Authorization": authorization} if authorization else {})
        status = locked.client.send(request).status_code
        return status if status in (401, 403) else None

    for nothing in (None, "Bearer", "Bearer owner-ke", "Bearer owner-key2", "Basic owner-key", "owner-key"):
        assert refused_with(nothing) == (None if template in OPEN else 401)
    assert refused_with("Bearer predictor-key") == (None if template in OPEN | FOR_PREDICT_KEY else 403)
    assert refused_with("bearer owner-key") is None


@pytest.mark.parametrize("path", ["/static/..%2fv1/datasets", "/v1/models/window%2fschema/../residuals", "/health%0a"])
def test_an_open_path_does_not_lead_to_a_closed_one(predictor, path):
    assert predictor.get(path).status_code in (403, 404)


def test_a_missing_key_is_asked_for(locked):
    response = locked.client.get("/v1/models", headers={"Authorization": ""})
    refusal(response, 401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


def test_the_predict_key_gets_the_risk_but_not_the_counts(locked, predictor):
    (full,) = answer(locked.client.post(PREDICT, json=ROWS))["predictions"]
    assert full.pop("neighbors") and full.pop("effective_n")
    assert answer(predictor.post(PREDICT, json=ROWS))["predictions"] == [full]


@pytest.mark.parametrize("accept", ["application/json", "text/csv", "application/vnd.apache.parquet"])
@pytest.mark.parametrize("sending", [{"json": {"rows": [{"age": 45}] * 10_001}}, {"content": pima_csv()}])
def test_no_format_gives_the_predict_key_the_counts(predictor, accept, sending):
    response = predictor.post(PREDICT, headers={"Accept": accept}, **sending)
    text = str(list(pd.read_parquet(io.BytesIO(response.content)))) if "parquet" in accept else response.text
    assert "probability" in text and "neighbors" not in text and "effective_n" not in text


def test_what_else_the_predict_key_is_denied(locked, predictor):
    dataset = answer(locked.client.get("/v1/models/window"))["dataset_id"]
    for sending in (
        {"json": {"dataset_id": dataset}},
        {"json": ROWS | {"explain": True}},
        {"json": ROWS, "params": {"explain": True}},
        {"files": {"file": pima_csv()}, "data": {"explain": "true"}},
        {"json": ROWS, "headers": {"Prefer": "respond-async"}},
    ):
        assert locked.client.post(PREDICT, **sending).is_success
        refusal(predictor.post(PREDICT, **sending), 403, "forbidden")


def test_open_inference_keeps_the_same_rules(locked, predictor):
    assert "neighbors" in locked.client.post("/v2/models/window/infer", json=TENSORS).text
    assert "neighbors" not in str(answer(predictor.post("/v2/models/window/infer", json=TENSORS)))
    answer(predictor.post("/v2/models/window/infer", json=TENSORS | {"outputs": [{"name": "neighbors"}]}), 403)
    answer(predictor.post("/v2/models/window/infer", json=TENSORS | {"parameters": {"explain": True}}), 422)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "clinic.example"},
        {"Host": "localhost.clinic.example"},
        {"Host": "127.0.0.1.clinic.example:8000"},
        {"Origin": "http://clinic.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_without_a_key_other_sites_are_refused(client, locked, headers):
    refusal(client.get("/v1/datasets", headers=headers), 403, "forbidden")
    refusal(client.post(PREDICT, json=ROWS, headers=headers), 403, "forbidden")
    assert (
        "access-control-allow-origin"
        not in locked.client.get("/v1/datasets", headers=headers).raise_for_status().headers
    )


def test_without_a_key_our_own_page_and_links_to_it_work(server, client):
    answer(client.get("/v1/datasets", headers={"Origin": server.url, "Sec-Fetch-Site": "same-origin"}))
    for host in ("localhost", "LOCALHOST:9", "[::1]:8000"):
        answer(client.get("/v1/datasets", headers={"Host": host}))
    assert client.get("/docs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).is_success
    assert client.get("/docs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}).status_code == 403


@pytest.mark.parametrize("key", [{}, {"api_key": ""}])
def test_without_a_key_it_will_not_listen_beyond_loopback(key):
    never_listen = "import uvicorn; uvicorn.run = lambda *_, **__: None"
    server = Server(prelude=never_listen, host="0.0.0.0", **key).launch()
    assert server.process.wait(30) == 1
    assert "LOCALLOGIT_API_KEY" in server.log() and "Traceback" not in server.log()
