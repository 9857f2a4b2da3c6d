"""What becomes of a recalibrated model when its parent or either dataset is deleted."""

import json

import pytest

from locallogit.jobs.tasks import AnalysisTask
from locallogit.schemas.kinds.recalibrated import RecalibrateRequest
from tests.store.support import add_dataset, add_model, ask, outcome, row_counts


def recalibrate(store, model, dataset):
    task = AnalysisTask(kind="recalibrate", model_id=model, request=RecalibrateRequest(dataset_id=dataset))
    return json.loads(task.run(store).body)


@pytest.mark.parametrize("kind", ["global", "additive"])
def test_it_outlives_its_parent_and_the_parents_dataset(open_store, tmp_path, kind):
    store = open_store(data_dir=tmp_path)
    old, new = add_dataset(store), add_dataset(store, seed=1)
    parent = add_model(store, old, kind=kind)
    child = recalibrate(store, parent, new)
    assert (child["parent_id"], child["dataset_id"], child["rows_dataset_id"]) == (parent, new, None)
    before = ask(store, child["id"])
    store.datasets.delete(old, cascade=True)
    store.close()
    assert ask(open_store(data_dir=tmp_path), child["id"]) == before


def test_a_local_one_keeps_no_copy_of_the_rows_and_goes_with_them(open_store, tmp_path):
    store = open_store(data_dir=tmp_path)
    old, new = add_dataset(store), add_dataset(store, seed=1)
    parent = add_model(store, old, kind="local", span=0.8)
    child = recalibrate(store, parent, new)["id"]
    grandchild = recalibrate(store, child, new)["id"]
    before = ask(store, grandchild)
    store.models.delete(parent)
    store.models.delete(child)
    store.close()

    store = open_store(data_dir=tmp_path)
    assert ask(store, grandchild) == before
    assert outcome(store.datasets.delete, old) == outcome(store.datasets.delete, new) == "dataset_in_use"
    store.datasets.delete(old, cascade=True)
    assert outcome(ask, store, grandchild) == "not_found"
    assert "models" not in row_counts(store)
