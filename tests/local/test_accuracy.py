"""A small run of tests/benchmarks/accuracy.py, with our own global model as the peer."""

import numpy as np
import pytest

from tests.benchmarks.accuracy import DATA_SETS, FOLDS, load, log_loss, our_log_odds
from tests.support.frames import ask, fit

BY_SOURCE = {entry[0]: entry for entry in DATA_SETS}


@pytest.mark.parametrize(
    ("source", "worst_ratio"),
    [
        ("carData/Cowles", 1.01),
        ("carData/Mroz", 0.95),
        ("MASS/synth.te", 0.95),
        ("MASS/birthwt", 1.01),
        ("mosaicData/Whickham", 1.01),
    ],
)
def test_defaults_gain_on_curved_data_and_lose_nothing_on_straight(source, worst_ratio):
    data, folds = load(*BY_SOURCE[source])
    ours, unanswered = our_log_odds(data, folds[:1])
    theirs = np.empty(len(data))
    for held_out in folds[0] == np.arange(FOLDS)[:, None]:
        theirs[held_out] = ask(fit(data[~held_out], "y ~ ."), data[held_out]).log_odds
    assert unanswered == 0
    assert log_loss(data, ours) / log_loss(data, theirs) <= worst_ratio
