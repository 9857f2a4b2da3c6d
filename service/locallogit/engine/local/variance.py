"""The covariance of a window's coefficients, by each of the rules on offer, and the check for smoothing bias.

With kernel weight w, count f, design row z and v = p(1 − p), A = Σ f·w·v·zzᵀ and B = Σ f·w²·v·zzᵀ.
"""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats, Integers
from locallogit.engine.local.neighbours import count_rows
from locallogit.engine.local.points import ranks
from locallogit.engine.local.regressions import Regressions, independent_columns
from locallogit.engine.observations import Observations
from locallogit.engine.solver.newton import invert

FEW_CLUSTERS = 5


@dataclass
class Sums(ArrayRecord):
    """Over each window's rows at its fit, for every column. Those that the rule does not need stay 0 or None."""

    score: Floats  # Σ f·w·(y − p)·z
    information: Floats  # A
    meat: Floats  # B
    inverse: Floats  # A⁻¹ over the estimate's columns, with any ridge
    step: Floats  # Newton's, in those columns
    pearson: Floats | None = None  # Σ f·w·(y − p)² / v
    table_rows: Floats | None = None  # a row of many trials counts once
    cluster_meat: Floats | None = None  # the spread of the clusters' scores
    clusters: Floats | None = None  # how many have weight


def sums_at(block: Regressions, windows: Integers | slice, coefficients: Floats, variance: str) -> Sums:
    """One pass over the rows, for some of a block's windows. The bias check's columns have coefficients of zero."""
    likelihoods, rows, model = block.with_check, block.neighbours.rows, block.model
    count, size, residuals = len(coefficients), block.basis.size, []
    (padded, score), (information, meat) = np.zeros((2, count, size)), np.zeros((2, count, size, size))
    padded[:, model] = coefficients
    for chunk in likelihoods.chunks:
        residual, weighted_variance = likelihoods.row_terms(padded, windows, chunk)
        score += likelihoods.sums(residual, chunk)
        information += likelihoods.cross_products(weighted_variance, chunk)
        if variance == "sandwich":
            weighted_variance *= block.neighbours.unit_weights[windows, chunk]
            meat += likelihoods.cross_products(weighted_variance, chunk)
            if rows.survey:
                residuals.append(residual)

    ridge = np.zeros(block.basis.model_size) if block.ridge is None else block.ridge
    inverse = invert(information[:, model, model] + np.diag(ridge), block.free[windows])
    sums = Sums(score, information, meat, inverse, np.matvec(inverse, score[:, model] - ridge * coefficients))
    if residuals and rows.survey:
        by_row, clusters = np.hstack(residuals), ranks(rows.survey.clusters)
        sums.cluster_meat = rows.survey.meat(likelihoods.design, by_row, slice(None))
        sums.clusters = np.array([np.count_nonzero(np.bincount(clusters, residual)) for residual in by_row], float)
    if variance == "quasibinomial":
        sums.pearson, sums.table_rows = _pearson(padded @ likelihoods.design, rows, likelihoods.weights[windows])
    return sums


def _pearson(log_odds_of_outcome: Floats, rows: Observations, weights: Floats) -> tuple[Floats, Floats]:
    """Pearson's statistic, and the number of the table's rows behind it. With trials, y is a share of events."""
    odds_against = np.exp(np.minimum(-log_odds_of_outcome, 300))
    if rows.trials is None:
        return np.vecdot(weights, odds_against), count_rows(weights > 0, rows.counts)
    sources = ranks(rows.source_rows)
    shares = rows.repeats / np.bincount(sources, rows.repeats)[sources]  # of the trials, that had this outcome
    squares = (shares * odds_against - (1 - shares)) ** 2 / np.maximum(odds_against, 1e-300)
    return np.vecdot(weights, squares), np.rint(count_rows(weights > 0, rows.repeats / rows.trials))


def covariance_factors(block: Regressions, sums: Sums, variance: str, sparse: Booleans) -> tuple[Floats, Floats | None]:
    """The bread and any meat. They stay apart, as their product would lose twice the digits."""
    if variance == "sandwich":
        meat = _meat(sums, sparse, allow_for_few_clusters=block.smoother.is_rival)
        return sums.inverse, meat[:, block.model, block.model]
    if sums.pearson is None or sums.table_rows is None:
        return sums.inverse, None
    residual_df = sums.table_rows - block.free.sum(axis=1)
    least = sparse | (residual_df < 1)  # 1 where the residuals say too little
    dispersion = np.maximum(sums.pearson / np.maximum(residual_df, 1), least)
    return sums.inverse * dispersion[:, None, None], None


def _meat(sums: Sums, sparse: Booleans, *, allow_for_few_clusters: bool) -> Floats:
    """B, or the clusters' scores in its place."""
    if sums.cluster_meat is None or sums.clusters is None:
        return sums.meat
    # With few events or clusters the scores are all small, and alone would claim a precision that is not there.
    meat: Floats = sums.cluster_meat + sums.meat * (sparse | (sums.clusters < FEW_CLUSTERS))[:, None, None]
    if allow_for_few_clusters:  # roughly what a t quantile and the fitted columns add; svyglm does not
        meat *= ((sums.clusters + 2) / np.maximum(sums.clusters - meat.shape[1], sums.clusters / 2 + 1))[:, None, None]
    return meat


def bias_check(block: Regressions, sums: Sums, coefficients: Floats, sparse: Booleans) -> tuple[Floats, Floats, Floats]:
    """The higher-degree fit, by one Newton step from the estimate, with its bread and meat.

    One step is as good as a full fit where the bias is small, and it exists even where that fit would be separated.
    It takes no ridge, so it also shows the bias of shrinking.
    """
    # B squares the weights. So a power that rests on rows at the window's very edge shows in A, but has no variance.
    columns = block.checked
    if sums.meat.any() and (is_lost := columns & ~independent_columns(sums.meat, columns, 1e-11)).any():
        is_lost[:, block.model] = False
        columns = columns & ~(is_lost & independent_columns(sums.information, columns, 1e-13))
    # Firth's estimate leaves a score in the estimate's own columns, which is no sign of smoothing bias.
    unexplained = sums.score - np.matvec(sums.information[:, :, block.model], sums.step)
    bread = invert(sums.information, columns)
    stepped = np.matvec(bread, unexplained)
    stepped[:, block.model] += coefficients
    return stepped, bread, _meat(sums, sparse, allow_for_few_clusters=True)
