"""Named keys, what each role may see, and the record of what was done."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from locallogit.cli import app
from locallogit.example import pima_csv
from tests.store.test_formats import stored_file
from tests.support.postgres import Postgres
from tests.support.routes import API_ROUTES, filled
from tests.support.server import Server, answer, finished, fit, refusal, upload, wait_for

ROWS = {"rows": [{"age": 45, "bmi": 27}]}
TENSORS = {"inputs": [{"name": name, "datatype": "FP64", "shape": [1], "data": [30]} for name in ("age", "bmi")]}
PARQUET = "application/vnd.apache.parquet"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(api_key="owner-key", demo=True, data_dir=tmp_path_factory.mktemp("data")) as server:
        yield server


def holder_of(server, name, role, **more):
    return server.client_with(
        answer(server.client.post("/v1/keys", json={"name": name, "role": role, **more}), 201)["key"]
    )


@pytest.fixture(scope="module")
def ward(locked):
    with holder_of(locked, "ward", "predict") as client:
        yield client


@pytest.fixture(scope="module")
def ana(locked):
    with holder_of(locked, "ana", "analyst") as client:
        yield client


def id_of(client, alias):
    return answer(client.get(f"/v1/aliases/{alias}"))["model_id"]


def test_a_key_works_until_it_is_revoked_and_is_stored_nowhere(locked):
    with holder_of(locked, "brief", "admin") as brief:
        assert "brief" in [key["name"] for key in answer(brief.get("/v1/keys"))["items"]]
        refusal(brief.post("/v1/keys", json={"name": "brief", "role": "predict"}), 409, "key_conflict")
        assert locked.client.delete("/v1/keys/brief").status_code == 204
        refusal(brief.get("/v1/models"), 401, "unauthorized")
        holder_of(locked, "brief", "admin").close()
        refusal(brief.get("/v1/models"), 401, "unauthorized")
    secret = brief.headers["Authorization"].removeprefix("Bearer ")
    stored = b"".join(file.read_bytes() for file in locked.settings["data_dir"].iterdir())
    assert b"brief" in stored and secret.encode() not in stored
    assert secret not in locked.log() + locked.client.get("/v1/keys").text + locked.client.get("/v1/audit").text
    refusal(locked.client.delete("/v1/keys/absent"), 404, "not_found")


def test_an_open_service_makes_no_key(client):
    assert (
        "LOCALLOGIT_API_KEY"
        in refusal(client.post("/v1/keys", json={"name": "a", "role": "admin"}), 409, "key_conflict")["hint"]
    )


def test_an_analyst_may_use_every_route_but_those_of_an_admin(ana):
    forbidden = {route for route in API_ROUTES if ana.request(route[0], filled(route[1])).status_code in (401, 403)}
    assert forbidden == {
        ("PUT", "/v1/aliases/{name}"),
        ("DELETE", "/v1/aliases/{name}"),
        ("POST", "/v1/aliases/{name}/rollback"),
        ("GET", "/v1/keys"),
        ("POST", "/v1/keys"),
        ("DELETE", "/v1/keys/{name}"),
        ("GET", "/v1/audit"),
    }


def test_who_may_delete_what_an_alias_needs_and_the_trail_that_it_leaves(locked, ana):
    dataset = upload(ana, pima_csv())
    request = {"dataset_id": dataset, "formula": "type ~ age"}
    job = answer(ana.post("/v1/models", json=request, headers={"Prefer": "respond-async"}), 202)
    model, spare = finished(ana, job["id"])["result_url"].rpartition("/")[2], fit(ana, dataset, "type ~ bmi")
    answer(locked.client.put("/v1/aliases/needed", json={"model_id": model}))
    refusal(ana.delete(f"/v1/models/{model}?force=true"), 403, "forbidden")
    refusal(ana.delete(f"/v1/datasets/{dataset}?cascade=true&force=true"), 403, "forbidden")
    assert ana.delete(f"/v1/models/{spare}?force=true").status_code == 204
    assert locked.client.delete(f"/v1/datasets/{dataset}?cascade=true&force=true").status_code == 204

    entries = answer(locked.client.get("/v1/audit?limit=8"))["items"]
    assert [(entry["key_name"], entry["action"], entry["subject"]) for entry in reversed(entries)] == [
        ("ana", "upload", dataset),
        ("ana", "fit", model),
        ("ana", "fit", spare),
        ("env:API_KEY", "set_alias", "needed"),
        ("ana", "delete_model", spare),
        ("env:API_KEY", "delete_alias", "needed"),
        ("env:API_KEY", "delete_model", model),
        ("env:API_KEY", "delete_dataset", dataset),
    ]
    found = answer(locked.client.get("/v1/audit", params={"subject": model, "action": "fit"}))["items"]
    assert [entry["details"] for entry in found] == [{"dataset_id": dataset, "kind": "global"}]


def test_a_key_that_is_tied_to_an_alias_reaches_no_other_model(locked):
    own, other = id_of(locked.client, "pima-global"), id_of(locked.client, "pima-local")
    with holder_of(locked, "tied", "predict", models=["pima-global"]) as tied:
        for name, status in [("pima-global", 200), (own, 200), ("pima-local", 403), (other, 403), ("absent", 403)]:
            answer(tied.post(f"/v1/models/{name}/predict", json=ROWS), status)
            answer(tied.post(f"/v2/models/{name}/infer", json=TENSORS), status)
            answer(tied.get(f"/v1/models/{name}/schema"), status)
    refusal(
        locked.client.post("/v1/keys", json={"name": "a", "role": "analyst", "models": ["b"]}), 422, "invalid_request"
    )


def test_a_move_can_be_made_conditional(locked):
    admin, path = locked.client, "/v1/aliases/guarded"
    first, second = id_of(admin, "pima-global"), id_of(admin, "pima-local")
    refusal(admin.put(path, json={"model_id": first}, headers={"If-Match": "*"}), 412, "precondition_failed")
    tag = admin.put(path, json={"model_id": first}).headers["ETag"]
    assert tag == f'"{first}"' == admin.get(path).headers["ETag"]
    answer(admin.put(path, json={"model_id": second}, headers={"If-Match": f'"m_0", {tag}'}))
    for method, end, body in [("PUT", "", {"model_id": first}), ("POST", "/rollback", None), ("DELETE", "", None)]:
        refusal(admin.request(method, path + end, json=body, headers={"If-Match": tag}), 412, "precondition_failed")
    assert answer(admin.post(f"{path}/rollback", headers={"If-Match": second}))["model_id"] == first
    moves = answer(admin.get(f"{path}/history"))["items"]
    assert [(move["key_name"], move["model_id"]) for move in moves] == [
        ("env:API_KEY", id) for id in (first, second, first)
    ]


def test_every_prediction_names_its_model(locked, ward, ana):
    model, path = id_of(ana, "pima-global"), "/v1/models/pima-global/predict"
    signed = {"X-Request-ID": "named"}
    csv = ward.post(path, json=ROWS, headers=signed | {"Accept": "text/csv"})
    parquet = ward.post(path, content=pima_csv(), headers=signed | {"Accept": PARQUET})
    job = finished(ana, answer(ana.post(path, json=ROWS, headers={"Prefer": "respond-async"}), 202)["id"])
    others = [
        ward.post(path, json=ROWS, headers=signed),
        ward.post("/v2/models/pima-global/infer", json=TENSORS, headers=signed),
        ana.get(job["result_url"]),
    ]
    assert [response.headers["X-Model-Id"] for response in (csv, parquet, *others)] == [model] * 5
    assert set(pd.read_csv(io.BytesIO(csv.content)).model_id) == {model}
    assert set(pd.read_parquet(io.BytesIO(parquet.content)).model_id) == {model}
    lines = [json.loads(line) for line in locked.log().splitlines() if '"named"' in line]
    assert [(line["key"], line["model_id"]) for line in lines] == [("ward", model)] * 4


@pytest.mark.parametrize("options", [{}, {"degree": 0}, {"tolerance": 0.02}, {"name": "to recalibrate"}], ids=str)
def test_a_narrow_window_tells_a_predict_key_nothing(ward, ana, options):
    dataset = upload(ana, pima_csv())
    model = fit(ana, dataset, "type ~ age", kind="local", bandwidth=4, **options)
    if "name" in options:
        model = answer(ana.post(f"/v1/models/{model}/recalibrate", json={"dataset_id": dataset}), 201)["id"]
    path, ages = f"/v1/models/{model}/predict", [*range(21, 64), 150, None]
    rows = {"rows": [{"age": age} for age in ages]}
    full, limited = (answer(client.post(path, json=rows))["predictions"] for client in (ana, ward))
    narrow = [(row["effective_n"] or 0) < 20 and row["status"] != "missing_input" for row in full]
    assert not all(narrow[:-1]) and any(
        row["status"] == "ok" for row, hidden in zip(full, narrow, strict=True) if hidden
    )
    for seen, whole, hidden in zip(limited, full, narrow, strict=True):
        del whole["neighbors"], whole["effective_n"]
        flags = [flag for flag in whole["flags"] if flag == "extrapolated"]
        nothing = dict.fromkeys(whole) | {"status": "insufficient_data", "flags": flags, "causes": ["age"]}
        assert seen == (nothing if hidden else whole)

    blank = [row["probability"] is None for row in limited]
    csv = ward.post(path, json=rows, headers={"Accept": "text/csv"})
    assert pd.read_csv(io.BytesIO(csv.content)).probability.isna().tolist() == blank
    tensors = {"inputs": [{"name": "age", "datatype": "FP64", "shape": [len(ages)], "data": ages}]}
    outputs = answer(ward.post(f"/v2/models/{model}/infer", json=tensors))["outputs"]
    assert [value is None for value in outputs[0]["data"]] == blank


@pytest.mark.parametrize("model", ["pima-global", "pima-additive", "pima-local"])
def test_a_predict_key_may_study_a_model_that_holds_no_rows(ward, ana, model):
    path = f"/v1/models/{model}"
    row = {column["name"]: column["min"] for column in answer(ward.get(f"{path}/schema"))["columns"]}
    explained = {"rows": [row], "explain": True}
    for method, end, sending, for_analyst in [
        ("POST", "predict", {"json": explained}, {}),
        ("POST", "predict", {"json": explained, "headers": {"Accept": "text/csv"}}, {}),
        ("POST", "effects", {"json": {"vary": ["age"], "points": 3}}, {}),
        ("POST", "contrasts", {"json": {"rows": [row], "set": {"age": [30, 50]}}}, {}),
        ("GET", "plots/effect.svg", {}, {"params": {"rug": False, "overlay": False}}),
    ]:
        response = ward.request(method, f"{path}/{end}", **sending)
        if model == "pima-local":
            refusal(response, 403, "forbidden")
        else:
            assert (
                response.text == ana.request(method, f"{path}/{end}", **sending, **for_analyst).raise_for_status().text
            )
    dataset = answer(ana.get(path))["dataset_id"]
    for stored_rows in ({}, {"dataset_id": dataset}):
        refusal(ward.post(f"{path}/contrasts", json={"set": {"age": [30, 50]}} | stored_rows), 403, "forbidden")
    for end in (f"plots/effect.svg?dataset_id={dataset}", "plots/surface.svg", "plots/residuals.svg", "monitor"):
        refusal(ward.get(f"{path}/{end}"), 403, "forbidden")


def test_a_predict_key_sees_rounded_ranges_of_a_model_from_the_first_release(tmp_path):
    with (
        Server(api_key="owner-key", data_dir=stored_file(1, tmp_path).parent) as old,
        holder_of(old, "w", "predict") as ward,
    ):
        exact, shown = (answer(client.get("/v1/models/global/schema"))["columns"][0] for client in (old.client, ward))
        assert exact["min"] - 0.3 < shown["min"] < exact["min"] < exact["max"] < shown["max"] < exact["max"] + 0.3
        far = answer(ward.post("/v1/models/global/predict", json={"rows": [{"x": 90, "group": "a"}] * 2}))
        assert f"{shown['min']:g} to {shown['max']:g})" in far["warnings"][0]["detail"]
        refusal(ward.post("/v1/models/global/effects", json={"vary": ["x"]}), 403, "forbidden")

        monitored = answer(old.client.get("/v1/models/global/monitor"))
        assert (monitored["flags"]["extrapolated"], monitored["columns"]) == (2, [])
        assert [warning["code"] for warning in monitored["warnings"]] == ["no_reference"]
        assert (
            "Fit the model again"
            in refusal(old.client.get("/v1/models/global/plots/drift.svg"), 422, "invalid_request")["detail"]
        )


def test_no_planted_value_reaches_the_trail_the_monitor_the_log_or_the_metrics(locked, ward, ana):
    random = np.random.default_rng(3)
    training = pd.DataFrame({"level": random.normal(500, 90, 201).round(5), "site": random.choice(["a", "b"], 201)})
    training = training.assign(ill=random.integers(0, 2, 201), note="PLANTED-note")
    queries = [{"level": 512.34567, "site": "a"}, {"level": 98765.4321, "site": "b", "note": "PLANTED-extra"}]
    dataset, shown = upload(ana, training.to_csv(index=False), name="PLANTED-name"), ""
    for options in ({}, {"kind": "additive"}, {"kind": "local", "span": 0.8}):
        model = fit(ana, dataset, "ill ~ level + site", subset="level != 432.19876", **options)
        answer(locked.client.put("/v1/aliases/planted", json={"model_id": model}))
        answer(ward.post("/v1/models/planted/predict", json={"rows": queries}))
        answer(ana.post("/v1/models/planted/predict", json={"dataset_id": dataset}))
        for odd in ({"level": 777.12345, "site": "PLANTED-level"}, {"level": "PLANTED-text", "site": "a"}):
            ward.post("/v1/models/planted/predict", json={"rows": [odd]})
        ward.get("/v1/models/planted/plots/effect.svg?vary=site&at=level:777.12345")
        assert answer(ana.get("/v1/models/planted/monitor"))["predictions"] >= 203
        paths = [
            "/v1/models/planted/monitor",
            "/v1/models/planted/plots/drift.svg",
            "/v1/models/planted/schema",
            "/metrics",
        ]
        shown += "".join(ana.get(path).raise_for_status().text for path in paths)
    shown += locked.client.get("/v1/audit").text + locked.client.get("/v1/aliases/planted/history").text + locked.log()
    assert 'alias="planted"' in shown and "training_share" in shown
    planted = [
        *(str(value) for value in training.level if len(str(value)) > 7),
        "512.345",
        "98765.4",
        "432.198",
        "777.123",
        "PLANTED",
    ]
    assert [value for value in planted if value in shown] == []


def test_a_replica_that_is_cut_off_marks_its_answers():
    with Postgres() as postgres, Server(database_url=postgres.new_database(), demo=True) as replica:

        def is_marked():
            response = replica.client.post("/v1/models/pima-global/predict", json=ROWS).raise_for_status()
            return response.headers.get("X-Possibly-Stale") == "true"

        wait_for(lambda: not is_marked())
        postgres.stop()
        try:
            wait_for(is_marked, 4)
            metrics = replica.client.get("/metrics").text
            assert "locallogit_stale_workers 1.0" in metrics and "locallogit_stale_answers_total 0.0" not in metrics
        finally:
            postgres.start()
        wait_for(lambda: not is_marked())


def test_the_commands(locked):
    def run(*words, key="owner-key", exit_code=0):
        result = CliRunner().invoke(app, [*words, "--url", locked.url, "--api-key", key], catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.stdout

    key = run("keys", "add", "app", "--role", "predict", "--model", "shipped", "--model", "other").strip()
    assert "shipped, other" in run("keys", "list")
    first, second = id_of(locked.client, "pima-global"), id_of(locked.client, "pima-local")
    run("alias", "shipped", first)
    run("alias", "shipped", second, "--if-match", second, exit_code=1)
    run("alias", "shipped", second, "--if-match", first)
    assert run("rollback", "shipped") == f"shipped now names {first}.\n"
    assert [line.split()[3] for line in run("history", "shipped").splitlines()[1:]] == ["rollback", "set", "set"]
    run("predict", "shipped", "age=45", "bmi=27", key=key)
    assert first in run("monitor", "shipped", "--days", "1")
    run("keys", "revoke", "app")
    run("predict", "shipped", "age=45", "bmi=27", key=key, exit_code=1)
    assert [entry["action"] for entry in json.loads(run("audit", "--subject", "app", "--json"))] == [
        "revoke_key",
        "add_key",
    ]
