"""A group of windows that share their rows and one design: every sum over those rows."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Floats, Integers, Precision
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.neighbours import Kernel, count_true, shared_rows
from locallogit.engine.local.sample import Sample, ranks
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.survey import SurveyDesign


@dataclass
class Totals(ArrayRecord):
    """For each window, the sums that need no fit, with kernel weight w, count f and signed design row z."""

    origin: Floats
    neighbors: Floats
    greatest_weight: Floats
    squared_weight: Floats  # Σ f·w²
    signed_sums: Floats  # Σ f·w·z
    gram: Floats  # Σ f·w·zzᵀ


@dataclass
class Moments(ArrayRecord):
    """For each window, the sums at its fit, with v = p(1 − p)."""

    score: Floats  # Σ f·w·|y − p|·z
    information: Floats  # A = Σ f·w·v·zzᵀ
    meat: Floats  # B = Σ f·w²·v·zzᵀ
    pearson: Floats  # Σ f·w·(y − p)² / v, where y is the share of events if outcomes are grouped
    table_rows: Floats  # in the window; a row of many trials counts once
    cluster_meat: Floats | None = None  # the spread of the clusters' scores
    clusters: Floats | None = None  # how many have weight


class Group:
    """Which rows lie in a window is always settled in double precision; `precision` is that of the sums."""

    def __init__(
        self,
        sample: Sample,
        positions: Floats,
        centres: Floats,
        radii: Floats,
        smoother: Smoother,
        basis: Basis,
        precision: Precision,
    ) -> None:
        shared, nearest = shared_rows(positions, centres, radii * smoother.reach)
        rows = sample if len(shared) == len(sample) else sample.take(shared)
        kernel = Kernel(smoother.kernel, smoother.positions(rows.points.columns), centres, radii * smoother.reach)
        # Measuring from a row, not from the query, keeps the polynomial well conditioned for a query far from the data.
        origin, windows = sample.points.columns[list(smoother.terms), nearest], len(radii)
        if precision is np.float32:  # their middle does so better still, though it leaves no tied value exactly 0
            some = slice(None, None, len(rows) // 500 + 1)
            shares = kernel.weights(some).sum(axis=0) + 1e-100
            origin = rows.points.columns[list(smoother.terms), some] @ shares / shares.sum()
        design, size = basis.design(rows.points, origin, signs(rows.outcome), precision), basis.model_size
        self.weights = np.empty((windows, len(rows)), precision)
        self.unit_weights = self.weights if rows.counts is None else np.empty_like(self.weights)  # of one repeat
        self.likelihoods = Likelihoods(design, self.weights, basis.pairs)
        self.model = (
            Likelihoods(design[:size], self.weights, basis.model_pairs) if size < basis.size else self.likelihoods
        )
        self.clusters, self.cluster_strata = rows.clusters, rows.cluster_strata
        self.rows = rows

        # Single precision cannot tell which columns a window supports, so it has no use for the bias check's.
        summed = self.model if precision is np.float32 else self.likelihoods
        size = len(summed.design)
        neighbors, greatest, squared = np.zeros((3, windows))
        signed_sums, gram = np.zeros((windows, size)), np.zeros((windows, size, size))
        for chunk in summed.chunks:
            counts = None if rows.counts is None else rows.counts[chunk]
            slack = kernel.slack(chunk, precision)
            neighbors += count_true(slack > 0, counts)
            weights = unit_weights = kernel.of_slack(slack)
            np.maximum(greatest, weights.max(axis=1), out=greatest)
            if rows.sampling is not None:
                unit_weights *= rows.sampling[chunk].astype(precision)
            if counts is not None:
                self.unit_weights[:, chunk], weights = unit_weights, unit_weights * counts.astype(precision)
            self.weights[:, chunk] = weights
            squared += np.vecdot(weights, unit_weights)
            signed_sums += summed.sums(weights, chunk)
            gram += summed.cross_products(weights, chunk)
        self.totals = Totals(origin[None].repeat(windows, axis=0), neighbors, greatest, squared, signed_sums, gram)

    def moments(self, coefficients: Floats, which: Integers | slice, variance: str) -> Moments:
        """One pass over the rows, for what the named rule for the variance needs."""
        likelihoods, (count, size) = self.likelihoods, coefficients.shape
        information, meat = np.zeros((2, count, size, size))
        sums, residuals = Moments(np.zeros((count, size)), information, meat, *np.zeros((2, count))), []
        for chunk in likelihoods.chunks:
            residual, weighted_variance = likelihoods.row_terms(coefficients, which, chunk)
            sums.score += likelihoods.sums(residual, chunk)
            sums.information += likelihoods.cross_products(weighted_variance, chunk)
            if variance == "sandwich":
                weighted_variance *= self.unit_weights[which, chunk]
                sums.meat += likelihoods.cross_products(weighted_variance, chunk)
                if self.clusters is not None:
                    residuals.append(residual)
            elif variance == "quasibinomial":
                odds_against = np.exp(np.minimum(-(coefficients @ likelihoods.design[:, chunk]), 300))
                weights, rows = self.weights[which, chunk], self.rows
                repeats = np.ones(weights.shape[1]) if rows.counts is None else rows.counts[chunk]
                if rows.trials is None or rows.shares is None:
                    sums.pearson += np.vecdot(weights, odds_against)
                else:
                    shares, repeats = rows.shares[chunk], repeats / rows.trials[chunk]
                    squares = (shares * odds_against - (1 - shares)) ** 2 / np.maximum(odds_against, 1e-300)
                    sums.pearson += np.vecdot(weights, squares)
                sums.table_rows += (weights > 0) @ repeats
        if residuals and self.clusters is not None and self.cluster_strata is not None:
            stacked, clusters = np.hstack(residuals), ranks(self.clusters)
            survey = SurveyDesign(self.clusters, self.cluster_strata)
            sums.cluster_meat = survey.meat(likelihoods.design, stacked, slice(None))
            sums.clusters = np.array([np.count_nonzero(np.bincount(clusters, residual)) for residual in stacked], float)
        return sums
