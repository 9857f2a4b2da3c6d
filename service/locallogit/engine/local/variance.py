"""The covariance of a window's coefficients, by each of the rules on offer."""

from dataclasses import dataclass, fields

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.irls import invert
from locallogit.engine.likelihood import Likelihoods
from locallogit.engine.local.sample import Sample, ranks
from locallogit.engine.survey import SurveyDesign

FEW_CLUSTERS = 5


@dataclass
class Moments:
    """Sums over each window's rows, with kernel weight w, count f, design row z and v = p(1 − p)."""

    score: Floats  # Σ f·w·(y − p)·z
    information: Floats  # A = Σ f·w·v·zzᵀ
    meat: Floats  # B = Σ f·w²·v·zzᵀ
    pearson: Floats  # Σ f·w·(y − p)² / v
    cluster_meat: Floats  # the spread of the clusters' scores
    clusters: Floats  # how many have weight; NaN where rows are independent

    def put(self, windows: Integers, other: "Moments") -> None:
        for field in fields(self):
            getattr(self, field.name)[windows] = getattr(other, field.name)

    def penalise(self, ridge: Floats | None, coefficients: Floats) -> None:
        if ridge is not None:
            self.score[:, : len(ridge)] -= ridge * coefficients
            self.information[:, : len(ridge), : len(ridge)] += np.diag(ridge)


def moments(
    likelihoods: Likelihoods,
    unit_weights: Floats,
    rows: Sample,
    coefficients: Floats,
    which: Integers | slice,
    variance: str,
) -> Moments:
    """One pass over the rows, for all the columns of the design; those past `coefficients` are taken as zero."""
    count, size = len(coefficients), len(likelihoods.design)
    padded = np.zeros((count, size))
    padded[:, : coefficients.shape[1]] = coefficients
    information, meat, cluster_meat = np.zeros((3, count, size, size))
    sums = Moments(np.zeros((count, size)), information, meat, np.zeros(count), cluster_meat, np.full(count, np.nan))
    residuals = []
    with np.errstate(over="ignore"):
        for chunk in likelihoods.chunks(count):
            design = likelihoods.design[:, chunk]
            residual, weighted_variance = likelihoods.row_terms(padded, which, chunk)
            sums.score += residual @ design.T
            sums.information += likelihoods.cross_products(weighted_variance, chunk)
            if variance == "sandwich":
                weighted_variance *= unit_weights[which, chunk]
                sums.meat += likelihoods.cross_products(weighted_variance, chunk)
                if rows.clusters is not None:
                    residuals.append(residual)
            elif variance == "quasibinomial":
                odds_against = np.exp(np.minimum(-(padded @ design), 600))
                sums.pearson += np.vecdot(likelihoods.weights[which, chunk], odds_against)
    if residuals and rows.clusters is not None and rows.cluster_strata is not None:
        stacked, clusters = np.hstack(residuals), ranks(rows.clusters)
        sums.cluster_meat = SurveyDesign(rows.clusters, rows.cluster_strata).meat(
            likelihoods.design, stacked, slice(None)
        )
        sums.clusters = np.array([np.count_nonzero(np.bincount(clusters, residual)) for residual in stacked], float)
    return sums


def covariances(
    sums: Moments, free: Booleans, checked: Booleans, variance: str, neighbors: Floats, sparse: Booleans
) -> tuple[Floats, Floats, Floats]:
    """The estimate's covariance; the Newton step that the bias check's columns call for; and that fit's covariance.

    In a `sparse` window the residuals are all small, and would claim a precision that the data do not have.
    """
    model = slice(free.shape[1])
    meat = sums.meat
    if not np.isnan(sums.clusters).all():
        meat = sums.cluster_meat + meat * (sparse | (sums.clusters < FEW_CLUSTERS))[:, None, None]
    covariance = bread = invert(sums.information[:, model, model], free)
    if variance == "sandwich":
        covariance = bread @ meat[:, model, model] @ bread
    elif variance == "quasibinomial":
        dispersion = sums.pearson / np.maximum(neighbors - free.sum(axis=1), 1)
        covariance = bread * np.maximum(dispersion, sparse)[:, None, None]
    if checked.shape == free.shape:
        return covariance, np.empty((len(free), 0)), np.empty((len(free), 0, 0))

    # One step is as good as a full fit where the bias is small, and it exists even where that fit would be separated.
    unexplained = sums.score[:, :, None] - sums.information[:, :, model] @ (bread @ sums.score[:, model, None])
    check_bread = invert(sums.information, checked)
    check_covariance = check_bread @ meat @ check_bread if variance == "sandwich" else check_bread
    return covariance, (check_bread @ unexplained)[:, :, 0], check_covariance
