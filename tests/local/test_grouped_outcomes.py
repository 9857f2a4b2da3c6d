"""The quasibinomial interval when each of the table's rows holds many trials."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.local.support import FREQUENCY, assert_same, local, take
from tests.support.frames import ask


def overdispersed(x):
    random = np.random.default_rng(0)
    trials = random.integers(1, 200, len(x))
    events = random.binomial(trials, expit(0.04 * x - 1 + random.normal(0, 0.8, len(x))))
    return {"x": x, "n": trials, "y": events, "k": random.integers(1, 4, len(x))}


@pytest.mark.parametrize("x", [np.arange(40.0), np.arange(400.0) % 8 * 5], ids=["distinct", "tied"])
@pytest.mark.parametrize("bandwidth", [12, 1e8])
def test_the_dispersion_is_pearson_s_over_the_table_s_rows(x, bandwidth):
    data = overdispersed(x)
    kernel = 1 - ((x - 20) / bandwidth) ** 2
    near, kernel = take(data, kernel > 0), kernel[kernel > 0]
    design, family = sm.add_constant(near["x"] - 20), sm.families.Binomial()
    expected = sm.GLM(near["y"] / near["n"], design, family, var_weights=kernel * near["n"]).fit(scale="X2", tol=1e-12)
    answer = ask(local(data, "y ~ x", trials="n", bandwidth=bandwidth), {"x": [20]}, interval="quasibinomial")
    assert expected.scale > 5
    assert_allclose(answer.log_odds_std_error, expected.bse[0], rtol=1e-6)


def test_a_frequency_repeats_the_whole_group():
    data, at = overdispersed(np.arange(40.0)), {"x": [5, 20]}
    counted = local(data, "y ~ x", trials="n", weights=FREQUENCY, bandwidth=15)
    repeated = local(take(data, np.repeat(np.arange(40), data["k"])), "y ~ x", trials="n", bandwidth=15)
    assert_same(ask(counted, at, interval="quasibinomial"), ask(repeated, at, interval="quasibinomial"))


def test_a_line_through_two_groups_does_not_claim_to_be_certain():
    model, at = local(overdispersed(np.arange(40.0)), "y ~ x", trials="n", bandwidth=1), {"x": [20.5]}
    assert_same(ask(model, at, interval="quasibinomial"), ask(model, at, interval="information"))
