"""Sums over blocks of rows, against the formulas written out."""

import numpy as np
import pytest

from locallogit.engine.solver.row_sums import ThreadedLikelihoods


@pytest.mark.parametrize(("columns", "rows"), [(5, 400_003), (20, 100_003), (20, 7)])
def test_blocks_add_up_to_the_whole(columns, rows):
    random = np.random.default_rng(0)
    design, weights = random.normal(size=(columns, rows)), random.random((1, rows))
    coefficients = random.normal(size=(1, columns)) / 5
    miss = 1 / (1 + np.exp(coefficients @ design))

    likelihoods = ThreadedLikelihoods(design, weights)
    score, information = likelihoods.derivatives(coefficients)
    assert score == pytest.approx((weights * miss) @ design.T)
    assert information[0] == pytest.approx((design * weights * miss * (1 - miss)) @ design.T)
    assert (likelihoods.reach == np.abs(design).max(axis=1)).all()
