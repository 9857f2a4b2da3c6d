"""A small seeded run of tests/benchmarks/coverage.py. The bounds allow for its few runs."""

import numpy as np
import pytest
from scipy.special import expit

from tests.benchmarks.coverage import SCENARIOS, covers, hump, our_limits, width
from tests.local.support import local
from tests.support.frames import ask

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("straight, uniform, 300 rows", 0.35),
        ("hump, skewed, 2,000 rows", 0.25),
        ("wave, tied, 3,000 rows", 0.2),
        ("weak wave, uniform, 1,000 rows", 0.25),
        ("3% outcome, hump, uniform, 4,000 rows", 0.06),
        ("hump + straight, uniform, 1,000 rows", 0.35),
    ],
)
def test_default_intervals_cover_the_truth(name, widest):
    limits, _ = our_limits(BY_NAME[name], 40)
    by_point = covers(limits, BY_NAME[name].truth()).mean(axis=0)
    assert by_point.mean() >= 0.89
    assert by_point.min() >= 0.7
    assert width(limits) < widest


def test_a_band_holds_the_whole_curve_where_pointwise_intervals_do_not():
    scenario = BY_NAME["wave, uniform, 500 rows"]
    band, pointwise = (
        np.mean(covers(our_limits(scenario, 60, simultaneous=simultaneous)[0], scenario.truth()).all(axis=1))
        for simultaneous in (True, False)
    )
    assert pointwise < 0.8 <= band


def test_intervals_cover_between_the_doses_of_grouped_data():
    doses, at, random = np.linspace(0, 1, 10), np.linspace(0.05, 0.95, 19), np.random.default_rng(0)
    limits = []
    for _ in range(20):
        data = {"x": doses, "n": np.full(10, 2_000), "y": random.binomial(2_000, expit(hump(doses)))}
        limits.append(ask(local(data, "y ~ x", trials="n"), {"x": at}).numbers[1:3])
    by_point = covers(np.array(limits), expit(hump(at))).mean(axis=0)
    assert by_point.mean() >= 0.9
    assert by_point.min() >= 0.6
