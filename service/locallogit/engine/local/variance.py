"""The covariance of a window's coefficients, by each of the rules on offer, and the check for smoothing bias."""

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.irls import invert
from locallogit.engine.local.batch import Batch
from locallogit.engine.local.group import Moments

FEW_CLUSTERS = 5


def meat_of(sums: Moments, sparse: Booleans, *, cautious: bool) -> Floats:
    """B, or the clusters' scores in its place. `cautious` allows for few clusters, which svyglm does not."""
    if sums.cluster_meat is None or sums.clusters is None:
        return sums.meat
    # With few events or clusters the scores are all small, and alone would claim a precision that is not there.
    meat: Floats = sums.cluster_meat + sums.meat * (sparse | (sums.clusters < FEW_CLUSTERS))[:, None, None]
    if cautious:  # roughly what a t quantile and the fitted columns add
        meat *= ((sums.clusters + 2) / np.maximum(sums.clusters - meat.shape[1], sums.clusters / 2 + 1))[:, None, None]
    return meat


def covariance(
    batch: Batch, sums: Moments, bread: Floats, variance: str, sparse: Booleans, *, cautious: bool
) -> Floats:
    if variance == "sandwich":
        return bread @ meat_of(sums, sparse, cautious=cautious)[:, batch.model, batch.model] @ bread
    if variance == "quasibinomial":
        dispersion = sums.pearson / np.maximum(batch.totals.neighbors - batch.free.sum(axis=1), 1)
        return np.asarray(bread * np.maximum(dispersion, sparse)[:, None, None])  # at least 1 where sparse
    return bread


def bias_check(
    batch: Batch, sums: Moments, bread: Floats, coefficients: Floats, variance: str, sparse: Booleans
) -> tuple[Floats, Floats]:
    """The higher-degree fit and its covariance, by one Newton step from the estimate.

    One step is as good as a full fit where the bias is small, and it exists even where that fit would be separated.
    """
    model = batch.model
    unexplained = sums.score[:, :, None] - sums.information[:, :, model] @ (bread @ sums.score[:, model, None])
    bread = invert(sums.information, batch.checked)
    checked = (bread @ unexplained)[:, :, 0]
    checked[:, model] += coefficients
    return checked, bread @ meat_of(sums, sparse, cautious=True) @ bread if variance == "sandwich" else bread
