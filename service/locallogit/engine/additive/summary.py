"""From a posterior to what outlives the training rows: a predictor, and the size of each term."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.additive.axes import BULK, Axis
from locallogit.engine.additive.bases import Side, Sort
from locallogit.engine.additive.likelihood import sum_over_rows
from locallogit.engine.additive.posterior import Posterior
from locallogit.engine.additive.predictor import AdditivePredictor, by_term
from locallogit.engine.additive.relaxation import Relaxation
from locallogit.engine.additive.shrinkage import Layout
from locallogit.engine.scoring.metrics import totals_by

PLAIN_SORTS = (Sort.TREND, Sort.GAP, Sort.LEVELS)
WIDE_DEVIATION = 2.0  # in log-odds, of a relaxed coefficient of roughness 1. It falls as for a cubic spline.
LEAST_DRIFT = 0.25  # log-odds for each standard deviation beyond the data, even where the curve is flat


@dataclass(frozen=True)
class AdditiveEstimate:
    predictor: AdditivePredictor
    terms: list[tuple[int, ...]]  # the variables of each
    freedom: Floats  # of each term
    importance: Floats  # each term's standard deviation over the training rows
    posterior: Posterior


def summarise(posterior: Posterior, searched: Mapping[int, Side], left_out: Floats) -> AdditiveEstimate:
    likelihood = posterior.likelihood
    axes, blocks = likelihood.axes, likelihood.blocks
    terms = list(dict.fromkeys([*((variable,) for variable in range(len(axes))), *(b.variables for b in blocks)]))
    block_terms = np.array([terms.index(block.variables) for block in blocks], dtype=np.intp)
    owners = block_terms.repeat([block.width for block in blocks])
    coefficient_terms = np.insert(owners, likelihood.baseline, -1)
    means, importance = _moments(posterior, coefficient_terms, len(terms))

    tabled = [block for block in blocks if block.tables]
    first_columns = np.cumsum([1, *(block.width for block in tabled)])
    factors = [(block.variables[0], block.tables[0]) for block in tabled]
    factor_columns: list[int] = []
    for block, first in zip(tabled, first_columns, strict=False):
        for further in zip(block.variables[1:], block.tables[1:], strict=True):
            factors.append(further)
            factor_columns += range(first, first + block.width)
    factors += [(variable, side.table[:, :1]) for variable, side in searched.items()]

    predictor = AdditivePredictor(
        knots=np.concatenate([np.zeros(0), *(axis.knots for axis in axes)]),
        knot_counts=np.array([len(axis.knots) for axis in axes], dtype=np.intp),
        many_levels=np.array([block.variables[0] for block in blocks if not block.tables], dtype=np.intp),
        factors=np.concatenate([np.zeros(0), *(table.T.ravel() for _, table in factors)]),
        factor_variables=np.array([variable for variable, table in factors for _ in table.T], dtype=np.intp),
        factor_columns=np.array(factor_columns, dtype=np.intp),
        coefficients=posterior.coefficients,
        root=posterior.root(),
        coefficient_terms=coefficient_terms,
        term_means=means,
        left_out=left_out,
        drift=np.array([_drift(axis, importance[variable]) for variable, axis in enumerate(axes)]),
    )
    freedom = totals_by(owners, np.delete(posterior.freedom, likelihood.baseline), len(terms))
    return AdditiveEstimate(predictor, terms, freedom, importance, posterior)


def relaxation_of(posterior: Posterior) -> Relaxation:
    blocks, baseline = posterior.likelihood.blocks, posterior.likelihood.baseline
    layout = Layout.of(blocks)
    weak_ridge = (layout.roughness**2 / WIDE_DEVIATION) ** 2
    weak_ridge[layout.sorts.repeat(layout.widths) == Sort.FOUND_PAIR] = np.inf  # chosen for their size, so shrunk still
    is_plain = np.array([block.sort in PLAIN_SORTS and bool(block.tables) for block in blocks], dtype=bool)
    return Relaxation(
        information=posterior.information,
        meat=posterior.meat,
        ridge=posterior.ridge,
        prior_meat=posterior.prior_meat,
        weak_ridge=np.minimum(np.insert(weak_ridge, baseline, np.inf), posterior.ridge),
        is_plain=np.insert(is_plain.repeat(layout.widths), baseline, False),
    )


def _moments(posterior: Posterior, coefficient_terms: Integers, count: int) -> tuple[Floats, Floats]:
    """The mean and the standard deviation of each term over the training rows."""
    likelihood, rows = posterior.likelihood, posterior.likelihood.rows
    readout = by_term(posterior.coefficients, coefficient_terms, count)

    def sums(chunk: slice) -> list[Floats]:
        parts = likelihood.columns(chunk).T @ readout[likelihood.baseline :]
        for levels in likelihood.levels(chunk):
            parts += readout.take(levels, axis=0)
        weights = rows.weights[chunk] / rows.total_weight
        return [weights @ parts, weights @ parts**2]

    means, squares = sum_over_rows(len(rows), sums)
    return means, np.sqrt(np.maximum(squares - means**2, 0))


def _drift(axis: Axis, importance: float) -> float:
    """Beyond the data a curve is held level. Had it gone on as a line of the same importance, it would rise so fast."""
    if axis.ranks is None or axis.occupied < 2:
        return 0.0
    low, high = np.interp(BULK, axis.ranks, axis.knots)
    shares, bulk = axis.shares[:-1] / axis.shares[:-1].sum(), (np.clip(axis.knots, low, high) - low) / (high - low or 1)
    deviation = (high - low) * np.sqrt(shares @ (bulk - shares @ bulk) ** 2)
    return float((importance + LEAST_DRIFT) / max(deviation, 1e-150))
