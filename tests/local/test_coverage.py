"""A small seeded run of tests/benchmarks/coverage.py.

Over 150 runs a mean coverage has a standard error of 0.005 to 0.009, and one point's of about 0.02. Each limit lies
two to three of those below what the full benchmark finds.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from tests.benchmarks.coverage import SCENARIOS, covers, hump, our_limits, width
from tests.local.support import local
from tests.support.frames import ask

BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
RUNS = 150


@pytest.mark.parametrize(
    ("name", "widest"),
    [("straight, uniform, 300 rows", 0.25), ("hump, skewed, 2,000 rows", 0.2), ("wave, tied, 3,000 rows", 0.15)],
)
def test_default_intervals_cover_the_truth(name, widest):
    limits, _ = our_limits(BY_NAME[name], RUNS)
    by_point = covers(limits, BY_NAME[name].truth()).mean(axis=0)
    assert by_point.mean() >= 0.945
    assert by_point.min() >= 0.88
    assert width(limits) < widest


def test_default_intervals_cover_with_two_terms():
    scenario = BY_NAME["hump + straight, uniform, 1,000 rows"]
    limits, _ = our_limits(scenario, 60)
    assert covers(limits, scenario.truth()).mean() >= 0.945
    assert width(limits) < 0.35


def test_the_rival_covers_a_wave_too_weak_to_be_chosen():
    scenario, limits = BY_NAME["weak wave, uniform, 1,000 rows"], []
    for run in range(RUNS):
        model = local(scenario.draw(run), "y ~ x1", smooth=["x1"])  # no additive model, whose interval is wider
        without = replace(model, predictor=replace(model.predictor, rival=None))
        limits.append([ask(one, scenario.points()).numbers[1:3] for one in (model, without)])
    with_rival, without_rival = (covers(one, scenario.truth()).mean(axis=0) for one in np.swapaxes(limits, 0, 1))
    assert without_rival.mean() < 0.8
    assert with_rival.mean() >= 0.915
    assert with_rival.min() >= 0.82


def test_the_bias_check_covers_a_peak_that_the_window_flattens():
    scenario, limits = BY_NAME["hump, uniform, 10,000 rows"], []
    for run in range(RUNS):
        model = local(scenario.draw(run), "y ~ x1", span=0.25)
        limits.append([ask(model, scenario.points(), interval=one).numbers[1:3] for one in (None, "sandwich")])
    with_check, without_check = (covers(one, scenario.truth()).mean(axis=0) for one in np.swapaxes(limits, 0, 1))
    assert without_check.min() < 0.5
    assert with_check.mean() >= 0.945
    assert with_check.min() >= 0.88


def test_a_band_holds_the_whole_curve_where_pointwise_intervals_do_not():
    scenario = BY_NAME["wave, uniform, 500 rows"]
    band, pointwise = (
        np.mean(covers(our_limits(scenario, runs, simultaneous=simultaneous)[0], scenario.truth()).all(axis=1))
        for simultaneous, runs in ((True, RUNS), (False, 60))
    )
    assert pointwise < 0.8
    assert band >= 0.89


def test_intervals_cover_between_the_doses_of_grouped_data():
    doses, at, random = np.linspace(0, 1, 10), np.linspace(0.05, 0.95, 19), np.random.default_rng(0)
    limits = []
    for _ in range(20):
        data = {"x": doses, "n": np.full(10, 2_000), "y": random.binomial(2_000, expit(hump(doses)))}
        limits.append(ask(local(data, "y ~ x", trials="n"), {"x": at}).numbers[1:3])
    by_point = covers(np.array(limits), expit(hump(at))).mean(axis=0)
    assert by_point.mean() >= 0.9
    assert by_point.min() >= 0.6
