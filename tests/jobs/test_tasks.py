import io
import json

import pyarrow.csv
import pyarrow.parquet
import pytest

from locallogit import progress
from locallogit.jobs import tasks
from locallogit.jobs.kinds import unpack_task
from locallogit.jobs.plotting import monitoring_of
from locallogit.jobs.tasks import DataFile, PredictTask
from locallogit.models import batches
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import PredictRequest
from locallogit.store import blobs
from tests.store.support import QUERIES, add_dataset, add_model, predict_task, refused

READERS = {
    "json": lambda body: json.loads(body)["predictions"],
    "csv": lambda body: pyarrow.csv.read_csv(io.BytesIO(body)).to_pylist(),
    "parquet": lambda body: pyarrow.parquet.read_table(io.BytesIO(body)).to_pylist(),
}


@pytest.fixture
def place():
    return {"in_memory": True}


@pytest.mark.parametrize("slice_rows", [50, 64])
def test_json_written_in_slices_is_the_same(store, monkeypatch, slice_rows):
    dataset = add_dataset(store)
    task = predict_task(add_model(store, dataset), dataset_id=dataset)
    whole = task.run(store)
    monkeypatch.setattr(tasks, "JSON_SLICE_ROWS", slice_rows)
    assert task.run(store) == whole


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("explain", [False, True])
def test_marked_rows_kept_cells_and_warnings_are_the_same_in_parts(store, monkeypatch, format, explain):
    rows = [QUERIES[row % len(QUERIES)] | {"id": row} for row in range(11)]
    for row in (0, 4, 5, 6, 7):
        rows[row] |= dict.fromkeys(QUERIES[0], "many")
    request = PredictRequest(rows=rows, invalid_rows="mark", keep=["id"], explain=explain)
    task = PredictTask(model_id=add_model(store, add_dataset(store)), request=request, format=format)
    whole = READERS[format](task.run(store).body)
    monkeypatch.setattr(batches, "PART_ROWS", 4)
    parts = READERS[format](task.run(store).body)
    assert [row["status"] == "ok" for row in parts] == [row not in (0, 4, 5, 6, 7) for row in range(11)]
    assert _rounded(parts) == _rounded(whole)


def test_a_batch_that_is_stopped_and_started_again_is_counted_once(store, monkeypatch):
    model, watcher = add_model(store, add_dataset(store)), progress.Watcher()
    task = PredictTask(model_id=model, request=PredictRequest(rows=QUERIES[:1] * 12))
    monkeypatch.setattr(batches, "PART_ROWS", 4)
    watcher.give_way = lambda _: setattr(watcher, "cancelled", watcher.fraction > 0.5)
    with pytest.raises(progress.Cancelled), progress.watched_by(watcher):
        task.run(store)
    task.run(store)
    assert monitoring_of(store, store.models.get(model), days=2).predictions == 12


def _rounded(records):
    return json.loads(json.dumps(records), parse_float=lambda text: round(float(text), 9))


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("counts", [True, False])
def test_every_format_gives_the_same_numbers_and_can_withhold_counts(store, format, counts):
    model = add_model(store, add_dataset(store), kind="local", span=0.6)
    expected = READERS["json"](predict_task(model).run(store).body)
    task = PredictTask(model_id=model, request=PredictRequest(rows=QUERIES), format=format, counts=counts)
    rows = READERS[format](task.run(store).body)
    assert [row["probability"] for row in rows] == [row["probability"] for row in expected]
    assert ("neighbors" in rows[0], "effective_n" in rows[0]) == (counts, counts)


def test_a_file_is_read_with_the_types_that_the_model_knows(store):
    model = add_model(store, add_dataset(store, levels=("01", "1", "other")))
    file = DataFile(data=b"x,group\n1,01\n", options=ReadOptions())
    from_file = PredictTask(model_id=model, request=PredictRequest(), file=file).run(store)
    assert from_file == predict_task(model, rows=[{"x": 1, "group": "01"}]).run(store)


def test_rows_come_from_one_source(store):
    dataset = add_dataset(store)
    model = add_model(store, dataset)
    with refused("invalid_request", "exactly one"):
        predict_task(model, rows=QUERIES, dataset_id=dataset).run(store)


def test_analyses_queued_by_the_first_release_still_run(store):
    dataset = add_dataset(store)
    models = [add_model(store, dataset), add_model(store, dataset, formula="y ~ x")]
    queued = {
        "evaluate": {"model_id": models[0], "request": {"folds": 3}},
        "compare": {"request": {"model_ids": models, "folds": 3}},
    }
    scores, comparison = (
        json.loads(unpack_task(kind, bytes(blobs.pack(document, {}))).run(store).body)
        for kind, document in queued.items()
    )
    assert (scores["folds"], scores["auc"]) == (3, comparison["models"][0]["auc"])
