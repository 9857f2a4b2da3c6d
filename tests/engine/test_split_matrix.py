"""A matrix with slots, and the likelihood over it, against the same formulas on the matrix in full."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.relations import condensed, orthogonalise
from locallogit.engine.survey import SurveyDesign


def in_full(matrix):
    full = np.zeros((len(matrix), matrix.columns))
    full[:, matrix.dense_columns] = matrix.dense.T
    np.add.at(full, (np.arange(len(matrix)), matrix.places), matrix.values)
    return full


def random_matrix(dense, slots, rows, seed=0):
    """Each slot has 7 columns, which lie among the dense ones. A zero's place is any column at all."""
    random, size = np.random.default_rng(seed), dense + 7 * slots
    order = np.random.default_rng(0).permutation(size)
    places = order[dense + 7 * np.arange(slots)[:, None] + random.integers(7, size=(slots, rows))]
    values = random.normal(size=(slots, rows)) * (random.random((slots, rows)) < 0.8)
    places = np.where(values == 0, random.integers(size, size=values.shape), places)
    return SplitMatrix(size, np.sort(order[:dense]), random.normal(size=(dense, rows)), places, values)


@pytest.mark.parametrize(("dense", "slots", "rows"), [(5, 0, 400_003), (20, 2, 50_003), (2, 3, 7), (0, 1, 300)])
def test_the_likelihoods_chunks_add_up_to_the_whole(dense, slots, rows):
    random, design = np.random.default_rng(1), random_matrix(dense, slots, rows)
    full, (weights, offset) = in_full(design), random.random((2, rows))
    coefficients, covariance = random.normal(size=design.columns) / 5, np.cov(random.normal(size=(design.columns, 99)))
    miss = 1 / (1 + np.exp(full @ coefficients + offset))
    variance = miss * (1 - miss)
    leverage = weights * variance * np.vecdot(full @ covariance, full)

    likelihood = Likelihood(design, weights, offset)
    found = (
        *likelihood.derivatives(coefficients[None]),
        *likelihood.jeffreys_derivatives(coefficients[None], covariance[None]),
    )
    expected = (
        (weights * miss) @ full,
        (full.T * weights * variance) @ full,
        (leverage * (miss - 0.5)) @ full,
        (full.T * leverage * variance) @ full,
    )
    for own, plain in zip(found, expected, strict=True):
        assert own[0] == pytest.approx(plain)
    assert likelihood.value(coefficients) == pytest.approx(weights @ np.log(1 - miss))
    assert (likelihood.reach == np.abs(full).max(axis=0)).all()


def test_products_and_moments():
    random, matrix, other = np.random.default_rng(2), random_matrix(3, 2, 20_000), random_matrix(3, 2, 20_000, seed=1)
    full, weights = in_full(matrix), random.random(len(matrix))
    centre, factors = random.normal(size=17), random.normal(size=(17, 9))
    assert_allclose(matrix.times(factors, centre), (full - centre) @ factors, atol=1e-12)
    assert_allclose(matrix.squared_lengths(factors, centre), (((full - centre) @ factors) ** 2).sum(axis=1))
    assert_allclose((matrix - other).times(factors), (full - in_full(other)) @ factors, atol=1e-12)
    assert (matrix.bound(abs(factors), centre) >= abs(full - centre) @ abs(factors) - 1e-12).all()
    assert_allclose(matrix.means(weights), np.average(full, axis=0, weights=weights))
    assert_allclose(matrix.variances(weights), np.cov(full.T, aweights=weights, bias=True).diagonal())
    assert_allclose(list(matrix.each_column()), full.T)


def test_mixing_fills_only_the_columns_that_it_combines_or_centres():
    matrix = random_matrix(3, 2, 100)
    first, second, third, *_ = np.setdiff1d(range(17), matrix.dense_columns)
    mixing, centre = 2 * np.eye(17), np.zeros(17)
    mixing[first, second], centre[third] = 1, 0.5
    mixing = np.delete(mixing, 16, axis=1)
    mixed = matrix.mixed(mixing, centre)
    assert_allclose(in_full(mixed), (in_full(matrix) - centre) @ mixing)
    assert {*mixed.dense_columns} == {*matrix.dense_columns, second, third} - {16}


def test_a_sketch_keeps_relations_and_lengths():
    matrix = random_matrix(4, 2, 30_000)
    matrix.dense[3] = matrix.dense[0] - 3 * matrix.values[1]
    matrix.dense[2] = matrix.dense[1] + 1e-6 * (np.arange(30_000) == 5)  # one row tells these two apart
    triangle, full = condensed(matrix.parts(), matrix.columns), in_full(matrix)
    kept, combinations = orthogonalise(triangle)
    assert (kept == orthogonalise(np.linalg.qr(full, mode="r"))[0]).all() and (~kept).sum() == 1
    assert np.linalg.svd(full @ combinations[:, kept], compute_uv=False).min() > 0.7
    assert np.linalg.norm(full @ combinations[:, kept], 2) < 1.4


def test_totals_by_cluster_give_a_surveys_meat():
    random, matrix = np.random.default_rng(3), random_matrix(3, 2, 500)
    survey, residuals = SurveyDesign(random.integers(55, size=500), np.arange(60) % 7), random.normal(size=500)
    by_cluster, by_stratum = map(matrix.cross_products_of_totals, survey.shares(residuals))
    assert_allclose(by_cluster - by_stratum, survey.meat(in_full(matrix).T, residuals[None])[0], atol=1e-9)
