"""Store a small database of the current format, with the answers that every later version must give from it.

Run once for each new format: python -m tests.store.make_fixture
"""

import json
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from locallogit.schemas.predictions import PredictRequest
from locallogit.settings import Settings
from locallogit.store import schema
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
}


def answers(store, alias):
    return json.loads(predict_task(alias, **REQUEST.model_dump()).run(store).body)


def main(folder=FORMATS):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as data_dir:
        with closing(Store(Settings(data_dir=data_dir))) as store:
            dataset = add_dataset(store)
            for alias, options in MODELS.items():
                store.aliases.set(alias, add_model(store, dataset, **options))
            store.jobs.add("fit", fit_task(dataset).pack(), [dataset], None)
            expected = {alias: answers(store, alias) for alias in MODELS}
        with tarfile.open(folder / f"{schema.FORMAT}.tar.xz", "w:xz") as archive:
            archive.add(Path(data_dir, "locallogit.db"), "locallogit.db")
    (folder / f"{schema.FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
