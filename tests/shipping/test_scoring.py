"""Scoring from a file with no service: in the caller's process, on Dask, and in another language."""

import json
import pickle
import subprocess
import sys

import dask.dataframe as dd
import polars as pl
import pyarrow as pa
import pytest

import locallogit
from locallogit.client import ServiceWarning
from locallogit.errors import Refusal
from tests.shipping import scorer
from tests.shipping.support import WITHOUT_ROWS, cohort

QUERIES = cohort(60, seed=2).set_axis(range(1000, 940, -1))


@pytest.mark.parametrize("kind", WITHOUT_ROWS)
def test_the_documented_arithmetic_gives_the_services_answers(service, fitted, files, kind):
    file = json.loads(files[kind])
    rows = json.loads(QUERIES.to_json(orient="records", date_format="iso", date_unit="s"))
    rows += [rows[0] | {"age": 140, "income": 3}, rows[1] | {"clinic": "never seen", "marker": None}]
    for row, expected in zip(rows, service.predict(fitted[kind], rows).predictions, strict=True):
        assert scorer.score(file, row) == pytest.approx((expected.log_odds, expected.log_odds_std_error), abs=1e-9)
    assert len(file["examples"]) == 4
    for example in file["examples"]:
        assert scorer.score(file, example["row"]) == pytest.approx((example["log_odds"], example["log_odds_std_error"]))


def test_each_library_gets_its_own_kind_of_frame_back(files):
    model = locallogit.load(files["additive"])
    expected = model.predict(QUERIES)
    assert expected.index.equals(QUERIES.index)
    for frame in (pl.from_pandas(QUERIES), pa.Table.from_pandas(QUERIES)):
        answers = model.predict(frame)
        assert type(answers) is type(frame)
        assert pa.table(answers)["probability"].to_pylist() == list(expected.probability)
    assert model.predict(QUERIES[:0]).dtypes.astype(str).equals(expected.dtypes.astype(str))


def test_bad_rows_can_be_marked_and_ids_kept(service, fitted, files):
    frame = QUERIES.assign(stage=["IV", *QUERIES.stage[1:]])
    options = {"invalid_rows": "mark", "keep": ["patient"]}
    answers = locallogit.load(files["global"]).predict(frame, **options)
    assert list(answers.status[:2]) == ["unknown_level", "ok"] and list(answers.patient) == list(frame.patient)
    assert answers.astype(str).equals(service.predict_frame(fitted["global"], frame, **options).astype(str))


def test_bad_input_is_refused_or_warned_of_as_by_the_service(files):
    model = locallogit.load(files["global"])
    with pytest.raises(Refusal, match="no 'age'") as refused:
        model.predict(QUERIES.drop(columns="age"))
    assert vars(pickle.loads(pickle.dumps(refused.value))) == vars(refused.value)
    with pytest.warns(ServiceWarning, match="out_of_range"):
        model.predict(QUERIES.assign(age=QUERIES.age * 12))
    with pytest.raises(ValueError, match="conf_levl"):
        model.predict(QUERIES, conf_levl=0.9)
    with pytest.raises(TypeError, match="DataFrame"):
        model.predict([{"age": 40}])


def test_loading_needs_neither_the_store_nor_the_web_framework(files, tmp_path):
    (tmp_path / "risk.json").write_bytes(files["local"])
    program = """
import sys, locallogit
assert "numpy" not in sys.modules
import pyarrow
print(locallogit.load("risk.json").predict(pyarrow.table({"age": [50], "smoker": [True], "stage": ["I"]}))["status"][0])
print(*sorted({"locallogit.store", "sqlalchemy", "fastapi", "starlette", "uvicorn", "matplotlib"} & sys.modules.keys()))
"""
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == ["ok"]


def test_dask_scores_partitions_in_other_processes(files):
    model, frame = locallogit.load(files["additive"]), cohort(300, seed=2)
    frame.loc[:99, "marker"] = None  # a partition with no value in this column
    parts = dd.from_pandas(frame, npartitions=3)
    parts = parts[parts.patient < "patient-2-0200"]  # and one with no rows
    risks = parts.map_partitions(model.predict, meta=model.predict(frame[:0])).compute(
        scheduler="processes", num_workers=2
    )
    expected = model.predict(frame[:200])
    assert risks.index.equals(expected.index)
    assert list(risks.probability) == pytest.approx(list(expected.probability), rel=1e-12)
    assert list(risks["flags"]) == list(expected["flags"])
