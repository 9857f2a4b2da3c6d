"""Datasets, models and aliases, on both databases."""

import gc
import hashlib
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import event

from locallogit import __version__
from locallogit.jobs.tasks import DataFile
from locallogit.jobs.uploads import upload
from locallogit.schemas.datasets import ReadOptions
from locallogit.store import blobs
from tests.store.support import add_dataset, add_model, ask, numbers, outcome, refused, row_counts, sample_csv


@pytest.mark.parametrize("options", [{}, {"kind": "local", "span": 0.6}])
def test_another_process_gives_the_same_answers(store, open_store, place, options):
    dataset = add_dataset(store)
    model = add_model(store, dataset, **options)
    other = open_store(**place)
    assert ask(other, model) == ask(store, model)
    assert other.datasets.describe(dataset) == store.datasets.describe(dataset)
    description = other.models.describe(model)
    assert description == store.models.get(model).description
    assert description.dataset_sha256 == hashlib.sha256(sample_csv()).hexdigest()
    assert (description.service_version, description.event) == (__version__, 1)


def test_a_dataset_of_many_chunks_comes_back_exactly(open_store, place):
    store, table = open_store(**place, cache_bytes=0), numbers(1_300_000)
    dataset = store.datasets.add(table, None, "").id
    assert row_counts(store)["chunks"] > blobs.BATCH_CHUNKS
    np.testing.assert_array_equal(store.datasets.table(dataset).columns["x"].values, table.columns["x"].values)
    store.datasets.delete(dataset)
    assert row_counts(store) == {}


def test_packing_keeps_layout_and_odd_values():
    document = {"limit": float("inf"), "text": "\0é"}
    arrays = {"file": np.asfortranarray(np.eye(3, 2)), "a/b": np.zeros(0, bool)}
    same_document, same = blobs.unpack(bytes(blobs.pack(document, arrays)))
    assert same_document == document
    assert same["file"].flags.f_contiguous and (same["file"] == arrays["file"]).all()
    assert (same["a/b"].dtype, same["a/b"].shape) == (bool, (0,))
    with pytest.raises(ValueError, match="pickle"):
        blobs.pack({}, {"objects": np.array([{}])})


def test_text_stays_text(store):
    name = "'); DROP TABLE datasets; -- %s :x \0 ☃"
    dataset = upload(store, DataFile(data=sample_csv(), options=ReadOptions()), name=name)
    assert store.datasets.describe(dataset.id).name == name
    assert store.models.describe(add_model(store, dataset.id, name=name)).name == name


def test_unknown_and_malformed_ids_are_not_found(store):
    dataset = add_dataset(store)
    model = add_model(store, dataset)
    datasets, models, jobs = store.datasets, store.models, store.jobs
    for id in ("", "ds_0", "m_0", "ds_\0", "m_\ud800", "x" * 10_000, "m_%"):
        calls = [datasets.describe, datasets.table, datasets.delete, models.get, models.describe, models.delete]
        calls += [store.aliases.get, store.aliases.delete, jobs.get, jobs.result, jobs.cancel]
        assert {outcome(call, id) for call in calls} == {"not_found"}
        assert models.page(None, 10, id).items == []
    assert outcome(datasets.table, model) == outcome(models.get, dataset) == "not_found"
    assert models.peek(dataset) is None


def test_pages_are_newest_first_survive_deletes_and_load_no_blob(store):
    ids = [add_dataset(store, seed) for seed in range(5)]
    model = add_model(store, ids[0])
    first = store.datasets.page(None, 2)
    store.datasets.delete(first.next)
    statements = []
    event.listen(store.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    rest = store.datasets.page(first.next, 3)
    assert [dataset.id for dataset in first.items + rest.items] == ids[::-1]
    assert rest.next is None
    assert [item.id for item in store.models.page(None, 5, ids[0]).items] == [model]
    assert store.models.page(None, 5, ids[1]).items == []
    assert statements and not any("chunks.data" in statement for statement in statements)
    with refused("invalid_request", "cursor"):
        store.datasets.page("\0", 2)


def test_deleting_needs_cascade_for_models_and_force_for_aliases(store):
    dataset = add_dataset(store)
    model = add_model(store, dataset)
    store.aliases.set("risk", model)
    before = row_counts(store)
    with refused("dataset_in_use", "1 model."):
        store.datasets.delete(dataset, force=True)
    with refused("model_in_use", "'risk'"):
        store.datasets.delete(dataset, cascade=True)
    with refused("model_in_use", "'risk'"):
        store.models.delete(model)
    assert row_counts(store) == before
    store.datasets.delete(dataset, cascade=True, force=True)
    assert row_counts(store) == {}
    assert len(store.cache) == 0
    assert outcome(store.models.get, "risk") == "not_found"


def test_a_deleted_dataset_and_its_models_leave_memory_without_a_garbage_collection(store):
    dataset = add_dataset(store)
    models = [add_model(store, dataset), add_model(store, dataset, kind="local", span=0.6)]
    for model in models:
        ask(store, model)
    held = [weakref.ref(store.models.get(model).model) for model in models]
    held.append(weakref.ref(store.datasets.table(dataset).columns["x"].values))
    gc.disable()
    try:
        store.datasets.delete(dataset, cascade=True)
        assert [reference() is None for reference in held] == [True] * 3
    finally:
        gc.enable()


def test_deleting_a_model_leaves_its_dataset_and_siblings(store):
    dataset = add_dataset(store)
    gone, kept = add_model(store, dataset), add_model(store, dataset)
    store.aliases.set("risk", gone)
    store.models.delete("risk", force=True)
    assert store.cache.ids() == {dataset, kept}
    assert row_counts(store) == {"datasets": 1, "models": 1, "chunks": 2}


def test_an_alias_moves_only_to_the_same_outcome_and_event(store):
    dataset = add_dataset(store)
    first, second = add_model(store, dataset), add_model(store, dataset, formula="y ~ x")
    store.aliases.set("risk", first)
    store.aliases.set("risk", second)
    for other in (add_model(store, dataset, event=0), add_model(store, dataset, formula="group ~ x", event="a")):
        with refused("alias_conflict", other):
            store.aliases.set("risk", other)
    assert store.models.peek("risk").id == store.aliases.get("risk").model_id == second
    assert store.aliases.set("risk", other, force=True).model_id == other
    assert store.aliases.set("copy", "risk").model_id == other
    assert [alias.name for alias in store.aliases.page(None, 5).items] == ["copy", "risk"]
    store.aliases.delete("risk")
    assert store.models.peek("risk") is None


def test_an_alias_cannot_shadow_an_id(store):
    model = add_model(store, add_dataset(store))
    for name in (model, "m_x", "", "a/b", "..", "a b", "risk\n", "x" * 101):
        with refused("invalid_request"):
            store.aliases.set(name, model)


def test_of_two_conflicting_aliases_set_at_once_one_is_refused(store, open_store, place):
    dataset, other = add_dataset(store), open_store(**place)
    models = add_model(store, dataset), add_model(store, dataset, event=0)
    with ThreadPoolExecutor(2) as pool:
        for name in map(str, range(10)):
            tries = [pool.submit(outcome, s.aliases.set, name, m) for s, m in zip((store, other), models, strict=True)]
            assert [attempt.result() for attempt in tries].count("alias_conflict") == 1


def test_of_a_fit_and_a_delete_at_once_exactly_one_wins(store, open_store, place):
    other = open_store(**place)
    fitted = store.models.get(add_model(store, add_dataset(store))).model
    with ThreadPoolExecutor(2) as pool:
        for _ in range(15):
            dataset = add_dataset(store)
            storing = pool.submit(outcome, store.models.add, fitted, dataset, None)
            deleting = pool.submit(outcome, other.datasets.delete, dataset)
            if deleting.result() == "dataset_in_use":
                assert other.models.get(storing.result().id).description.dataset_id == dataset
            else:
                assert (deleting.result(), storing.result()) == (None, "not_found")
    counts = row_counts(store)
    assert counts["chunks"] == counts["datasets"] + counts["models"]


def test_a_failure_half_way_through_stores_nothing(store, monkeypatch):
    def fail_after_one(views):
        yield bytes(views[0])
        raise MemoryError

    monkeypatch.setattr(blobs, "_in_chunks", fail_after_one)
    with pytest.raises(MemoryError):
        add_dataset(store, key="once")
    assert row_counts(store) == {}
    assert store.cache.ids() == set()


def test_in_memory_writes_nothing_and_survives_eviction(open_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = open_store(in_memory=True, cache_bytes=0)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: add_model(store, add_dataset(store), kind="local", span=0.6), range(4)))
    assert len(store.cache) == 0
    assert ask(store, models[0])["predictions"] == ask(store, models[3])["predictions"]
    with store.database.reading() as connection:
        assert {row.file for row in connection.exec_driver_sql("PRAGMA database_list")} == {""}
    assert list(tmp_path.iterdir()) == []
