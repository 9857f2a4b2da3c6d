"""A small seeded run of tests/benchmarks/coverage.py. The bounds allow for its few runs."""

import numpy as np
import pytest

from tests.benchmarks.coverage import SCENARIOS, covers, our_limits, width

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
    assert 0.915 <= by_point.mean() <= 0.995
    assert by_point.min() >= 0.75
    assert width(limits) < widest


def test_a_band_holds_the_whole_curve_where_pointwise_intervals_do_not():
    scenario = BY_NAME["wave, uniform, 500 rows"]
    band, pointwise = (
        np.mean(covers(our_limits(scenario, 40, simultaneous=simultaneous)[0], scenario.truth()).all(axis=1))
        for simultaneous in (True, False)
    )
    assert pointwise < 0.85 <= band
