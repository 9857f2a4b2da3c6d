"""Large batches are summed in single precision, which must change no answer by more than 1e-6."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from locallogit.engine.local import regions
from tests.local.support import FREQUENCY, SAMPLING, assert_same, draw, local, take
from tests.support.frames import ask

DATA, RANDOM = draw(8_000), np.random.default_rng(1)
DESIGNS = {
    "plain": (DATA, "y ~ x + z", {}),
    "sorted by outcome": (take(DATA, np.lexsort((DATA["x"], DATA["y"]))), "y ~ x + z", {}),
    "skewed": ({**DATA, "x": np.exp(6 * DATA["x"])}, "y ~ x + z", {"kernel": "tricube"}),
    "tied": ({**DATA, "x": np.floor(4 * DATA["x"])}, "y ~ x + z", {"scale": {"z": 30}}),
    "nearly collinear": ({**DATA, "z": DATA["x"] + 1e-3 * DATA["o"]}, "y ~ x + z", {"smooth": ["x"]}),
    "rare level": ({**DATA, "g": np.where(RANDOM.random(8_000) < 0.002, "d", DATA["g"])}, "y ~ x + g", {}),
    "rare events": ({**DATA, "y": DATA["y"] * (RANDOM.random(8_000) < 0.01)}, "y ~ x + offset(o)", {}),
    "large offset": ({**DATA, "o": DATA["o"] + 1_000.1}, "y ~ x + offset(o)", {}),
    "counts": (DATA, "y ~ x + z", {"weights": FREQUENCY}),
    "survey": (DATA, "y ~ x + s", {"weights": SAMPLING, "cluster": "unit", "strata": "stratum"}),
    "ridge": (DATA, "y ~ x + z", {"penalty": {"ridge": 30}}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_single_precision_gives_the_answers_of_double(name, monkeypatch):
    data, formula, options = DESIGNS[name]
    model, queries = local(data, formula, span=0.3, **options), take(data, slice(None, None, 20))
    found = ask(model, queries)
    monkeypatch.setattr(regions, "SINGLE_PAIRS", np.inf)
    expected = ask(model, queries)
    assert_same(found, expected)
    assert_allclose(found.log_odds_std_error, expected.log_odds_std_error, rtol=1e-5)
    assert_allclose(found.estimates.neighbors, expected.estimates.neighbors, rtol=0)
    if name == "plain":
        assert np.median(np.abs(found.log_odds - expected.log_odds)) > 1e-9, "single precision was not used"


def test_a_row_too_light_for_single_precision_is_still_a_neighbour():
    model = local({**DATA, "x": np.floor(40 * DATA["x"])}, "y ~ x + z", bandwidth={"x": 5}, kernel="tricube")
    x = 20 + 1e-8 * np.arange(1, 101)
    inside = np.count_nonzero(np.abs(np.floor(40 * DATA["x"]) - x[0]) < 5)
    assert set(ask(model, {"x": x, "z": np.full(100, 0.5)}).estimates.neighbors) == {inside}
