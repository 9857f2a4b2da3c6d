"""Batches that carry their ids, and in which a bad row need not refuse the rest."""

import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from locallogit.client import Client, ServiceWarning
from tests.support.server import answer, refusal

PIMA = "/v1/models/pima-global/predict"
CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
RNG = np.random.default_rng(0)
TRAINING = pd.DataFrame(
    {
        "y": RNG.integers(0, 2, 300),
        "age": RNG.integers(20, 80, 300),
        "dose": RNG.uniform(1, 9, 300),
        "sex": RNG.choice(["female", "male"], 300),
        "stage": RNG.integers(1, 4, 300),
    }
)
GOOD = {"age": 45, "dose": 2, "sex": "male", "stage": 2}
CASES = [
    ({}, "ok", []),
    ({"age": "old"}, "invalid_value", ["age"]),
    ({"age": None}, "missing_input", ["age"]),
    ({"sex": "other"}, "unknown_level", ["sex"]),
    ({"dose": 0}, "invalid_value", ["dose"]),
    ({"stage": 7}, "unknown_level", ["stage"]),
    ({"age": "?!", "sex": "other"}, "invalid_value", ["age", "sex"]),
    *[({"age": age}, "ok", []) for age in range(30, 60)],
]
ROWS = [GOOD | change for change, _, _ in CASES]


def stored(client, content):
    return answer(client.post("/v1/datasets", content=content, headers={"Content-Type": CSV}), 201)["id"]


def as_csv(rows):
    return pd.DataFrame(rows, dtype=object).to_csv(index=False)


def to_parquet(table):
    file = io.BytesIO()
    parquet.write_table(table, file)
    return file.getvalue()


def columns_of(response):
    """The answer's columns, whatever its format."""
    assert response.status_code == 200, response.text
    if response.headers["content-type"].startswith(CSV):
        return pd.read_csv(io.BytesIO(response.content), dtype=str, keep_default_na=False).to_dict("list")
    if response.headers["content-type"] == PARQUET:
        return parquet.read_table(io.BytesIO(response.content)).to_pydict()
    rows = [row["inputs"] for row in response.json()["predictions"]]
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.fixture(scope="module", params=["global", "additive", "local"])
def path(client, request):
    body = {"dataset_id": stored(client, TRAINING.to_csv(index=False)), "kind": request.param}
    body |= {"formula": "y ~ age + log(dose) + sex + factor(stage)"} | ({"span": 1} if request.param == "local" else {})
    return f"/v1/models/{answer(client.post('/v1/models', json=body), 201)['id']}/predict"


@pytest.mark.parametrize("source", ["rows", "file", "dataset"])
def test_bad_rows_are_marked_and_the_rest_answered_as_if_alone(client, path, source):
    if source == "file":
        sending = {"content": as_csv(ROWS), "headers": {"Content-Type": CSV}}
    else:
        sending = {"json": {"rows": ROWS} if source == "rows" else {"dataset_id": stored(client, as_csv(ROWS))}}
    assert '"invalid_rows": "mark"' in client.post(path, **sending).json()["hint"]

    found = answer(client.post(f"{path}?invalid_rows=mark", **sending))
    assert [(row["status"], row["causes"]) for row in found["predictions"][:7]] == [case[1:] for case in CASES[:7]]
    assert [row["probability"] for row in found["predictions"][1:7]] == [None] * 6
    alone = answer(client.post(path, json={"rows": ROWS[7:]}))["predictions"]
    assert [row["probability"] for row in found["predictions"][7:]] == pytest.approx([r["probability"] for r in alone])
    assert found["warnings"][0]["detail"].startswith("5 of 37 rows have no answer: an invalid value in age in 2 (first")


@pytest.mark.parametrize("accept", [CSV, PARQUET])
def test_a_batch_of_nothing_but_bad_rows(client, path, accept):
    headers = {"Accept": accept, "Content-Type": CSV}
    found = client.post(f"{path}?invalid_rows=mark&explain=true", content=as_csv(ROWS[1:2]), headers=headers)
    assert columns_of(found)["status"] == ["invalid_value"]


def test_a_name_that_one_row_lacks_marks_it_and_one_that_all_lack_is_refused(client):
    rows = [{"age": 45}, {"age": 45, "bmi": 27}]
    found = answer(client.post(PIMA, json={"rows": rows, "invalid_rows": "mark"}))["predictions"]
    assert [row["status"] for row in found] == ["invalid_value", "ok"]
    refusal(client.post(PIMA, json={"rows": rows[:1], "invalid_rows": "mark"}), 422, "missing_column")


@pytest.mark.parametrize("cell", [999, "Inf"])
def test_codes_and_infinities_are_marked_apart_from_gaps(client, cell):
    rows = [{"age": age, "bmi": 27} for age in [cell, cell, cell, None, *range(25, 60)]]
    found = answer(client.post(f"{PIMA}?invalid_rows=mark", content=as_csv(rows), headers={"Content-Type": CSV}))
    assert [row["status"] for row in found["predictions"][2:5]] == ["invalid_value", "missing_input", "ok"]


@pytest.mark.parametrize("accept", ["application/json", CSV, PARQUET])
@pytest.mark.parametrize("source", ["rows", "csv", "parquet", "jsonl", "dataset"])
@pytest.mark.parametrize("ids", [["007", "010"], [2**63, 2**63 + 1], [2**53 + 1, 7], [7, 8]], ids=str)
def test_ids_keep_their_digits(client, source, accept, ids):
    rows = [{"id": id, "age": 45, "bmi": 27} for id in ids]
    if source in ("rows", "dataset"):
        body = {"rows": rows} if source == "rows" else {"dataset_id": stored(client, as_csv(rows))}
        response = client.post(PIMA, json=body | {"keep": ["id"]}, headers={"Accept": accept})
    else:
        content = {
            "csv": as_csv(rows),
            "parquet": pd.DataFrame(rows).to_parquet(),
            "jsonl": "\n".join(map(json.dumps, rows)),
        }[source]
        response = client.post(f"{PIMA}?keep=id&format={source}", content=content, headers={"Accept": accept})
    (name, found), *_ = columns_of(response).items()
    assert (name, list(map(str, found))) == ("id", list(map(str, ids)))
    if source in ("rows", "parquet") and accept != CSV:
        assert found == ids


def test_json_values_come_back_as_they_were_sent(client):
    ids = [2**80, "NA", None, 1.5, True, {"site": 2**70}]
    body = {"rows": [{"id": id, "age": 45, "bmi": 27} for id in ids], "keep": ["id"]}
    assert columns_of(client.post(PIMA, json=body)) == {"id": ids}
    assert columns_of(client.post(PIMA, json=body, headers={"Accept": PARQUET}))["id"][:3] == [str(2**80), "NA", None]
    assert answer(client.post(PIMA, json=body | {"rows": []}))["predictions"] == []


def test_parquet_types_are_kept(client):
    kept = {"seen": [date(2020, 1, 31)], "consent": [True], "fee": [Decimal("1.10")]}
    content = to_parquet(pa.table(kept | {"age": [45], "bmi": [27]}))
    found = {
        accept: columns_of(client.post(PIMA, params={"keep": [*kept]}, content=content, headers={"Accept": accept}))
        for accept in (PARQUET, CSV, "application/json")
    }
    assert {name: found[PARQUET][name] for name in kept} == kept
    assert found["application/json"] == {"seen": ["2020-01-31"], "consent": [True], "fee": ["1.10"]}
    assert [found[CSV][name] for name in kept] == [["2020-01-31"], ["true"], ["1.10"]]


def test_a_long_file_keeps_its_text_in_step_with_its_answers(client):
    ages = np.arange(70_000) % 40 + 21
    content = "status,age,bmi\n" + "".join(f"{row}.10,{age},27.50\n" for row, age in enumerate(ages))
    found = columns_of(client.post(f"{PIMA}?keep=status&keep=bmi", content=content, headers={"Accept": PARQUET}))
    assert found["inputs.status"] == [f"{row}.10" for row in range(len(ages))]
    assert set(found["bmi"]) == {"27.50"} and set(found["status"]) == {"ok"}


def test_a_column_to_keep_must_exist(client):
    refusal(client.post(PIMA, json={"rows": [{"age": 45, "bmi": 27}], "keep": ["id"]}), 422, "missing_column")
    refusal(client.post(f"{PIMA}?keep=id", content="age,bmi\n45,27\n"), 422, "missing_column")


def test_the_client_sends_a_frames_kept_columns(client):
    frame = pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64"), "age": [45, "old"], "bmi": 27})
    with pytest.warns(ServiceWarning, match="rows_marked"):
        found = Client(str(client.base_url)).predict_frame("pima-global", frame, keep="id", invalid_rows="mark")
    assert found.id[0] == 2**60 + 1 and list(found.status) == ["ok", "invalid_value"]


@pytest.mark.parametrize("model", ["pima-global", "pima-additive"])
def test_the_explanation_plot_ends_at_the_rows_risk(client, model):
    names = [column["name"] for column in answer(client.get(f"/v1/models/{model}/schema"))["columns"]]
    row = {name: {"glu": 150, "ped": 0.5, "npreg": 2, "bp": 70}.get(name, 35) for name in names}
    (risk,) = answer(client.post(f"/v1/models/{model}/predict", json={"rows": [row]}))["predictions"]
    at = [f"{name}:{value}" for name, value in row.items()]
    picture = client.get(f"/v1/models/{model}/plots/explanation.svg", params={"at": at}).text
    assert f">{100 * risk['probability']:.3g}%<" in picture and "Age (years) = 35" in picture
    refusal(client.get(f"/v1/models/{model}/plots/explanation.svg", params={"at": at[1:]}), 422, "missing_column")


def test_a_local_model_has_no_explanation_plot(client):
    assert "global or an additive" in client.get("/v1/models/pima-local/plots/explanation.svg?at=age:45&at=bmi:27").text


def test_a_star_keeps_every_column_as_it_was_written(client):
    path, file = "/v1/models/pima-global/predict?keep=*", "id,bmi,age,cost\n007,27.50,45,1.10\n008,31.0,50,2.20\n"
    lines = client.post(path, content=file, headers={"Accept": "text/csv"}).text.replace('"', "").splitlines()
    assert [line.split(",")[:4] for line in lines] == [line.split(",") for line in file.splitlines()]
    rows = [{"age": 45, "bmi": 27}, {"age": 50, "bmi": 31, "note": "late"}]
    kept = [one["inputs"] for one in answer(client.post(path, json={"rows": rows}))["predictions"]]
    assert kept == [rows[0] | {"note": None}, rows[1]]
