"""The search for separation, beside a linear programme that decides the same question."""

import numpy as np
import pytest
from scipy.optimize import linprog

from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.fit import maximise_or_separate
from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.objective import Objective
from locallogit.engine.global_fit.separation import Separation
from tests.support.scoring import observed


def separated_rows_by_linear_programme(signed):
    """Maximise Σ t subject to z·d ≥ t and 0 ≤ t ≤ 1: t reaches 1 in just the rows that some direction separates."""
    rows, size = signed.shape
    result = linprog(
        np.r_[np.zeros(size), -np.ones(rows)],
        A_ub=np.hstack([-signed, np.eye(rows)]),
        b_ub=np.zeros(rows),
        bounds=[(None, None)] * size + [(0, 1)] * rows,
    )
    return result.x[size:] > 0.5


def random_problem(seed):
    random = np.random.default_rng(seed)
    rows, size = random.integers(6, 70), random.integers(1, 7)
    kinds = [
        lambda: random.normal(size=rows).round(2),
        lambda: random.integers(0, 4, rows),
        lambda: random.random(rows) < 0.15,
        lambda: random.lognormal(0, 2, rows).round(1),
    ]
    matrix = np.column_stack([np.ones(rows), *(kinds[random.integers(4)]() for _ in range(size))])
    log_odds = (matrix - matrix.mean(axis=0)) @ random.normal(size=size + 1) * random.choice([0.3, 1, 4])
    weights = random.lognormal(0, 2, rows) if seed % 3 == 0 else None
    offset = random.normal(0, 2, rows) if seed % 5 == 0 else None
    return matrix, offset, random.logistic(size=rows) < log_odds, weights


def search(matrix, offset, outcome, weights):
    split, rows = SplitMatrix.of(matrix.T), observed(outcome, matrix, offset=offset, counts=weights)
    objective = Objective(Likelihood.of(split, GlobalBasis.learn(split, True), rows))
    return maximise_or_separate(objective, np.zeros(objective.size), outcome)


def test_the_separated_rows_are_those_of_the_linear_programme():
    verdicts = set()
    for seed in range(300):
        matrix, offset, outcome, weights = random_problem(seed)
        expected = separated_rows_by_linear_programme(matrix * (2 * outcome - 1)[:, None])
        found = search(matrix, offset, outcome, weights)
        if expected.any():
            assert isinstance(found, Separation) and (found.rows == expected).all(), seed
        else:
            assert not isinstance(found, Separation) and found.converged, seed
        verdicts.add((expected.any(), expected.all()))
    assert len(verdicts) == 3


@pytest.mark.parametrize("width", [1e-1, 1e-4, 1e-7])
def test_a_narrow_gap_is_separation_and_a_narrow_overlap_is_not(width):
    outcome = np.arange(42) >= 21
    for gap in (width, 0, -width):
        x = np.r_[np.arange(-20, 0), 0.3, 0.3 + gap, np.arange(1, 21)]
        found = search(np.column_stack([np.ones(42), x]), None, outcome, None)
        assert isinstance(found, Separation) if gap >= 0 else found.converged
