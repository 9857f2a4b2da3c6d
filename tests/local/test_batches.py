"""A row's answer is the same whatever is asked beside it, on designs that are made to be hard."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.local.plain import KERNELS
from tests.local.support import FREQUENCY, SAMPLING, assert_same, draw, local, take
from tests.support.frames import ask

SHAPES = {
    "uniform": lambda random, rows: random.random(rows),
    "heavy tails": lambda random, rows: random.standard_cauchy(rows),
    "tied": lambda random, rows: random.integers(random.choice([3, 6, 25]), size=rows) / 3,
    "mostly zero": lambda random, rows: random.exponential(size=rows) * (random.random(rows) < 0.4),
    "tight clumps": lambda random, rows: random.normal(random.integers(4, size=rows), 10.0 ** -random.integers(2, 9)),
    "one far row": lambda random, rows: np.append(10.0 ** random.integers(2, 8), random.random(rows - 1)),
}


def hard_problem(seed):
    """A model, 60 queries among, between and far from its rows, and an interval."""
    random = np.random.default_rng(seed)

    def one_of(*values):
        return values[random.integers(len(values))]

    rows = one_of(30, 120, 600, 3_000)
    x, z = (one_of(*SHAPES.values())(random, rows) for _ in "xz")
    rank, steepness, level = x.argsort().argsort() / rows, one_of(1, 1, 8, 40), one_of(0, 0, -3)
    data = draw(rows, seed=seed, x=x, z=z, s=random.random(rows) < one_of(0.5, 0.03), w=random.lognormal(0, 2, rows))
    data["y"] = np.append([0, 1], random.random(rows - 2) < expit(steepness * (rank[2:] - 0.5) + level))
    formula = one_of("y ~ x", "y ~ x", "y ~ x + z", "y ~ x + z", "y ~ x + s", "y ~ x + z + g + offset(o)")
    smooth = ["x", "z"] if "z" in formula and random.random() < 0.7 else ["x"]
    bandwidth = {name: one_of(0.2, 0.7, 2) for name in smooth}
    options = {
        **one_of({"span": 0.05}, {"span": 0.3}, {"span": 0.7}, {"span": 1.5}, {"bandwidth": bandwidth}),
        **one_of({}, {}, {"degree": 0}, {"degree": 2}, {"penalty": {"ridge": 3}}, {"penalty": "firth"}),
        **one_of({}, {}, {"weights": FREQUENCY}, {"weights": SAMPLING}, {"cluster": "unit"}, {"match": ["k"]}),
        "kernel": one_of("epanechnikov", one_of(*KERNELS)),
    }
    queries = take(data, random.integers(rows, size=60))
    for name in "xz":
        queries[name] += random.normal(size=60) * random.choice([0, 0.01, 0.3, 3, 300], 60, p=[0.3, 0.3, 0.2, 0.1, 0.1])
    interval = one_of("bias_corrected", "bias_corrected", "bias_corrected", "information", "quasibinomial")
    return local(data, formula, smooth=smooth, **options), queries, interval


def assert_batch_changes_nothing(seed, rows):
    model, queries, interval = hard_problem(seed)
    batch = ask(model, queries, interval=interval)
    for row in rows:
        alone = ask(model, take(queries, [row]), interval=interval)
        assert_same(alone, batch, rows=[row], within=1e-7)
        assert_allclose(alone.numbers[3:, 0], batch.numbers[3:, row], rtol=1e-7, atol=1e-7)
        assert_allclose(alone.estimates.neighbors, batch.estimates.neighbors[row], rtol=0)


@pytest.mark.parametrize("seed", range(60))
def test_a_row_alone_gets_the_answer_that_it_gets_in_a_batch(seed):
    assert_batch_changes_nothing(seed, range(0, 60, 5))


@pytest.mark.parametrize(("seed", "row"), [(88, 1), (211, 4), (247, 56), (276, 54), (300, 28), (338, 14)])
def test_so_does_one_whose_fit_is_all_but_lost_in_rounding(seed, row):
    assert_batch_changes_nothing(seed, [row])
