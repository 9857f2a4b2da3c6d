"""Store a small database of the current format, with the answers that every later version must give from it.

Run once for each new format: python -m tests.store.make_fixture
"""

import json
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from locallogit.jobs.imports import ImportTask
from locallogit.jobs.tasks import AnalysisTask, DataFile
from locallogit.schemas.keys import KeyRequest
from locallogit.schemas.kinds.recalibrated import RecalibrateRequest
from locallogit.schemas.predictions import PredictRequest
from locallogit.settings import Settings
from locallogit.store import schema
from locallogit.store.callers import digest_of
from locallogit.store.store import Store
from tests.store.support import QUERIES, add_dataset, add_model, fit_task, predict_task

FORMATS = Path(__file__).with_name("formats")
REQUEST = PredictRequest(rows=[*QUERIES, {"x": 2.9, "group": "a"}, {"x": None, "group": "b"}], explain=True)
MODELS = {
    "global": {},
    "global-spline": {"formula": "y ~ ns(x, 3) + poly(I(x^2), 2) * group", "penalty": "firth", "event": 0},
    "local-chosen": {"kind": "local"},
    "local-span": {"kind": "local", "span": 0.7, "degree": 2},
    "local-matched": {"kind": "local", "formula": "y ~ x", "bandwidth": 1.5, "match": ["group"], "kernel": "tricube"},
    "local-surface": {"kind": "local", "span": 0.6, "tolerance": 0.01},
    "additive": {"kind": "additive", "threshold": 0.3, "labels": {"title": "Risk", "columns": {"x": {"unit": "mm"}}}},
    "global-subset": {"formula": "y ~ rcs(x, 3) + group", "subset": "x > -2"},
}
KEY = b"the fixture's predict key"


def answers(store, alias):
    return json.loads(predict_task(alias, **REQUEST.model_dump()).run(store).body)


def recalibrated(store, model, dataset):
    task = AnalysisTask(kind="recalibrate", model_id=model, request=RecalibrateRequest(dataset_id=dataset))
    return json.loads(task.run(store).body)["id"]


def imported(store, model, **options):
    return ImportTask(file=DataFile(data=store.models.export(store.models.get(model), **options))).make(store).id


def fill(store):
    """One of everything that can be stored."""
    dataset, later, erased = add_dataset(store, key="upload"), add_dataset(store, seed=1), add_dataset(store, seed=2)
    for alias, options in MODELS.items():
        store.aliases.set(alias, add_model(store, dataset, **options))
    for parent in ("global", "additive", "local-span"):
        store.aliases.set(f"{parent}-recalibrated", recalibrated(store, parent, later))
    store.aliases.set("imported", imported(store, "additive", include_rows=False))
    store.aliases.set("imported-local", imported(store, "local-span", include_rows=True))
    store.aliases.set("kept", add_model(store, erased))
    store.datasets.delete(erased, keep_models=True)

    store.aliases.set("global", "additive")
    store.aliases.roll_back("global")
    store.aliases.set("kept", "global")
    store.aliases.set("kept", store.aliases.history("kept").items[0].previous_model_id)

    store.keys.add(KeyRequest(name="ward", role="predict", models=["global"]))
    with store.database.writing() as connection:
        connection.execute(schema.api_keys.update().values(digest=digest_of(KEY)))
    store.keys.add(KeyRequest(name="gone", role="admin"))
    store.keys.revoke("gone")

    store.jobs.add("predict", predict_task("global").pack(), [dataset], None)
    predict_task("global").run_as_job(store, store.jobs.claim())
    store.jobs.add("fit", fit_task(dataset).pack(), [dataset], None)


def main(folder=FORMATS):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as data_dir:
        with closing(Store(Settings(data_dir=data_dir))) as store:
            fill(store)
            expected = {alias: answers(store, alias) for alias in store.aliases.targets}
        with tarfile.open(folder / f"{schema.FORMAT}.tar.xz", "w:xz") as archive:
            archive.add(Path(data_dir, "locallogit.db"), "locallogit.db")
    (folder / f"{schema.FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
