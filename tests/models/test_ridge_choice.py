"""A ridge that chooses its own λ."""

import numpy as np
import pytest
from scipy.special import expit

from locallogit.schemas.kinds.shared import Ridge
from tests.formula.support import table_of
from tests.support.global_fits import train

AUTO = {"ridge": "auto"}


def fit(columns, formula="y ~ .", penalty=AUTO, **options):
    return train(table_of(**columns), formula, penalty=penalty, **options)


def simulated(spread, rows=300, width=30, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width))
    y = rng.random(rows) < expit(x @ rng.normal(scale=spread, size=width))
    return {"y": y * 1, **{f"x{index}": column for index, column in enumerate(x.T)}}


@pytest.mark.parametrize("spread", [0.15, 0.5])
def test_it_finds_the_spread_of_the_true_coefficients(spread):
    assert fit(simulated(spread, rows=2000, width=60)).fit.penalty.ridge ** -0.5 == pytest.approx(spread, rel=0.25)


def test_the_reported_value_gives_the_same_model():
    data = simulated(0.3)
    chosen = fit(data).fit
    assert isinstance(chosen.penalty, Ridge)
    assert fit(data, penalty=chosen.penalty.model_dump()).fit.coefficients == chosen.coefficients


def test_noise_is_shrunk_but_not_to_certainty():
    assert 50 < fit(simulated(0)).fit.penalty.ridge < 10_000


def test_separated_data_give_a_finite_estimate():
    slope = fit({"y": [0] * 10 + [1] * 10, "x": np.linspace(-1, 1, 20)}).fit.coefficients[1]
    assert 2 < slope.estimate < 20


def test_copies_of_a_row_in_one_cluster_are_no_more_evidence():
    data = simulated(0.2)
    copies = {name: np.repeat(values, 5) for name, values in (data | {"subject": np.arange(300)}).items()}
    clustered = fit(copies, cluster="subject").fit.penalty.ridge
    assert clustered == pytest.approx(5 * fit(data).fit.penalty.ridge, rel=0.3)
