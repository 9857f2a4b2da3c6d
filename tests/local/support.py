"""Seeded data, and short ways to fit and compare local models."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.benchmarks.coverage import hump
from tests.support.frames import fit


def local(frame, formula, **options):
    return fit(frame, formula, kind="local", **options)


def draw(rows, log_odds=lambda data: hump(data["x"]), *, seed=0, **given):
    """Uniform x and z, a 0/1 column s, a category g, and columns to serve as offset, weights, clusters and strata."""
    random = np.random.default_rng(seed)
    data = {
        "x": random.random(rows),
        "z": random.random(rows),
        "s": random.integers(2, size=rows),
        "g": random.choice(["a", "b", "c"], rows),
        "o": random.normal(0, 0.5, rows),
        "w": random.uniform(0.2, 3, rows),
        "k": random.integers(1, 4, rows),
        "unit": random.integers(30, size=rows),
        "stratum": random.integers(3, size=rows),
        **given,
    }
    return {**data, "y": (random.random(rows) < expit(log_odds(data))).astype(int)}


def take(frame, rows):
    return {name: np.asarray(values)[rows] for name, values in frame.items()}


def verdicts(answer):
    """Each row's flags, or its status if it has no answer."""
    return [set(row["flags"]) if row["status"] == "ok" else row["status"] for row in answer.records()]


def assert_same(found, expected, *, rows=slice(None), within=1e-6):
    """Equal probabilities, limits, statuses and flags. `rows` picks from `expected`."""
    assert found.status.tolist() == expected.status[rows].tolist()
    assert found.flags.tolist() == expected.flags[rows].tolist()
    assert_allclose(found.numbers[:3], expected.numbers[:3, rows], rtol=0, atol=within)


FREQUENCY = {"column": "k", "type": "frequency"}
SAMPLING = {"column": "w", "type": "sampling"}
