"""The covariance of a window's coefficients, by each of the rules on offer, and the check for smoothing bias."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats, Integers
from locallogit.engine.irls import invert
from locallogit.engine.local.group import Group
from locallogit.engine.local.sample import ranks
from locallogit.engine.survey import SurveyDesign

FEW_CLUSTERS = 5


@dataclass
class Moments(ArrayRecord):
    """Sums over each window's rows, with kernel weight w, count f, design row z and v = p(1 − p)."""

    score: Floats  # Σ f·w·(y − p)·z
    information: Floats  # A = Σ f·w·v·zzᵀ
    bread: Floats  # A⁻¹, over the estimate's columns alone
    meat: Floats  # B = Σ f·w²·v·zzᵀ
    pearson: Floats  # Σ f·w·(y − p)² / v
    cluster_meat: Floats | None = None  # the spread of the clusters' scores
    clusters: Floats | None = None  # how many have weight

    def meat_for(self, sparse: Booleans) -> Floats:
        """With few events or clusters the scores are all small, and alone would claim a precision that is not there."""
        if self.cluster_meat is None or self.clusters is None:
            return self.meat
        return np.asarray(self.cluster_meat + self.meat * (sparse | (self.clusters < FEW_CLUSTERS))[:, None, None])

    def few_clusters_factor(self, columns: int) -> Floats | float:
        """Roughly what a t quantile and the fitted columns would add to the variance. R's svyglm leaves it out."""
        if self.clusters is None:
            return 1.0
        return np.asarray((self.clusters + 2) / np.maximum(self.clusters - columns, self.clusters / 2 + 1))[:, None, None]


def moments(group: Group, coefficients: Floats, which: Integers | slice, variance: str) -> Moments:
    """One pass over the rows. The bias check's columns take part, with coefficients of zero."""
    likelihoods, rows = group.likelihoods, group.rows
    count, size, model = len(coefficients), group.basis.size, slice(group.basis.model_size)
    padded, score = np.zeros((2, count, size))
    padded[:, model] = coefficients
    (information, meat), pearson, residuals = np.zeros((2, count, size, size)), np.zeros(count), []
    with np.errstate(over="ignore"):
        for chunk in likelihoods.chunks():
            design = likelihoods.design[:, chunk]
            residual, weighted_variance = likelihoods.row_terms(padded, which, chunk)
            score += likelihoods.sums(residual, chunk)
            information += likelihoods.cross_products(weighted_variance, chunk)
            if variance == "sandwich":
                weighted_variance *= group.unit_weights[which, chunk]
                meat += likelihoods.cross_products(weighted_variance, chunk)
                if rows.clusters is not None:
                    residuals.append(residual)
            elif variance == "quasibinomial":
                pearson += np.vecdot(group.weights[which, chunk], np.exp(np.minimum(-(padded @ design), 600)))
    if group.ridge is not None:
        score[:, model] -= group.ridge * coefficients
        information[:, model, model] += np.diag(group.ridge)
    bread = invert(information[:, model, model], None if group.movable is None else group.free[which])
    sums = Moments(score, information, bread, meat, pearson)
    if residuals and rows.clusters is not None and rows.cluster_strata is not None:
        stacked, clusters = np.hstack(residuals), ranks(rows.clusters)
        survey = SurveyDesign(rows.clusters, rows.cluster_strata)
        sums.cluster_meat = survey.meat(likelihoods.design, stacked, slice(None))
        sums.clusters = np.array([np.count_nonzero(np.bincount(clusters, residual)) for residual in stacked], float)
    return sums


def covariance(group: Group, sums: Moments, meat: Floats, variance: str, sparse: Booleans) -> Floats:
    if variance == "sandwich":
        model = slice(group.basis.model_size)
        return sums.bread @ meat[:, model, model] @ sums.bread
    if variance == "quasibinomial":
        dispersion = sums.pearson / np.maximum(group.neighbors - group.free.sum(axis=1), 1)
        return np.asarray(sums.bread * np.maximum(dispersion, sparse)[:, None, None])  # at least 1 where sparse
    return sums.bread


def bias_check(group: Group, sums: Moments, meat: Floats, coefficients: Floats, variance: str) -> tuple[Floats, Floats]:
    """The higher-degree fit and its covariance, by one Newton step from the estimate.

    One step is as good as a full fit where the bias is small, and it exists even where that fit would be separated.
    """
    model = slice(group.basis.model_size)
    unexplained = sums.score[:, :, None] - sums.information[:, :, model] @ (sums.bread @ sums.score[:, model, None])
    bread = invert(sums.information, group.checked)
    checked = (bread @ unexplained)[:, :, 0]
    checked[:, model] += coefficients
    return checked, bread @ meat @ bread if variance == "sandwich" else bread
