import numpy as np

from locallogit.engine.survey import SurveyDesign


def test_rows_outside_a_window_count_as_zero_scores_in_their_clusters():
    random = np.random.default_rng(0)
    clusters, strata = random.integers(0, 11, 60), np.arange(12) % 3  # cluster 11 holds no row
    design, residuals, window = random.normal(size=(3, 60)), random.normal(size=(2, 60)), np.arange(5, 13)
    meat = SurveyDesign(clusters, strata).meat(design[:, window], residuals[:, window], window)
    for found, residual in zip(meat, residuals, strict=True):
        scores = design * residual * np.isin(np.arange(60), window)
        totals = np.array([scores[:, clusters == cluster].sum(axis=1) for cluster in range(12)])
        np.testing.assert_allclose(found, sum(4 * np.cov(totals[strata == stratum].T) for stratum in range(3)))
