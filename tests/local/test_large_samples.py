"""Cutting regions out of a large sample changes no answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from locallogit.engine.local import regions
from tests.support.frames import ask, fit


@pytest.mark.parametrize(
    "options",
    [{"span": 0.02}, {"span": 0.0003}, {"bandwidth": {"x": 0.3, "z": 0.5}}, {"span": 0.05, "smooth": ["x"]}, {}],
)
@pytest.mark.parametrize("order", ["shuffled", "periodic"])
def test_regions_give_the_answers_of_the_whole_sample(options, order, monkeypatch):
    random = np.random.default_rng(1)
    x, z = random.normal(size=(2, 12_000))
    if order == "periodic":  # the pilot's rows are then unlike the others, and its guesses fall short
        x[::6] /= 10
    model = fit(
        {"x": x.round(2), "z": z, "y": random.logistic(size=len(x)) < np.sin(3 * x) + z},
        "y ~ x + z",
        kind="local",
        **options,
    )
    queries = {"x": [*random.normal(size=40), 30], "z": [*random.normal(size=40), 0]}
    expected = ask(model, queries)
    monkeypatch.setattr(regions, "LARGE_SAMPLE", 1_000)
    monkeypatch.setattr(regions, "PILOT_ROWS", 2_000)
    found = ask(model, queries)
    assert [row["neighbors"] for row in found.records()] == [row["neighbors"] for row in expected.records()]
    for field in ("probability", "conf_low", "conf_high"):
        assert_allclose(getattr(found, field), getattr(expected, field), atol=1e-6)
