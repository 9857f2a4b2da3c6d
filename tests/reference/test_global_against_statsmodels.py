"""Global models beside statsmodels, on seeded random designs."""

import numpy as np
import pytest
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from locallogit.models.global_.inference import coefficient_table, term_tests
from tests.support.global_fits import ask, estimates, table_of, train


def random_data(seed, rows, size, intercept=-0.5):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, size)) @ (np.eye(size) + random.normal(0, 0.3, (size, size)))
    x[:, 0] = x[:, 0] > 0.5
    y = random.logistic(size=rows) < intercept + x @ random.normal(0, 0.7 / np.sqrt(size), size)
    x = (x + random.normal(0, 3, size)) * 10 ** random.uniform(-1, 2, size)
    return {f"x{j}": x[:, j] for j in range(size)}, np.column_stack([np.ones(rows), x]), y * 1.0, random


@pytest.mark.parametrize("seed", range(12))
def test_small_designs_with_counts_and_offsets(seed):
    columns, matrix, y, random = random_data(seed, rows=150 + 40 * seed, size=1 + seed)
    counts, offset = random.integers(1, 1 + 3 ** (seed % 3), len(y)), random.normal(0, seed % 2, len(y))
    table = table_of(y=y, w=counts, o=offset, **columns)
    model = train(table, f"y ~ {'+'.join(columns)} + offset(o)", weights={"column": "w", "type": "frequency"})

    def reference(matrix, offset):
        return GLM(y, matrix, Binomial(), offset=offset, freq_weights=counts).fit(tol=1e-12)

    full = reference(matrix, offset)
    np.testing.assert_allclose(estimates(model), [full.params, full.bse], rtol=1e-6)
    assert (model.fit.summary.deviance, model.fit.summary.aic) == pytest.approx((full.deviance, full.aic))
    found, expected = ask(model, o=offset, **columns), full.get_prediction(matrix, offset=offset, which="linear")
    np.testing.assert_allclose(np.column_stack([found.low, found.high]), expected.conf_int(), atol=1e-6)

    last = coefficient_table(model, table, 0.8, "profile").coefficients[-1]
    rises = [
        reference(matrix[:, :-1], offset + held * matrix[:, -1]).deviance - full.deviance
        for held in (last.conf_low, last.conf_high, 0)
    ]
    assert rises == pytest.approx([1.6423744, 1.6423744, term_tests(model, table).tests[-1].statistic], rel=1e-6)


@pytest.mark.parametrize("intercept", [-0.5, -6])
def test_a_design_large_enough_for_threads_and_a_subsample(intercept):
    columns, matrix, y, _ = random_data(1, rows=160_000, size=7, intercept=intercept)
    model, full = train(table_of(y=y, **columns), "y ~ ."), GLM(y, matrix, Binomial()).fit(tol=1e-10)
    np.testing.assert_allclose(estimates(model), [full.params, full.bse], rtol=1e-6)
    assert model.fit.summary.deviance == pytest.approx(full.deviance, rel=1e-10)
    found = ask(model, **columns)
    np.testing.assert_allclose(found.std_error**2, ((matrix @ full.cov_params()) * matrix).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("has_rare_column", [False, True])
def test_a_wide_design_whose_start_rests_on_the_information_of_a_subsample(has_rare_column):
    columns, matrix, y, random = random_data(2, rows=100_000, size=20)
    if has_rare_column:  # in none of the subsample's rows
        columns["x0"] = matrix[:, 1] = np.arange(len(y)) % 170 == 1
    counts, offset = random.integers(1, 4, len(y)), random.normal(size=len(y))
    table = table_of(y=y, w=counts, o=offset, **{name: 1.0 * values for name, values in columns.items()})
    model = train(table, "y ~ . - o + offset(o)", weights={"column": "w", "type": "frequency"})
    full = GLM(y, matrix, Binomial(), offset=offset, freq_weights=counts).fit(tol=1e-10)
    np.testing.assert_allclose(estimates(model), [full.params, full.bse], rtol=1e-6)
