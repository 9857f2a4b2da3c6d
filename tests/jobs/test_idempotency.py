from concurrent.futures import ThreadPoolExecutor
from functools import partial

from locallogit.api.problems import describe
from locallogit.jobs.runner import JobRunner
from locallogit.jobs.tasks import DataFile, FitTask, PredictTask
from locallogit.jobs.uploads import upload
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import PredictRequest
from locallogit.settings import Settings
from tests.store.support import add_dataset, add_model, fit_task, outcome, refused, row_counts
from tests.support.server import wait_for


def submit(store, task, key):
    return JobRunner(store, Settings(), describe).submit(task, key).id


def test_retries_at_once_on_several_replicas_make_one_of_each(store, open_store, place):
    def requests(store):
        dataset = add_dataset(store, key="upload")
        return dataset, fit_task(dataset).run(store, "fit"), submit(store, fit_task(dataset), "job")

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(requests, [store, open_store(**place)] * 3))) == 1
    assert row_counts(store) == {"datasets": 1, "models": 1, "jobs": 1, "job_sources": 1, "receipts": 3, "chunks": 3}


def test_without_a_key_or_with_a_new_one_every_request_makes_a_new_id(store):
    assert len({add_dataset(store, key=key) for key in (None, None, "a", "b")}) == 4


def test_a_key_cannot_be_used_for_another_request(store):
    dataset = add_dataset(store, key="upload")
    model = add_model(store, dataset, key="fit")

    def scoring(data):
        return PredictTask(model_id=model, request=PredictRequest(), file=DataFile(data=data, options=ReadOptions()))

    submit(store, scoring(b"x,group\n1,a"), "job")
    before = row_counts(store)
    assert {
        outcome(add_dataset, store, seed=1, key="upload"),
        outcome(add_model, store, dataset, key="upload"),
        outcome(add_model, store, dataset, key="fit", formula="y ~ x"),
        outcome(submit, store, fit_task(dataset), "fit"),
        outcome(submit, store, scoring(b"x,group\n2,a"), "job"),
    } == {"idempotency_conflict"}
    assert row_counts(store) == before


def test_a_refused_request_does_not_use_up_its_key(store):
    dataset = add_dataset(store)
    assert outcome(add_model, store, dataset, key="fit", formula="y ~ absent") == "unknown_column"
    assert add_model(store, dataset, key="fit").startswith("m_")


def test_a_retry_is_answered_even_when_the_queue_is_full(open_store, place):
    store = open_store(**place, max_queued_jobs=1)
    task = fit_task(add_dataset(store))
    assert submit(store, task, "first") == submit(store, task, "first")
    assert outcome(submit, store, task, "second") == "busy"


def test_a_key_goes_with_what_it_made_or_with_time(open_store, place):
    store = open_store(**place, idempotency_seconds=0.2)
    first = add_dataset(store, key="upload")
    store.datasets.delete(first)
    assert add_dataset(store, key="upload") != first
    wait_for(lambda: row_counts(store) == {"datasets": 1, "chunks": 1})


def test_a_malformed_key_is_refused(open_store):
    store = open_store(in_memory=True)
    for key in ("", "é", "\0", "k" * 256):
        with refused("invalid_request", "Idempotency-Key"):
            add_dataset(store, key=key)


def test_an_upload_is_known_by_the_text_that_stored_keys_hold(store):
    file = DataFile(data=b"x,y\n1,0\n2,1\n")
    first = upload(store, file)
    options = (
        "ReadOptions(format=None, delimiter=None, decimal=None, encoding=None, header=None, missing=[], sheet=None, "
        "types=[], date_format=None, case=None)"
    )
    make = partial(store.datasets.add, store.datasets.table(first.id), None, first.sha256)
    stored = store.receipts.once("k", lambda: f"('{first.sha256}', {options}, None, None, None)", "dataset", make, str)
    assert upload(store, file, key="k").id == stored.id
    other = DataFile(data=file.data, options=ReadOptions(missing_in=["x:2"]))
    assert outcome(upload, store, other, key="k") == "idempotency_conflict"


def test_a_fit_is_known_by_the_text_that_stored_keys_hold():
    assert FitTask(request={"dataset_id": "d", "formula": "y ~ x"}).fingerprint() == (
        'fit{"request": {"bandwidth": null, "cluster": null, "dataset_id": "d", "degree": null, "event": null, '
        '"formula": "y ~ x", "kernel": null, "kind": "global", "match": null, "name": null, "penalty": "auto", '
        '"scale": null, "selection": null, "smooth": null, "span": null, "strata": null, "tolerance": null, '
        '"trials": null, "weights": null}}'
    )
