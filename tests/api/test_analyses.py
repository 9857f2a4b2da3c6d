"""What follows from declaring an analysis: a route, a job, a place in the schema, a method and a command."""

import subprocess
import sys
import uuid

import pytest

from locallogit.schemas.analyses import ANALYSES
from tests.support.server import Server, answer, finished, refusal

AS_JOB = {"Prefer": "respond-async"}
ANSWERING = {name: analysis for name, analysis in ANALYSES.items() if not analysis.stores_model}
REQUESTS = {
    "coefficients": {"conf_level": 0.8},
    "residuals": {"type": "pearson", "limit": 3},
    "effects": {"vary": ["age"], "points": 3},
    "contrasts": {"set": {"bmi": [25, 35]}},
    "evaluate": {"folds": 3},
    "compare": {"model_ids": ["pima-global", "pima-local"], "in_sample": True},
}
DECLARE_TWO_MORE = """
import sys, types
from locallogit.analyses.subject import NewModel
from locallogit.schemas.analyses import ANALYSES, Analysis
from locallogit.schemas.common import Options
from locallogit.schemas.models import FittedModel

class Copying(Options):
    dataset_id: str

def declare(name, request, answer, method, analyse):
    sys.modules[f"locallogit.analyses.{name}"] = types.SimpleNamespace(analyse=analyse)
    words = dict.fromkeys(("name", "summary", "module", "operation"), name)
    ANALYSES[name] = Analysis(request=request, answer=answer, method=method, **words)

declare("copy", Copying, FittedModel, "POST", lambda subject, request: NewModel(subject.model, request.dataset_id))
declare("page", Options, str, "GET", lambda subject, _: f"<p>{subject.training.rows} rows</p>")
"""


@pytest.mark.parametrize("analysis", ANSWERING.values(), ids=ANSWERING)
def test_a_job_gives_what_the_request_gives(client, analysis):
    sent = {"params" if analysis.method == "GET" else "json": REQUESTS.get(analysis.name, {})}
    path = analysis.path.format(model_id="pima-global")
    job = finished(client, answer(client.request(analysis.method, path, headers=AS_JOB, **sent), 202)["id"])
    assert (job["kind"], job["status"]) == (analysis.name, "succeeded")
    later, at_once = client.get(job["result_url"]), client.request(analysis.method, path, **sent)
    assert (later.status_code, later.text) == (200, at_once.text)


@pytest.mark.parametrize("body", [{"folds": "3"}, {"in_sample": 1}, {"folds": True}])
def test_json_is_not_coerced(client, body):
    problem = refusal(client.post("/v1/models/pima-global/evaluate", json=body), 422, "invalid_request")
    assert f"`{next(iter(body))}`" in problem["detail"]


def test_a_fault_in_a_query_is_named(client):
    path = "/v1/models/pima-global/coefficients"
    assert "`conf_level`: " in refusal(client.get(f"{path}?conf_level=95"), 422, "invalid_request")["detail"]
    assert "`method`" in refusal(client.get(f"{path}?metod=wald"), 422, "invalid_request")["hint"]


@pytest.fixture(scope="module")
def extended():
    with Server(prelude=DECLARE_TWO_MORE, demo=True) as server:
        yield server


def command(server, *words):
    code = f"{DECLARE_TWO_MORE}\nfrom locallogit.cli import main; main()"
    words = [sys.executable, "-c", code, *words, "--url", server.url]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_an_analysis_may_store_a_model(extended):
    client, path = extended.client, "/v1/models/pima-global/copy"
    body, key = {"dataset_id": answer(client.get("/v1/models/pima-global"))["dataset_id"]}, str(uuid.uuid4())
    first, again = (client.post(path, json=body, headers={"Idempotency-Key": key}) for _ in range(2))
    assert answer(first, 201) == answer(again, 201) == answer(client.get(first.headers["location"]))
    job = finished(client, answer(client.post(path, json=body, headers=AS_JOB), 202)["id"])
    assert job["result_url"] == f"/v1/models/{answer(client.get('/v1/jobs/' + job['id'] + '/result'))['id']}"
    assert "201" in answer(client.get("/openapi.json"))["paths"]["/v1/models/{model_id}/copy"]["post"]["responses"]
    assert "type ~ age + bmi" in command(extended, "copy", "pima-global", "--on", body["dataset_id"])


def test_an_analysis_may_answer_with_a_page(extended):
    response = extended.client.get("/v1/models/pima-global/page")
    assert (response.text, response.headers["content-type"]) == ("<p>200 rows</p>", "text/html; charset=utf-8")
    assert command(extended, "page", "pima-global") == response.text
