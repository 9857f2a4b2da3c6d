"""A cohort with distinctive values, and a model of each sort fitted to it."""

import json

import numpy as np
import pandas as pd

from locallogit.model_files.checksum import checksum_of


def cohort(rows=600, seed=0):
    """Every number has many digits, so that finding one anywhere is no accident."""
    random = np.random.default_rng(seed)
    age, income = random.uniform(18, 90, rows), random.lognormal(10, 0.8, rows)
    stage, clinic = random.choice(["I", "II", "III"], rows), random.integers(0, 14, rows)
    smoker = random.random(rows) < 0.3
    log_odds = -1 + np.sin(age / 12) + (age - 50) / 25 * (2 * smoker - 1) + (stage == "III") + (clinic - 7) / 9
    return pd.DataFrame(
        {
            "patient": [f"patient-{seed}-{row:04}" for row in range(rows)],
            "y": (random.logistic(size=rows) < log_odds).astype(int),
            "age": age.round(7),
            "income": income.round(5),
            "weight": (40 + 0.4 * age + random.normal(0, 3, rows)).round(7),
            "marker": np.where(random.random(rows) < 0.1, np.nan, random.normal(5, 1, rows).round(7)),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 10**8, rows), "s"),
            "stage": stage,
            "smoker": smoker,
            "clinic": [f"clinic {code}" for code in clinic],
        }
    )


FITS = {
    "global": {"formula": "y ~ age * smoker + log(income) + stage + weight + seen"},
    "additive": {"formula": "y ~ age * smoker + income + marker + stage + clinic + weight + seen", "kind": "additive"},
    "local": {"formula": "y ~ age + smoker", "kind": "local", "match": ["stage"], "span": 0.8},
    "default-local": {"formula": "y ~ age + marker + smoker", "kind": "local"},
    "surface": {"formula": "y ~ age + smoker", "kind": "local", "span": 0.7, "tolerance": 0.01},
}
RECALIBRATED = {f"recalibrated-{kind}": kind for kind in ("global", "additive", "local")}
KINDS = [*FITS, *RECALIBRATED]
WITH_ROWS = ["local", "default-local", "surface", "recalibrated-local"]
WITHOUT_ROWS = [kind for kind in KINDS if kind not in WITH_ROWS]


def fit_all(client, training, later):
    """By the names in KINDS, and the two datasets."""
    datasets = client.upload(training), client.upload(later)
    models = {kind: client.fit(datasets[0], name=kind, **options) for kind, options in FITS.items()}
    for kind, parent in RECALIBRATED.items():
        models[kind] = client.recalibrate(models[parent], datasets[1].id, method="slope", name=kind)
    return models, datasets


def sealed(document):
    """As someone would write it who means to pass the checksum."""
    return json.dumps(document | {"checksum": checksum_of(document)}).encode()


def leaves(value, path=()):
    """Each number, text, boolean and null in a JSON value, with the keys that lead to it."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value
