"""`Prefer` on every slow route, and `Accept`."""

import pytest

from locallogit.example import pima_csv
from tests.support.server import Server, answer, finished, refusal

AS_JOB = {"Prefer": "respond-async"}
PREDICT, ROWS = "/v1/models/pima-global/predict", {"rows": [{"age": 45, "bmi": 27}]}


def result_of(client, accepted):
    job = finished(client, answer(accepted, 202)["id"])
    assert (job["status"], job["progress"]) == ("succeeded", 1), job
    return job, client.get(f"/v1/jobs/{job['id']}/result")


@pytest.mark.parametrize("path", ["plots/roc.svg?threshold=0.3", "plots/effect.png?vary=age", "export"])
def test_a_plot_or_an_export_is_the_same_as_a_job(client, path):
    at_once = client.get(f"/v1/models/pima-global/{path}")
    _, later = result_of(client, client.get(f"/v1/models/pima-global/{path}", headers=AS_JOB))
    assert later.content == at_once.content
    for name in ("content-type", "content-security-policy", "x-model-id"):
        assert later.headers.get(name) == at_once.headers.get(name)


def test_an_upload_is_the_same_as_a_job_and_is_made_once(client):
    sent = {"files": {"file": ("a.csv", pima_csv())}, "data": {"name": "women", "missing": "66"}}
    at_once = answer(client.post("/v1/datasets", **sent), 201)
    headers = AS_JOB | {"Idempotency-Key": "upload as a job"}
    job, result = result_of(client, client.post("/v1/datasets", **sent, headers=headers))
    later = answer(client.get(job["result_url"]))
    assert job["kind"] == "upload" and later == answer(result)
    assert later | {"id": "", "created_at": ""} == at_once | {"id": "", "created_at": ""}
    assert answer(client.post("/v1/datasets", **sent, headers=headers), 202)["id"] == job["id"]


def test_an_import_runs_as_a_job(client):
    file = client.get("/v1/models/pima-global/export").content
    job, result = result_of(client, client.post("/v1/models/import?name=copy", content=file, headers=AS_JOB))
    assert answer(result)["name"] == "copy"
    risks = [answer(client.post(path, json=ROWS))["predictions"] for path in (f"{job['result_url']}/predict", PREDICT)]
    assert risks[0] == risks[1]


@pytest.mark.parametrize(
    "sending",
    [{"json": {"rows": [{"age": "Jane Roe", "bmi": 27}]}}, {"content": "age,bmi\n40,27\nJane Roe,27\n"}],
    ids=["rows", "file, with remedies"],
)
def test_deleting_a_failed_job_erases_the_value_that_it_quotes(tmp_path, sending):
    with Server(data_dir=tmp_path, demo=True) as server:
        client = server.client
        job = finished(client, answer(client.post(PREDICT, headers=AS_JOB, **sending), 202)["id"])
        assert "Jane Roe" in job["error"]["detail"]
        assert client.delete(f"/v1/jobs/{job['id']}").status_code == 204
        assert answer(client.get(f"/v1/jobs/{job['id']}"))["error"]["code"] == job["error"]["code"]
        assert "Jane Roe" not in client.get("/v1/jobs").text
        assert not any(b"Jane Roe" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        (["respond-async", "wait=10"], 202),
        (["respond-async", ""], 202),
        (["wait=10", "Respond-Async; x=1"], 202),
        (['note="a, respond-async, b"'], 200),
        (["not-respond-async"], 200),
    ],
    ids=str,
)
def test_prefer_is_one_list_however_it_is_sent(client, lines, status):
    answer(client.post(PREDICT, json=ROWS, headers=[("Prefer", line) for line in lines]), status)


@pytest.mark.parametrize(
    ("lines", "media_type"),
    [
        (["application/json;q=0, */*"], "text/csv"),
        (["application/json; Q=0.000", "application/*"], "application/vnd.apache.parquet"),
        (["text/csv;q=0, text/*, application/json;q=0.1"], "application/json"),
        (["application/json;q=0.2, */*;q=0.5"], "text/csv"),
        (["text/csv", "application/json;q=0.5"], "text/csv"),
        (["text/csv;q=.9, application/json;q=0.5"], "text/csv"),
        (["text/csv, application/json"], "text/csv"),
        (["*/*, text/csv"], "text/csv"),
    ],
    ids=str,
)
def test_a_type_has_the_quality_of_its_most_specific_range(client, lines, media_type):
    response = client.post(PREDICT, json=ROWS, headers=[("Accept", line) for line in lines])
    assert response.headers["content-type"].partition(";")[0] == media_type


def test_a_type_that_is_ruled_out_is_never_sent(client):
    refusal(client.post(PREDICT, json=ROWS, headers={"Accept": "text/*, text/csv;q=0"}), 406, "not_acceptable")
    response = client.post(PREDICT, content=pima_csv(), headers={"Accept-Encoding": "gzip;q=0"})
    assert "content-encoding" not in response.headers and answer(response)
