"""Each route that reads a model reaches the right code, with the right options."""

import io
import uuid

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from locallogit.example import pima_csv
from tests.support.server import answer, finished, fit, refusal, upload

AS_JOB = {"Prefer": "wait=5, respond-async"}


@pytest.fixture(scope="module")
def reference():
    pima = pd.read_csv(io.BytesIO(pima_csv()))
    return smf.logit("y ~ age + bmi", pima.assign(y=1 * (pima.type == "Yes"))).fit(disp=False)


def test_a_fit_is_stored_listed_and_deleted(client, reference):
    dataset = upload(client, pima_csv())
    response = client.post("/v1/models", json={"dataset_id": dataset, "formula": "type ~ age + bmi"})
    model, location = answer(response, 201), response.headers["location"]
    assert [row["estimate"] for row in model["coefficients"]] == pytest.approx(list(reference.params))
    assert answer(client.get(location)) == model
    assert answer(client.get("/v1/models", params={"dataset_id": dataset})) == {"items": [model], "next": None}
    assert client.delete(location).status_code == 204
    refusal(client.get(location), 404, "not_found")


def test_an_alias_moves_with_a_refit_but_not_to_another_event(client, pima_id):
    first, second = fit(client, pima_id, "type ~ age + bmi"), fit(client, pima_id, "type ~ bmi")
    for model in (first, second):
        answer(client.put("/v1/aliases/moving", json={"model_id": model}))
        assert answer(client.post("/v1/models/moving/predict", json={"rows": []}))["model_id"] == model
    assert answer(client.get("/v1/aliases/moving")) in answer(client.get("/v1/aliases"))["items"]
    reverse = {"model_id": fit(client, pima_id, "type ~ age", event="No")}
    refusal(client.put("/v1/aliases/moving", json=reverse), 409, "alias_conflict")
    refusal(client.delete(f"/v1/models/{second}"), 409, "model_in_use")
    answer(client.put("/v1/aliases/moving?force=true", json=reverse))
    assert client.delete("/v1/aliases/moving").status_code == 204
    refusal(client.get("/v1/models/moving"), 404, "not_found")


def test_the_schema_names_the_inputs(client):
    columns = answer(client.get("/v1/models/pima-local/schema"))["columns"]
    assert [(column["name"], column["min"]) for column in columns] == [("age", 21), ("bmi", 18)]  # from 18.2


def test_coefficients_and_tests(client, reference):
    table = answer(client.get("/v1/models/pima-global/coefficients?method=wald&conf_level=0.8"))
    assert [row["conf_low"] for row in table["coefficients"]] == pytest.approx(list(reference.conf_int(0.2)[0]))
    assert answer(client.get("/v1/models/pima-global/coefficients"))["method"] == "profile"
    assert [test["term"] for test in answer(client.get("/v1/models/pima-global/tests"))["tests"]] == ["age", "bmi"]
    assert client.get("/v1/models/pima-local/coefficients").status_code == 422


def test_residuals_come_in_pages(client, reference):
    page = answer(client.get("/v1/models/pima-global/residuals?type=pearson&cursor=10&limit=5"))
    assert [row["residual"] for row in page["items"]] == pytest.approx(list(reference.resid_pearson[10:15]))
    assert (page["items"][0]["row"], page["next"]) == (11, "15")


@pytest.mark.parametrize("model", ["pima-global", "pima-local"])
def test_effects_agree_with_predictions(client, model):
    grid = answer(client.post(f"/v1/models/{model}/effects", json={"vary": ["age"], "points": 4}))["predictions"]
    direct = answer(client.post(f"/v1/models/{model}/predict", json={"rows": [point["inputs"] for point in grid]}))
    assert [row["probability"] for row in direct["predictions"]] == pytest.approx([p["probability"] for p in grid])


def test_evaluation_on_each_basis(client, pima_id, reference):
    path = "/v1/models/pima-global/evaluate"
    assert answer(client.post(path))["basis"] == "cross_validation"
    for options in ({"in_sample": True}, {"dataset_id": pima_id}):
        assert answer(client.post(path, json=options))["log_loss"] == pytest.approx(-reference.llf / 200)


def test_comparison(client, pima_id, reference):
    models = ["pima-global", fit(client, pima_id, "type ~ 1")]
    (pair,) = answer(client.post("/v1/comparisons", json={"model_ids": models, "in_sample": True}))["differences"]
    assert pair["log_loss"]["difference"] == pytest.approx((reference.llf - reference.llnull) / 200, rel=1e-4)


def test_plots(client):
    svg = client.get("/v1/models/pima-local/plots/effect.svg?vary=bmi&span=0.5&span=0.9")
    assert (svg.status_code, svg.headers["content-type"]) == (200, "image/svg+xml")
    assert "default-src 'none'" in svg.headers["content-security-policy"]
    assert client.get("/v1/models/pima-global/plots/roc.png?in_sample=true").content.startswith(b"\x89PNG")
    refusal(client.get("/v1/models/pima-global/plots/effect.gif"), 404, "not_found")
    assert "no plot" in client.get("/v1/models/pima-global/plots/pie.svg").json()["detail"]


def test_a_fit_as_a_job(client, pima_id, reference):
    response = client.post("/v1/models", json={"dataset_id": pima_id, "formula": "type ~ age + bmi"}, headers=AS_JOB)
    job_id = answer(response, 202)["id"]
    assert (response.headers["location"], response.headers["preference-applied"]) == (
        f"/v1/jobs/{job_id}",
        "respond-async",
    )
    job = finished(client, job_id)
    assert (job["status"], job["progress"]) == ("succeeded", 1)
    assert np.isclose(answer(client.get(job["result_url"]))["summary"]["aic"], reference.aic)
    assert answer(client.get(f"/v1/jobs/{job['id']}/result")) == answer(client.get(job["result_url"]))
    assert job in answer(client.get("/v1/jobs"))["items"]


def test_a_failed_job_holds_the_error_that_the_request_would_have_got(client, pima_id):
    request = {"dataset_id": pima_id, "formula": "type ~ agee"}
    job = finished(client, answer(client.post("/v1/models", json=request, headers=AS_JOB), 202)["id"])
    problem = refusal(client.post("/v1/models", json=request), 422, "unknown_column")
    assert {name: value for name, value in job["error"].items() if value is not None} == problem
    refusal(client.get(f"/v1/jobs/{job['id']}/result"), 409, "no_result")


@pytest.mark.parametrize(
    ("path", "sending"),
    [
        ("/v1/models/pima-global/evaluate", {"json": {"folds": 2}}),
        ("/v1/comparisons", {"json": {"model_ids": ["pima-global", "pima-local"], "in_sample": True}}),
        ("/v1/models/pima-global/predict", {"json": {"rows": [{"age": 45, "bmi": 27}]}}),
        ("/v1/models/pima-global/predict", {"content": pima_csv()}),
    ],
    ids=["evaluate", "compare", "rows", "file"],
)
def test_a_job_gives_what_the_request_would_have(client, path, sending):
    accept = {"Accept": "text/csv"} if "content" in sending else {}
    job = finished(client, answer(client.post(path, headers=AS_JOB | accept, **sending), 202)["id"])
    later, now = client.get(job["result_url"]), client.post(path, headers=accept, **sending)
    assert (later.content, later.headers["content-type"]) == (now.content, now.headers["content-type"])
    assert client.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert client.get(job["result_url"]).is_client_error


@pytest.mark.parametrize("headers", [{}, AS_JOB], ids=["at once", "job"])
def test_a_retried_fit_makes_one_thing(client, pima_id, headers):
    sending = {
        "json": {"dataset_id": pima_id, "formula": "type ~ bp"},
        "headers": headers | {"Idempotency-Key": str(uuid.uuid4())},
    }
    assert client.post("/v1/models", **sending).json()["id"] == client.post("/v1/models", **sending).json()["id"]
