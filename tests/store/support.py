"""Fixtures and small data for the tests of the store and the jobs."""

import json
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from sqlalchemy import func, select

from locallogit.errors import Refusal
from locallogit.jobs.tasks import DataFile, FitTask, PredictTask
from locallogit.jobs.uploads import upload
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import PredictRequest
from locallogit.settings import Settings
from locallogit.store import schema
from locallogit.store.store import Store
from locallogit.tables.table import Column, Table
from tests.support.options import fit_options
from tests.support.postgres import Postgres

QUERIES = [{"x": -0.5, "group": "a"}, {"x": 0.8, "group": "b"}]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """The settings that name an empty database."""
    if request.param == "postgres":
        return {"database_url": request.getfixturevalue("postgres").new_database()}
    return {"data_dir": tmp_path / "data"}


@pytest.fixture
def open_store():
    with ExitStack() as stores:
        yield lambda **settings: stores.enter_context(closing(Store(Settings(**settings))))


@pytest.fixture
def store(open_store, place):
    return open_store(**place)


def sample_csv(seed=0, rows=200, levels=("a", "b")):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows).round(4)
    y = random.random(rows) < 1 / (1 + np.exp(0.5 - x))
    lines = (f"{int(y[row])},{x[row]},{levels[row % len(levels)]}" for row in range(rows))
    return "\n".join(["y,x,group", *lines]).encode()


def numbers(rows, seed=0):
    return Table({"x": Column("x", "number", np.random.default_rng(seed).normal(size=rows))}, rows)


def add_dataset(store, seed=0, key=None, **shape):
    return upload(store, DataFile(data=sample_csv(seed, **shape), options=ReadOptions()), key=key).id


def fit_task(dataset_id, formula="y ~ x + group", **options):
    return FitTask(request=fit_options(dataset_id=dataset_id, formula=formula, **options))


def add_model(store, dataset_id, key=None, **options):
    return json.loads(fit_task(dataset_id, **options).run(store, key).body)["id"]


def predict_task(model, **request):
    return PredictTask(model_id=model, request=PredictRequest(**(request or {"rows": QUERIES})))


def ask(store, model):
    return json.loads(predict_task(model).run(store).body)


def row_counts(store):
    """Of the tables that hold anything, apart from the records that outlive what they tell of."""
    lasting = (schema.state, schema.audit, schema.alias_moves)
    tables = [table for table in schema.metadata.sorted_tables if table not in lasting]
    with store.database.reading() as connection:
        counts = {table.name: connection.scalar(select(func.count()).select_from(table)) for table in tables}
    return {name: count for name, count in counts.items() if count}


@contextmanager
def refused(code, text=""):
    with pytest.raises(Refusal) as caught:
        yield
    assert caught.value.code == code
    assert text in caught.value.detail


def outcome(call, *arguments, **options):
    """What the call returns, or the code that it is refused with."""
    try:
        return call(*arguments, **options)
    except Refusal as refusal:
        return refusal.code
