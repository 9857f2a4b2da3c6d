import gzip
import io
import json

import pandas as pd
import pytest

from locallogit.example import pima_csv
from tests.support.server import answer, fit, refusal, upload

PIMA = pd.read_csv(io.BytesIO(pima_csv()))
ROWS = PIMA.to_dict("records")
PATH = "/v1/models/pima-global/predict"
LIKE_CURL = {"Content-Type": "application/x-www-form-urlencoded"}
PARQUET = "application/vnd.apache.parquet"


def lower_limits(response):
    return [row["conf_low"] for row in answer(response)["predictions"]]


@pytest.fixture(scope="module")
def expected(client):
    return lower_limits(client.post(PATH, json={"rows": ROWS, "conf_level": 0.8}))


@pytest.mark.parametrize("model", ["pima-global", "pima-local"])
def test_a_row_gets_the_same_answer_in_a_request_of_any_size(client, model):
    alone, *others = (
        lower_limits(client.post(f"/v1/models/{model}/predict", json={"rows": ROWS[:count]}))[0]
        for count in (1, 8, 20, 50, 200)
    )
    assert others == pytest.approx([alone] * 4, abs=1e-6)


@pytest.mark.parametrize(
    "sending",
    [
        {"content": json.dumps({"rows": ROWS}), "headers": LIKE_CURL},
        {"content": json.dumps({"rows": ROWS}).encode("utf-8-sig")},
        {"content": gzip.compress(json.dumps({"rows": ROWS}).encode()), "headers": {"Content-Encoding": "gzip"}},
        {"content": pima_csv(), "headers": LIKE_CURL},
        {"content": gzip.compress(pima_csv()), "headers": {"Content-Encoding": "gzip", "Content-Type": "text/csv"}},
        {"content": PIMA.to_parquet(), "headers": {"Content-Type": PARQUET}},
        {"files": {"file": ("pima.parquet", PIMA.to_parquet())}},
        {"content": PIMA.to_json(orient="records", lines=True), "headers": {"Content-Type": "application/x-ndjson"}},
    ],
    ids=["curl json", "byte order mark", "gzip json", "curl csv", "gzip csv", "parquet", "form", "json lines"],
)
def test_every_way_of_sending_rows(client, expected, sending):
    assert lower_limits(client.post(f"{PATH}?conf_level=0.8", **sending)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("accept", "read"),
    [
        ("text/csv", pd.read_csv),
        ("*/*, text/csv", pd.read_csv),
        ("application/json;q=0, text/*", pd.read_csv),
        (f"text/csv;q=0.5, {PARQUET};q=0.75", pd.read_parquet),
    ],
)
def test_accept_picks_the_format(client, pima_id, expected, accept, read):
    response = client.post(PATH, json={"dataset_id": pima_id, "conf_level": 0.8}, headers={"Accept": accept})
    assert list(read(io.BytesIO(response.content)).conf_low) == pytest.approx(expected)


def test_a_format_that_is_not_on_offer(client):
    refusal(client.post(PATH, json={"rows": ROWS}, headers={"Accept": "application/xml"}), 406, "not_acceptable")


def test_a_file_is_read_with_its_options_and_the_models_types(client):
    dataset = upload(client, "y,site,x\n" + "0,01,1\n1,01,2\n0,01,3\n1,A,1\n0,A,2\n1,A,4\n" * 3)
    path = f"/v1/models/{fit(client, dataset, 'y ~ site + x')}/predict"
    from_json = client.post(path, json={"rows": [{"site": "01", "x": 2.5}, {"site": "01", "x": None}]})
    from_file = client.post(f"{path}?missing=?", content="site;x\n01;2,5\n01;?\n")
    assert answer(from_file) == answer(from_json)


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("", {}),
        ("", {"rows": ROWS[:1], "dataset_id": "ds_x"}),
        ("?conf_level=0.9", {"rows": ROWS[:1], "conf_level": 0.8}),
        ("?delimiter=;", {"rows": ROWS[:1]}),
    ],
)
def test_a_request_that_could_mean_two_things_is_refused(client, query, body):
    refusal(client.post(PATH + query, json=body), 422, "invalid_request")


def test_a_bad_value_is_located(client):
    rows = [{"age": 45, "bmi": 27}, {"age": "old", "bmi": 27}]
    problem = refusal(client.post(PATH, json={"rows": rows}), 422, "invalid_value")
    assert (problem["column"], problem["row"]) == ("age", 2)


def test_a_row_off_the_surface_is_answered_exactly(client, pima_id):
    options = {"kind": "local", "span": 0.8}
    exact, surface = (fit(client, pima_id, "type ~ age", **options, **more) for more in ({}, {"tolerance": 0.01}))
    for age, tolerance in ((30, 0.01), (90, 1e-9)):
        want, got = (
            lower_limits(client.post(f"/v1/models/{model}/predict", json={"rows": [{"age": age}]}))
            for model in (exact, surface)
        )
        assert got == pytest.approx(want, abs=tolerance)


def test_explain(client):
    (row,) = answer(client.post("/v1/models/pima-local/predict", json={"rows": ROWS[:1], "explain": True}))[
        "predictions"
    ]
    assert [term["term"] for term in row["explanation"]["terms"]] == ["age", "bmi"]
