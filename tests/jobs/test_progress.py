"""Progress is judged against the work's own checkpoints, which unlike the clock are the same on every run."""

import threading

import numpy as np
import pytest

from locallogit import progress, threads
from locallogit.jobs.tasks import DataFile
from locallogit.limits import Limits
from locallogit.models.kinds import fit_model, kind_of
from locallogit.models.prediction import predict
from locallogit.schemas.kinds.global_ import GlobalOptions
from locallogit.schemas.kinds.local import LocalOptions
from locallogit.schemas.predictions import PredictOptions
from tests.benchmarks.speed.timing import as_parquet, generated


class Recorder(progress.Watcher):
    def __init__(self):
        super().__init__()
        self.seen = []

    def check(self):
        self.seen.append(self.fraction)


def table_of(rows, terms):
    return DataFile(data=as_parquet(generated(rows, terms))).read(Limits())


def widest_gap(work):
    with progress.watched_by(recorder := Recorder()):
        work()
    assert len(recorder.seen) > 20 and recorder.fraction == pytest.approx(1)
    return np.abs(recorder.seen - np.linspace(0, 1, len(recorder.seen))).max()


def test_profile_intervals_move_evenly():
    table = table_of(100_000, 20)
    model = fit_model(table, GlobalOptions(formula="y ~ ."), Limits())
    assert widest_gap(lambda: kind_of(model).coefficient_table(model, table, 0.95, None, Limits())) < 0.2


def test_predictions_with_a_rival_move_evenly():
    table = table_of(3_000, 2)
    model = fit_model(table, LocalOptions(formula="y ~ .", smooth=["x1", "x2"]), Limits())
    assert model.predictor.rival
    assert widest_gap(lambda: predict(model, model.encoding.queries(table), PredictOptions())) < 0.35


def test_a_later_part_that_ends_first_counts_only_for_itself(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 2)
    last_has_started, watcher = threading.Event(), progress.Watcher()

    def work(item):
        if item == 0:
            assert last_has_started.wait(30)
        seen = watcher.fraction
        if item == 3:
            last_has_started.set()
        return seen

    with progress.watched_by(watcher):
        assert threads.map_in_threads(work, range(4))[3] == 0.5
    assert watcher.fraction == 1


def test_paced_work_follows_the_clock_and_never_ends_early(monkeypatch):
    watcher, seen = progress.Watcher(), []
    monkeypatch.setattr(progress, "monotonic", lambda: 0)
    with progress.watched_by(watcher), progress.paced(10):
        threads.map_in_threads(abs, range(3))
        for now in (1, 2, 3, 100):
            monkeypatch.setattr(progress, "monotonic", lambda now=now: now)
            seen.append(watcher.fraction)
    assert seen[:3] == pytest.approx([0.1, 0.2, 0.3], rel=0.05) and seen[3] < watcher.fraction == 1
