"""A model keeps round numbers in place of its training values, and loses nothing by it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locallogit.analyses import effects
from locallogit.engine.rounding import rounded_points, rounded_range
from locallogit.schemas.predictions import EffectsRequest
from tests.support.frames import ask, fit
from tests.support.scoring import subject_of

RANDOM = np.random.default_rng(3)
Y = RANDOM.integers(0, 2, 400)
finite_lists = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=60)


@settings(deadline=None)
@given(finite_lists)
def test_a_range_holds_every_value_and_keeps_its_signs(values):
    values = np.sort(values)
    low, high = rounded_range(values, float(values[0]), float(values[-1]))
    assert -np.inf < low <= values[0] and values[-1] <= high < np.inf
    assert np.sign([low, high]).tolist() == np.sign(values[[0, -1]]).tolist()
    assert np.isfinite(rounded_points(np.unique(values))).all()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.linspace(18.23, 96.71, 100), (18, 98)),
        (np.append(np.linspace(1903, 2019, 99), 987_654.321), (1900, 1_000_000)),  # an outlier blunts only its own end
        (np.append(np.full(30, 0.0123), np.linspace(1, 41.7, 70)), (0.0123, 42)),  # a limit of detection is shared
    ],
)
def test_each_end_is_rounded_on_its_own_scale(values, expected):
    assert rounded_range(values, float(values[0]), float(values[-1])) == expected


@pytest.mark.parametrize("term", ["log(x - 10.3)", "log(99.5 - x)", "sqrt(x - 10.31)", "cut(x, c(10.3, 50, 99.5))"])
def test_a_rounded_range_stays_where_the_formula_is_defined(term):
    model = fit({"y": Y, "x": np.linspace(10.3123, 99.4321, 400)}, f"y ~ {term}")
    whole = {"x": list(model.encoding.inputs["x"].bounds)}
    points = effects.analyse(subject_of(model), EffectsRequest(vary=["x"], range=whole)).predictions
    assert {point.status for point in points} == {"ok"}
    assert points[0].inputs["x"] < 10.3123 and points[-1].inputs["x"] > 99.4321


@pytest.mark.parametrize("kind", ["global", "additive"])
def test_no_training_row_is_out_of_range_or_in_a_void(kind):
    age = RANDOM.uniform(1, 80, 400)
    frame = {
        "y": Y,
        "age": age,
        "height": np.minimum(80 + 5 * age, 170) + RANDOM.normal(0, 3, 400),
        "dose": RANDOM.choice([1 / 3, 2 / 3, 0.9876], 400, p=[0.5, 0.49, 0.01]),
        "nearly_a_code": np.where(np.arange(400) < 2, 0.9987, 0),
        "married": np.where((age > 20) & (RANDOM.random(400) < 0.7), "yes", "no"),
    }
    model = fit(frame, "y ~ .", kind=kind)
    assert "voids" in model.encoding.document["summaries"]
    assert not {"extrapolated", "unusual"} & {flag for row in ask(model, frame).records() for flag in row["flags"]}


def test_the_shares_are_those_of_the_rounded_bins():
    x, g = np.where(np.arange(400) < 40, np.nan, RANDOM.lognormal(size=400)), np.repeat(["a", "b"], [100, 300])
    inputs = fit({"y": Y, "x": x, "g": g}, "y ~ x + g", kind="additive").encoding.inputs
    counts = np.bincount(np.searchsorted(inputs["x"].edges, x[40:]))
    assert inputs["x"].shares == pytest.approx([*counts / 400, 0.1])
    assert len(counts) == 10 and 25 < counts.min() <= counts.max() < 47
    assert inputs["g"].shares == (0.25, 0.75, 0)
