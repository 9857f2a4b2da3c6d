"""Fit the logistic regressions of a group of windows that share their rows."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats, Integers
from locallogit.engine.estimates import FEW_EVENTS, PENALIZED, REDUCED
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.group import Group
from locallogit.engine.local.neighbours import FEW_PAIRS, MIN_ROWS, Kernel
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.variance import bias_check, covariance, moments

FEW = 5  # effective events or non-events
NEGLIGIBLE_EVENTS = 0.01  # of the nearest row's weight: such a window is separated in all but name
SETTLED = 4e-6  # a Newton step that moves no log-odds by more than this needs no further look at the rows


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


def fit_group(
    rows: Sample, origin: Floats, centres: Floats, radii: Floats, smoother: Smoother, basis: Basis, variance: str
) -> tuple[WindowFits, Integers]:
    """The fits, and the windows that must be fitted alone instead. `variance` names the rule for the covariance."""
    fits = WindowFits.empty(len(radii), basis)
    if rows.size < MIN_ROWS:
        return fits, np.arange(0)
    kernel = Kernel(smoother.kernel, smoother.positions(rows.points.columns), centres, radii * smoother.reach)
    group = Group(rows, origin, kernel, basis, smoother.ridge)
    del kernel
    usable = group.neighbors >= MIN_ROWS
    strangers = np.flatnonzero(usable & group.strangers()) if len(radii) > 1 else np.arange(0)
    usable[strangers] = False
    one_sided = group.rarer_weight < NEGLIGIBLE_EVENTS * group.greatest_weight
    penalized = usable & (one_sided | (smoother.penalty == "firth"))
    pending = usable & ~penalized

    # Most windows are done after the rough fit and the one exact pass that their variance needs anyway.
    coefficients, sums = group.first_step(), None
    if group.weights.size > FEW_PAIRS / 16 and pending.any():
        coefficients = group.rough_fit(coefficients)
        sums = moments(group, coefficients, slice(None), variance)
        step = (sums.bread @ sums.score[:, : basis.model_size, None])[:, :, 0]
        settled = pending & (np.abs(step) @ group.likelihoods.reach[: basis.model_size] < SETTLED)
        coefficients += np.where(settled[:, None], step, 0)
        pending &= ~settled
    redone = np.flatnonzero(pending | penalized)
    if len(which := np.flatnonzero(pending)):
        coefficients[which], converged = group.exact_fit(which, coefficients[which])
        penalized[which] = ~converged
    if len(which := np.flatnonzero(penalized)):
        coefficients[which], converged = group.firth_fit(which)
        usable[which] = converged & (smoother.penalty != "none")
    coefficients[~usable] = 0
    if sums is None:
        sums = moments(group, coefficients, slice(None), variance)
    elif len(redone):
        sums.put(redone, moments(group, coefficients[redone], redone, variance))

    fits.origin[:], fits.radius, fits.usable, fits.coefficients = origin, radii, usable, coefficients
    fits.neighbors, fits.effective_n = group.neighbors, group.effective_n
    fits.events = group.effective_n * group.rarer_weight / group.total_weight
    few_events = fits.events < FEW - 1e-9
    fits.flags = (penalized * PENALIZED + group.reduced * REDUCED + few_events * FEW_EVENTS) * usable
    if group.movable is not None:
        fits.constraints = group.constraints()
        fits.lone_values = origin + group.lone_values()
    sparse = few_events | (penalized & (smoother.penalty != "firth"))
    meat = sums.meat_for(sparse)
    cautious_meat = meat * sums.few_clusters_factor(basis.size)
    fits.covariance = covariance(group, sums, cautious_meat if smoother.is_rival else meat, variance, sparse)
    if basis.size > basis.model_size:
        fits.check_coefficients, fits.check_covariance = bias_check(group, sums, cautious_meat, coefficients, variance)
    return fits, strangers
