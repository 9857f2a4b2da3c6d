import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from locallogit.api.problems import describe
from locallogit.jobs import tasks
from locallogit.jobs.runner import JobRunner
from locallogit.jobs.tasks import AnalysisTask, DataFile, PredictTask
from locallogit.progress import Cancelled, checkpoint, part
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.evaluation import ComparisonRequest, EvaluateRequest
from locallogit.schemas.predictions import PredictRequest
from locallogit.settings import Settings
from locallogit.store import schema
from tests.store.support import add_dataset, add_model, fit_task, outcome, predict_task, refused, row_counts
from tests.support.server import wait_for


@pytest.fixture
def runner_of(open_store):
    """Makes runners, which start only when told. They stop before their stores close."""
    runners = []

    def make(store):
        runners.append(JobRunner(store, Settings(), describe))
        return runners[-1]

    yield make
    for runner in runners:
        runner.stop()


@pytest.fixture
def runner(runner_of, store):
    return runner_of(store)


@pytest.fixture
def slow_fit(monkeypatch):
    """Holds every fit half-way, until `release` is set or the fit is cancelled."""
    fit_model = tasks.fit_model

    def held(*arguments):
        with part(0, 2):
            pass
        try:
            while not held.release.wait(0.01):
                checkpoint()
        finally:
            held.left.set()
        return fit_model(*arguments)

    held.release, held.left = threading.Event(), threading.Event()
    monkeypatch.setattr(tasks, "fit_model", held)
    return held


def finished(store, id):
    return wait_for(lambda: (job := store.jobs.get(id)).finished_at and job)


def lose_worker(store):
    """As when a worker claims a job and dies, and its lease runs out."""
    claim = store.jobs.claim()
    with store.database.writing() as connection:
        connection.execute(schema.jobs.update().where(claim.holds).values(leased_until=0))
    return claim


def test_a_job_gives_what_the_synchronous_call_gives(store, runner):
    dataset = add_dataset(store)
    models = [add_model(store, dataset), add_model(store, dataset, formula="y ~ x")]
    file = DataFile(data=b"x;group\n0,5;a\n-;b\n", options=ReadOptions(missing=["-"], decimal=","), filename="new.csv")
    runner.start()
    for task in (
        predict_task(models[0]),
        predict_task(models[0], dataset_id=dataset, conf_level=0.9),
        PredictTask(model_id=models[0], request=PredictRequest(), file=file, format="csv"),
        PredictTask(model_id=models[0], request=PredictRequest(dataset_id=dataset), format="parquet"),
        AnalysisTask(kind="evaluate", model_id=models[0], request=EvaluateRequest(folds=3)),
        AnalysisTask(
            kind="evaluate", model_id=models[0], request=EvaluateRequest(dataset_id=add_dataset(store, seed=1))
        ),
        AnalysisTask(kind="compare", request=ComparisonRequest(model_ids=models, folds=3)),
    ):
        job = finished(store, runner.submit(task).id)
        assert (job.status, job.progress, job.attempts, job.error) == ("succeeded", 1, 1, None)
        assert job.result_url == f"/v1/jobs/{job.id}/result"
        assert store.jobs.result(job.id) == task.run(store)


def test_a_fit_reports_progress_and_then_its_model(store, runner, slow_fit):
    job = runner.submit(fit_task(add_dataset(store), name="later"))
    assert (job.status, job.kind, job.started_at) == ("queued", "fit", None)
    runner.start()
    wait_for(lambda: store.jobs.get(job.id).progress == pytest.approx(0.5, abs=1e-3))
    with refused("no_result", "running"):
        store.jobs.result(job.id)
    slow_fit.release.set()
    url = finished(store, job.id).result_url
    assert store.models.describe(url.removeprefix("/v1/models/")).name == "later"
    assert row_counts(store)["chunks"] == 2  # the job's input has gone


def test_a_refusal_becomes_the_error_of_the_job(store, runner):
    runner.start()
    job = finished(store, runner.submit(fit_task(add_dataset(store), "y ~ absent")).id)
    assert (job.status, job.error.code, job.error.status, job.result_url) == ("failed", "unknown_column", 422, None)


def test_a_fault_fails_the_job_and_logs_no_data(store, runner, monkeypatch, caplog):
    monkeypatch.setattr(tasks, "fit_model", lambda table, *_: float("-".join(table.columns["group"].levels)))
    runner.start()
    job = finished(store, runner.submit(fit_task(add_dataset(store, levels=("secret", "other")))).id)
    assert job.error.code == "internal_error"
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text + job.error.detail


def test_unknown_ids_are_refused_at_once(store, runner):
    model = add_model(store, add_dataset(store))
    for task in (fit_task("ds_0"), fit_task(""), predict_task("m_0"), predict_task(model, dataset_id="ds_0")):
        assert outcome(runner.submit, task) == "not_found"
    assert outcome(runner.submit, predict_task(model, conf_level=0.9)) == "invalid_request"
    assert store.jobs.counts() == {}


def test_an_alias_is_pinned_when_the_job_is_submitted(store, runner):
    dataset = add_dataset(store)
    first = store.aliases.set("risk", add_model(store, dataset)).model_id
    job = runner.submit(predict_task("risk"))
    store.aliases.set("risk", add_model(store, dataset))
    runner.start()
    assert json.loads(store.jobs.result(finished(store, job.id).id).body)["model_id"] == first


def test_cancelling_on_another_replica_stops_the_work(store, runner, open_store, place, slow_fit):
    job = runner.submit(fit_task(add_dataset(store)))
    runner.start()
    wait_for(lambda: store.jobs.get(job.id).progress)
    open_store(**place).jobs.cancel(job.id)
    assert slow_fit.left.wait(5)
    assert store.jobs.get(job.id).status == "cancelled"
    assert row_counts(store) == {"datasets": 1, "chunks": 1, "jobs": 1, "job_sources": 1}


def test_cancelling_a_queued_job_or_a_finished_one(store, runner):
    task = predict_task(add_model(store, add_dataset(store)))
    early, late = runner.submit(task).id, runner.submit(task).id
    runner.cancel(early)
    runner.start()
    runner.cancel(finished(store, late).id)
    assert [(job.status, job.attempts, job.result_url) for job in store.jobs.page(None, 5).items] == [
        ("succeeded", 1, None),
        ("cancelled", 0, None),
    ]
    assert row_counts(store)["chunks"] == 2


def test_a_stopping_worker_hands_its_job_back(store, runner, runner_of, slow_fit):
    job = runner.submit(fit_task(add_dataset(store)))
    runner.start()
    wait_for(lambda: store.jobs.get(job.id).progress)
    runner.stop()
    assert store.jobs.get(job.id) == job
    slow_fit.release.set()
    runner_of(store).start()
    assert finished(store, job.id).attempts == 1
    assert row_counts(store)["models"] == 1


def test_a_living_worker_keeps_its_lease(open_store, place, runner_of, slow_fit):
    store = open_store(**place, job_lease_seconds=1)
    runner = runner_of(store)
    job = runner.submit(fit_task(add_dataset(store)))
    runner.start()
    wait_for(lambda: store.jobs.get(job.id).progress)
    time.sleep(1.3)
    assert store.jobs.claim() is None
    assert store.jobs.get(job.id).attempts == 1


def test_a_worker_that_was_given_up_for_dead_cannot_add_a_second_result(store, runner):
    dataset = add_dataset(store)
    for task in (fit_task(dataset), predict_task(add_model(store, dataset))):
        job = runner.submit(task)
        stale, fresh = lose_worker(store), store.jobs.claim()
        assert not store.jobs.renew(stale, 0.5)
        with pytest.raises(Cancelled):
            task.run_as_job(store, stale)
        task.run_as_job(store, fresh)
        with pytest.raises(Cancelled):
            task.run_as_job(store, fresh)
        assert store.jobs.get(job.id).attempts == 2
    assert row_counts(store)["models"] == 2


@pytest.mark.parametrize(("deaths", "status"), [(2, "succeeded"), (3, "failed")])
def test_a_job_has_three_tries(store, runner, deaths, status):
    job = runner.submit(fit_task(add_dataset(store)))
    for _ in range(deaths):
        lose_worker(store)
    runner.start()
    job = finished(store, job.id)
    assert (job.status, job.attempts) == (status, 3)
    assert status == "succeeded" or "worker died" in job.error.detail


def test_a_last_try_waits_for_an_idle_worker(store, runner):
    runner.submit(fit_task(add_dataset(store)))
    lose_worker(store)
    lose_worker(store)
    assert store.jobs.claim(idle=False) is None
    assert store.jobs.claim(idle=True).attempt == 3


def test_workers_never_claim_the_same_job(store, runner, open_store, place):
    task = fit_task(add_dataset(store))
    ids = [runner.submit(task).id for _ in range(20)]
    with ThreadPoolExecutor(4) as pool:
        claims = pool.map(lambda worker: list(iter(worker.jobs.claim, None)), [store, open_store(**place)] * 2)
    assert sorted(claim.job_id for some in claims for claim in some) == ids


def test_the_queue_is_bounded(open_store, place, runner_of):
    store = open_store(**place, max_queued_jobs=3)
    runner, task = runner_of(store), fit_task(add_dataset(store))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: outcome(runner.submit, task), range(8))).count("busy") == 5
    store.jobs.claim()
    runner.submit(task)
    assert store.jobs.counts() == {"queued": 3, "running": 1}


def test_results_expire_and_models_stay(open_store, place, runner_of):
    store = open_store(**place, job_expiry_seconds=0.2)
    runner, dataset = runner_of(store), add_dataset(store)
    job = runner.submit(predict_task(add_model(store, dataset)), "key")
    runner.submit(fit_task(dataset))
    runner.start()
    wait_for(lambda: row_counts(store) == {"datasets": 1, "models": 2, "chunks": 3})
    assert outcome(store.jobs.result, job.id) == "not_found"


@pytest.mark.parametrize("doomed", [0, 1], ids=["training", "scored"])
def test_jobs_go_with_any_dataset_that_they_read(store, runner, doomed):
    datasets = add_dataset(store), add_dataset(store, seed=1)
    task = predict_task(add_model(store, datasets[0]), dataset_id=datasets[1])
    runner.submit(task, "first")
    task.run_as_job(store, store.jobs.claim())
    runner.submit(task, "second")
    store.datasets.delete(datasets[doomed], cascade=True)
    assert row_counts(store) == [{"datasets": 1, "chunks": 1}, {"datasets": 1, "models": 1, "chunks": 2}][doomed]


def test_a_job_outlives_a_restart_of_postgres(open_store, postgres, runner_of, slow_fit):
    store = open_store(database_url=postgres.new_database())
    runner = runner_of(store)
    job = runner.submit(fit_task(add_dataset(store)))
    runner.start()
    wait_for(lambda: store.jobs.get(job.id).progress)
    postgres.stop()
    slow_fit.release.set()
    wait_for(lambda: not store.available)
    postgres.start()
    wait_for(lambda: store.available)
    job = finished(store, job.id)
    assert (job.status, job.attempts, row_counts(store)["models"]) == ("succeeded", 1, 1)
