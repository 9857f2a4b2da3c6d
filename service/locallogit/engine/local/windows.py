"""Fit the logistic regressions of a batch of windows, each by the quickest means that is right for it."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats, Integers
from locallogit.engine.estimates import FEW_EVENTS, PENALIZED, REDUCED
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.batch import Batch
from locallogit.engine.local.doubts import needs_double, strangers
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.variance import bias_check, covariance

FEW = 5  # effective events or non-events
EXTREME = 100  # log-odds
NEGLIGIBLE_EVENTS = 0.01  # of the nearest row's weight: such a window is separated in all but name


@dataclass
class WindowFits(ArrayRecord):
    """One entry for each window. Coefficients follow the basis, measured from `origin`."""

    origin: Floats
    lone_values: Floats  # of each smoothed term, if it has only one in the window; else NaN
    radius: Floats
    usable: Booleans
    flags: Integers
    neighbors: Floats
    effective_n: Floats
    events: Floats  # the effective number, of the rarer outcome
    coefficients: Floats
    covariance: Floats
    check_coefficients: Floats  # of the higher-degree fit
    check_covariance: Floats
    constraints: Floats  # columns c, such that the window says nothing about a design row z unless z·c = 0

    @staticmethod
    def empty(windows: int, basis: Basis) -> "WindowFits":
        model, checked = basis.model_size, basis.size * (basis.size > basis.model_size)
        return WindowFits(
            np.zeros((windows, len(basis.terms))),
            np.full((windows, len(basis.terms)), np.nan),
            np.ones(windows),
            np.zeros(windows, dtype=bool),
            np.zeros(windows, dtype=np.uint8),
            np.zeros(windows),
            np.zeros(windows),
            np.zeros(windows),
            np.zeros((windows, model)),
            np.zeros((windows, model, model)),
            np.zeros((windows, checked)),
            np.zeros((windows, checked, checked)),
            np.zeros((windows, model, model - basis.polynomial_size)),
        )


def fit_batch(batch: Batch, radii: Floats, smoother: Smoother, variance: str) -> tuple[WindowFits, Integers]:
    """The fits, and the windows to fit again: in double precision, or if they were, then alone.

    `variance` names the rule for the covariance.
    """
    basis, totals = batch.basis, batch.totals
    usable = totals.neighbors >= MIN_ROWS
    again = usable & (len(radii) > 1 and not batch.is_single and strangers(batch))
    usable &= ~again
    one_sided = batch.rarer_weight < NEGLIGIBLE_EVENTS * totals.greatest_weight
    penalized = usable & (one_sided | (smoother.penalty == "firth"))
    pending = usable & ~penalized

    # Most windows are done after the rough fit and the one exact pass that their variance needs anyway.
    coefficients = batch.rough_fit(batch.discriminant())
    sums, bread = batch.moments(coefficients, slice(None), variance)
    step = batch.newton_step(sums, bread, coefficients)
    settled = pending & (np.vecdot(np.abs(step), batch.stack.reach) < batch.last_step(bread))
    if batch.is_single:
        again = usable & (~settled | needs_double(batch, sums, coefficients) | (np.abs(batch.events - FEW) < 1e-3))
        usable &= ~again
    coefficients += np.where(settled[:, None], step, 0)
    if len(redone := np.flatnonzero(usable & ~settled)):
        if len(which := np.flatnonzero(usable & pending & ~settled)):
            coefficients[which], converged = batch.exact_fit(which, coefficients[which])
            # Whether a fit near separation is given up depends on the path that it takes, and so on its company.
            is_extreme = ~converged | (np.vecdot(np.abs(coefficients[which]), batch.stack.reach[which]) > EXTREME)
            again[which] = is_extreme & batch.in_company[which]
            usable[which], penalized[which] = ~again[which], ~converged & ~again[which]
        if len(which := np.flatnonzero(usable & penalized)):
            coefficients[which], converged = batch.firth_fit(which)
            usable[which] = converged & (smoother.penalty != "none")
        coefficients[~usable] = 0
        new_sums, bread[redone] = batch.moments(coefficients[redone], redone, variance)
        sums.put(redone, new_sums)

    fits = WindowFits.empty(len(radii), basis)
    fits.origin, fits.radius, fits.usable, fits.coefficients = totals.origin, radii, usable, coefficients
    fits.neighbors, fits.effective_n = totals.neighbors, batch.effective_n
    fits.events = batch.events
    few_events = fits.events < FEW - 1e-9
    fits.flags = (penalized * PENALIZED + batch.reduced * REDUCED + few_events * FEW_EVENTS) * usable
    if batch.movable is not None:
        fits.constraints, fits.lone_values = batch.constraints(), batch.lone_values()
    sparse = few_events | (penalized & (smoother.penalty != "firth"))
    fits.covariance = covariance(batch, sums, bread, variance, sparse, cautious=smoother.is_rival)
    if basis.size > basis.model_size:
        fits.check_coefficients, fits.check_covariance = bias_check(batch, sums, bread, coefficients, variance, sparse)
    return fits, np.flatnonzero(again)
