"""The variance of an additive model's score when rows come in clusters, or have sampling weights."""

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.additive.likelihood import CHUNK_ROWS, AdditiveLikelihood, totals_by_label
from locallogit.engine.survey import SurveyDesign

MOST_CLUSTERS = 4_000  # merging more, within their strata, leaves the variance unbiased and about 2% less precise
MOST_LEVERAGE = 0.9


def score_variance(likelihood: AdditiveLikelihood, survey: SurveyDesign, covariance: Floats) -> Floats:
    """At the likelihood's latest coefficients. `covariance` is theirs if rows were independent."""
    clusters, strata = _merged(survey)
    residuals = _cluster_totals(likelihood, clusters, len(strata), likelihood.latest.residuals)
    pulls = _cluster_totals(likelihood, clusters, len(strata), likelihood.latest.variances)
    # A flexible fit bends towards each cluster, and takes this share of the variance out of its residuals.
    leverage = np.vecdot(pulls @ covariance, pulls) / (pulls[:, likelihood.baseline] + 1e-300)
    residuals /= np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE))[:, None]
    return np.asarray(SurveyDesign(np.arange(len(strata)), strata).meat(residuals.T, np.ones((1, len(strata))))[0])


def _merged(survey: SurveyDesign) -> tuple[Integers, Integers]:
    """Each row's cluster and each cluster's stratum, with the clusters of a stratum dealt in turn into fewer."""
    strata = survey.cluster_strata
    if len(strata) <= MOST_CLUSTERS:
        return survey.clusters, strata
    strata = strata % (MOST_CLUSTERS // 2)
    each = MOST_CLUSTERS // (int(strata.max()) + 1)
    turns = np.empty(len(strata), dtype=np.intp)
    turns[np.lexsort((np.random.default_rng(0).random(len(strata)), strata))] = np.arange(len(strata)) % each
    labels, merged = np.unique(strata * each + turns, return_inverse=True)
    return merged[survey.clusters], labels // each


def _cluster_totals(likelihood: AdditiveLikelihood, clusters: Integers, count: int, weights: Floats) -> Floats:
    """Σ weight·z in each cluster."""
    totals, split = np.zeros((count, likelihood.size)), likelihood.baseline
    for start in range(0, len(clusters), 8 * CHUNK_ROWS):
        chunk = slice(start, start + 8 * CHUNK_ROWS)
        totals[:, split:] += totals_by_label(clusters[None, chunk], weights[chunk], count) @ likelihood.columns(chunk).T
        for levels in likelihood.levels(chunk):
            np.add.at(totals, (clusters[chunk], levels), weights[chunk])
    return totals
