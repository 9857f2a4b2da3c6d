"""The covariance of a window's coefficients, by each of the rules on offer, and the check for smoothing bias."""

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.basis import independent_columns
from locallogit.engine.local.batch import Batch
from locallogit.engine.local.group import Moments
from locallogit.engine.solver.newton import invert

FEW_CLUSTERS = 5


def square_root(matrices: Floats) -> Floats:
    """For each M, an R with RᵀR = M, which moves smoothly with M and keeps its digits in columns of any size."""
    sizes = np.sqrt(np.abs(matrices.diagonal(axis1=1, axis2=2)))[:, None] + 1e-150
    values, axes = np.linalg.eigh(np.nan_to_num(matrices / sizes / sizes.mT, posinf=0, neginf=0))
    return np.asarray(axes * np.sqrt(np.maximum(values, 0))[:, None] @ axes.mT * sizes)


def _sandwich(bread: Floats, meat: Floats) -> Floats:
    product = bread @ meat @ bread
    # With nearly aliased columns that product is mostly rounding, while a square keeps half of the digits.
    if len(hard := np.flatnonzero(np.einsum("fii,fii->f", bread, meat) > 1e5)):
        half = square_root(meat[hard]) @ bread[hard]
        product[hard] = half.mT @ half
    return product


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
        return _sandwich(bread, meat_of(sums, sparse, cautious=cautious)[:, batch.model, batch.model])
    if variance == "quasibinomial":
        residual_df = np.rint(sums.table_rows) - batch.free.sum(axis=1)
        dispersion = sums.pearson / np.maximum(residual_df, 1)
        least = sparse | (residual_df < 1)  # 1 where the residuals say too little
        return np.asarray(bread * np.maximum(dispersion, least)[:, None, None])
    return bread


def _resolved_columns(batch: Batch, sums: Moments) -> Booleans:
    """B squares the weights. So a power that rests on rows at the window's very edge shows in A, but not in B."""
    if batch.is_single or not (is_lost := batch.checked & ~independent_columns(sums.meat, batch.checked, 1e-11)).any():
        return batch.checked
    is_lost[:, batch.model] = False
    return batch.checked & ~(is_lost & independent_columns(sums.information, batch.checked, 1e-13))


def bias_check(
    batch: Batch, sums: Moments, bread: Floats, coefficients: Floats, variance: str, sparse: Booleans
) -> tuple[Floats, Floats]:
    """The higher-degree fit and its covariance, by one Newton step from the estimate.

    One step is as good as a full fit where the bias is small, and it exists even where that fit would be separated.
    It takes no ridge, so it also shows the bias of shrinking.
    """
    model = batch.model
    unexplained = sums.score - np.matvec(sums.information[:, :, model], batch.newton_step(sums, bread, coefficients))
    bread = invert(sums.information, _resolved_columns(batch, sums) if variance == "sandwich" else batch.checked)
    checked = np.matvec(bread, unexplained)
    checked[:, model] += coefficients
    return checked, _sandwich(bread, meat_of(sums, sparse, cautious=True)) if variance == "sandwich" else bread
