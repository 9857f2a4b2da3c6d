"""The logistic regressions of a block of windows: Newton's method, and Firth's estimate where that finds no maximum."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats, Integers
from locallogit.engine.estimates import FEW, FEW_EVENTS, PENALIZED, REDUCED
from locallogit.engine.local.regressions import Regressions, independent_columns
from locallogit.engine.local.variance import Sums, bias_check, covariance_factors, sums_at
from locallogit.engine.solver.likelihood import Likelihoods
from locallogit.engine.solver.newton import Solution, maximise

NEGLIGIBLE_EVENTS = 0.01  # of the nearest row's weight: such a window is separated in all but name
FLAT = 1e-6  # a long step that gains less log-likelihood than this shows separation, or all but
QUICK_STEPS = 4
SHARED_STEPS = 10  # a window that needs more is near separation
MAX_INFLATION = 1e5  # of a variance, by the other columns; past it, rounding could move an answer by 1e-7


@dataclass
class WindowFits(ArrayRecord):
    """One entry for each window. Coefficients follow the basis, from `origin`; their covariance is bread·meat·bread."""

    origin: Floats
    radius: Floats
    usable: Booleans
    flags: Integers
    neighbors: Floats
    effective_n: Floats
    events: Floats  # the effective number, of the rarer outcome
    constraints: Floats  # columns c, such that the window says nothing about a design row z unless z·c = 0
    coefficients: Floats
    bread: Floats
    meat: Floats | None  # None where the covariance is the bread alone
    check_coefficients: Floats | None = None  # of the higher-degree fit, if the basis has one
    check_bread: Floats | None = None
    check_meat: Floats | None = None


def fit_block(block: Regressions, variance: str) -> tuple[WindowFits, Booleans]:
    """The fits, and those among them that are too ill conditioned to share a block."""
    neighbours, smoother, usable = block.neighbours, block.smoother, block.has_enough_rows
    has_one_outcome = block.rarer_weight < NEGLIGIBLE_EVENTS * neighbours.greatest
    penalized = usable & (has_one_outcome | (smoother.penalty == "firth"))

    coefficients, sums, is_done = _quick_fit(block, usable & ~penalized, variance)
    failed = np.zeros(len(block), dtype=bool)
    if len(slow := np.flatnonzero(usable & ~penalized & ~is_done)):
        solution = _patient_fit(block, slow, coefficients[slow])
        coefficients[slow], failed[slow] = solution.coefficients, ~solution.converged
    _sum_again(block, sums, usable & ~penalized & ~is_done & ~failed, coefficients, variance)
    failed |= _is_all_but_separated(block, sums, usable & ~penalized & ~failed)
    if len(block) == 1 or block.is_trial:  # an answer's separation is settled only when its window is alone
        penalized |= failed
    if penalized.any():
        solution = _firth_fit(block, penalized)
        coefficients[penalized], failed[penalized] = solution.coefficients, ~solution.converged
        _sum_again(block, sums, penalized & ~failed, coefficients, variance)

    few_events = block.events < FEW - 1e-9
    sparse = few_events | (penalized & (smoother.penalty != "firth"))
    fits = WindowFits(
        np.tile(neighbours.origin, (len(block), 1)),
        neighbours.radii.copy(),
        usable & ~failed & ~(penalized & (smoother.penalty == "none")) & ~block.holds_only_another_value(),
        penalized * PENALIZED + block.reduced * REDUCED + few_events * FEW_EVENTS,
        neighbours.inside,
        block.effective_n,
        block.events,
        block.constraints(),
        coefficients,
        *covariance_factors(block, sums, variance, sparse),
        *(bias_check(block, sums, coefficients, sparse) if block.basis.has_check else ()),
    )
    if len(block) == 1:
        return fits, np.zeros(1, dtype=bool)
    is_doubtful = block.rank_is_in_doubt() if block.is_trial else _is_ill_conditioned(block, sums, fits)
    return fits, usable & (failed | is_doubtful)


def _quick_fit(block: Regressions, wanted: Booleans, variance: str) -> tuple[Floats, Sums, Booleans]:
    """Two passes over the rows, as a rule. Each step squares the error, so the last can share its pass with the
    variance, if it proves too short to change that. If not, the next may. Returns the coefficients, the sums, and
    where one did. The path is each window's own, so that what the last step leaves is the same in any batch."""
    # A typical row speaks for all in the smoothed terms. Another column, such as a rare level, can move a few rows far.
    tolerance = 1e-4 if block.basis.model_size > block.basis.polynomial_size else 7e-3
    climb = partial(maximise, ridge=block.ridge, tolerance=tolerance, longest=np.inf, flat=FLAT, max_steps=QUICK_STEPS)
    near = climb(block.likelihoods, _discriminant(block), free=block.free & wanted[:, None])
    coefficients, climbing = near.coefficients.copy(), wanted & near.converged
    sums = sums_at(block, slice(None), coefficients, variance)
    for may_step_again in (True, False):
        steps = np.where(climbing[:, None], sums.step, 0)
        coefficients += steps
        # A standard error changes by a share of its size, so a window with little information is allowed less.
        allowed = np.full(len(block), 1e-2) if block.is_trial else np.minimum(1e-4, 3e-7 * sums.information[:, 0, 0])
        climbing &= ~block.moves_no_row_by(steps, allowed)
        if may_step_again:
            _sum_again(block, sums, climbing, coefficients, variance)
    is_done = wanted & near.converged & ~climbing
    return np.where(is_done[:, None], coefficients, near.coefficients), sums, is_done


def _discriminant(block: Regressions) -> Floats:
    """Fisher's linear discriminant, which needs only the sums at hand, and is usually within 0.01 of the fit."""
    gram, total = block.gram[:, block.model, block.model], block.gram[:, :1, 0]
    rate = ((1 + block.signed_sums[:, :1] / total) / 2).clip(1e-4, 1 - 1e-4)
    variance = np.maximum(rate * (1 - rate), 0.01)
    score = block.signed_sums / 2 + (0.5 - rate) * gram[:, 0]
    least_squares = np.matvec(block.inverse_gram, score)
    explained = (np.vecdot(least_squares, score)[:, None] / (total * variance)).clip(0, 0.5)  # R²
    start: Floats = least_squares / (variance * (1 - explained))
    start[:, :1] += np.log(rate / (1 - rate)) + (rate - 0.5) * explained / (variance * (1 - explained))
    start += block.offset_only - np.matvec(block.inverse_gram, gram @ block.offset_only)
    return np.where(block.has_enough_rows[:, None], start, 0)


def _patient_fit(block: Regressions, windows: Integers, start: Floats) -> Solution:
    design, weights = block.likelihoods.design, block.likelihoods.weights[windows]
    climb = partial(maximise, free=block.free[windows], ridge=block.ridge, tolerance=1e-6, flat=FLAT)
    if len(block) > 1:
        return climb(Likelihoods(design, weights), start, max_steps=SHARED_STEPS)
    solution = climb(block.likelihoods, start)
    if solution.converged[0]:
        return solution
    # Newton's method walks a far row out as slowly as separated ones. But if the other rows overlap, all do.
    is_near = np.ones(design.shape[1], dtype=bool)
    for sizes in filter(np.any, np.abs(design[1:])):
        is_near &= sizes <= 100 * np.quantile(sizes[sizes > 0], 0.8, method="lower")
    if is_near.all():
        return solution
    near = climb(Likelihoods(design[:, is_near], weights[:, is_near]), block.offset_only[None])
    return climb(block.likelihoods, near.coefficients, flat=0) if near.converged[0] else solution


def _sum_again(block: Regressions, sums: Sums, moved: Booleans, coefficients: Floats, variance: str) -> None:
    if moved.any():
        sums.put(np.flatnonzero(moved), sums_at(block, np.flatnonzero(moved), coefficients[moved], variance))


def _is_all_but_separated(block: Regressions, sums: Sums, fitted: Booleans) -> Booleans:
    """Whether the variance of the fitted log-odds, averaged over a window's rows, passes the smoother's limit."""
    limit = block.smoother.max_variance * (1 if len(block) == 1 else 0.99)  # a near miss is judged again alone
    design, gram = block.likelihoods.design, block.gram[:, block.model, block.model]
    passes = fitted & (np.einsum("wij,wij->w", sums.inverse, gram) / block.effective_n > limit)
    for window in np.flatnonzero(passes):  # a few outliers must not pass it alone, so count each row up to a cap
        scale = gram[window, 0, 0] / block.effective_n[window]  # of the weights
        variances = scale * np.einsum("jr,jr->r", sums.inverse[window] @ design, design)
        passes[window] = np.average(variances.clip(0, 3 * limit), weights=block.likelihoods.weights[window]) > limit
    return np.asarray(passes)


def _firth_fit(block: Regressions, windows: Booleans) -> Solution:
    # The penalty's strength depends on the scale of the weights, so the nearest row is made to weigh 1.
    weights = block.likelihoods.weights[windows] / block.neighbours.greatest[windows, None]
    start = np.tile(block.offset_only, (len(weights), 1))  # there can be several peaks, so it is always the same
    likelihoods = Likelihoods(block.likelihoods.design, weights)
    tolerance = 1e-3 if block.is_trial else 1e-8
    return maximise(likelihoods, start, free=block.free[windows], firth=True, tolerance=tolerance, max_steps=1000)


def _is_ill_conditioned(block: Regressions, sums: Sums, fits: WindowFits) -> Booleans:
    inverse = sums.inverse if fits.check_bread is None else fits.check_bread
    is_sound = (np.abs(np.einsum("wii,wii->wi", sums.information, inverse)) < MAX_INFLATION).all(axis=1)
    if fits.check_bread is not None and sums.meat.any():
        is_sound &= (independent_columns(sums.meat, block.checked, 0.1 / MAX_INFLATION) == block.checked).all(axis=1)
    is_sound &= (
        np.einsum("wii,i->w", sums.inverse, block.likelihoods.reach**2) < 1e4
    )  # the variance at the farthest row
    is_sound &= block.neighbours.greatest > 0.1  # or else the window lies far from all of its rows
    return np.asarray(~is_sound | block.rank_is_in_doubt())
