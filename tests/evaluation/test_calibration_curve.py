"""Binning the rows, for speed, leaves the calibration curve where it was."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from locallogit.engine.scoring.calibration import calibration_curve, smooth_curve
from tests.support import scoring

LOG_ODDS = {
    "long tail": lambda random: 0.5 - random.lognormal(-1, 1, 8_000),
    "tied, with a sparse tail": lambda random: np.append(-random.integers(30, size=8_000) / 30, -2 - random.random(13)),
}


@pytest.mark.parametrize("name", LOG_ODDS)
def test_the_binned_curve_is_the_curve_through_all_rows(name):
    random = np.random.default_rng(0)
    log_odds = LOG_ODDS[name](random)
    outcome = random.random(len(log_odds)) < expit(log_odds) * (log_odds > -2)
    at, observed = calibration_curve(scoring.observed(outcome), log_odds, np.argsort(log_odds))
    assert_allclose(observed, smooth_curve(log_odds, outcome, None, at), atol=0.005)
