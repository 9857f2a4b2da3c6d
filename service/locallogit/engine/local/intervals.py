"""One smoother's estimates and odds ratios at some queries, with their limits."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, Estimates
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.points import Points
from locallogit.engine.local.queries import FittedQueries, fit_queries
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations


@dataclass(frozen=True)
class IntervalRule:
    """The least interval that holds the estimate's own, and its bias check's if that has a share of the margin."""

    variance: str
    critical_value: float
    check_share: float = 0.0
    effect_critical_value: float = 0.0  # for odds ratios

    @property
    def has_check(self) -> bool:
        return self.check_share > 0

    def limits(self, readings: Floats, critical_value: float) -> tuple[Floats, Floats]:
        value, error, check, check_error = readings
        margin, check_margin = critical_value * error, self.check_share * critical_value * check_error
        return np.fmin(value - margin, check - check_margin), np.fmax(value + margin, check + check_margin)


@dataclass(frozen=True)
class Effect:
    """For each query, two rows whose difference in log-odds, over `divisor`, is wanted."""

    before: Points
    after: Points
    divisor: Floats


@np.errstate(over="ignore", invalid="ignore")  # an absurdly far query overflows, and is left unanswered
def estimate(
    rows: Observations, smoother: Smoother, queries: Points, rule: IntervalRule, effects: list[Effect] | None = None
) -> Estimates:
    count, terms = len(queries), np.array(smoother.terms, dtype=np.intp)
    numbers, (status, flags) = np.empty((7, count)), np.empty((2, count), dtype=np.uint8)
    causes, slopes = np.zeros(queries.columns.T.shape, dtype=bool), np.empty((count, len(effects or ()), 3))
    unsmoothed = np.setdiff1d(np.arange(len(queries.columns)), terms)
    basis = basis_for(rows, smoother, check=rule.has_check)
    for fitted in fit_queries(rows, smoother, basis, queries, rule.variance):
        fits, windows, places = fitted.fits, fitted.windows, fitted.places
        readings = _readings(fitted, fitted.design)
        sizes = fits.neighbors[windows], fits.effective_n[windows], fits.radius[windows]
        found = np.array([*readings[:2], *rule.limits(readings, rule.critical_value), *sizes])
        answered = fitted.answerable(fitted.design) & np.isfinite(found).all(axis=0)
        numbers[:, places] = np.where(answered, found, np.nan)
        status[places], flags[places] = np.where(answered, OK, INSUFFICIENT_DATA), fits.flags[windows] * answered
        # The smoothed terms place the window, so they are behind its flags and its lack of rows.
        usable = fits.usable[windows]
        causes[np.ix_(places, terms)] = (~usable | (flags[places] > 0))[:, None]
        unlike = fitted.unlike_the_window(fitted.design)[:, : len(unsmoothed)]
        causes[np.ix_(places, unsmoothed)] = unlike & usable[:, None]
        for index, effect in enumerate(effects or ()):
            slopes[places, index] = _effect_in_window(fitted, effect, rule)

    log_odds, error, low, high, neighbors, effective_n, radii = numbers
    estimates = Estimates(log_odds, error, low, high, status, flags, neighbors, effective_n, causes=causes)
    if effects is None:
        return estimates
    for index, effect in enumerate(effects):
        if effect.before.groups is not None and (effect.before.groups != effect.after.groups).any():
            slopes[:, index] = _effect_between_groups(rows, smoother, effect, rule)
    return replace(estimates, slopes=slopes, half_widths=np.outer(radii, smoother.scale))


def widen(estimates: Estimates, other: Estimates) -> None:
    """Stretch each interval to hold the other one, where there is one."""
    pairs = [(estimates.low, estimates.high, other.low, other.high)]
    if estimates.slopes is not None and other.slopes is not None:
        pairs.append((estimates.slopes[..., 1], estimates.slopes[..., 2], other.slopes[..., 1], other.slopes[..., 2]))
    for low, high, other_low, other_high in pairs:
        np.copyto(low, other_low, where=other_low < low)
        np.copyto(high, other_high, where=other_high > high)


def _readings(fitted: FittedQueries, design: Floats) -> Floats:
    """The estimate and its standard error, then the bias check and its own; without one, the estimate's again."""
    own = fitted.value_and_error(design)
    return np.array([*own, *(fitted.value_and_error(design, check=True) if fitted.basis.has_check else own)])


def _effect_in_window(fitted: FittedQueries, effect: Effect, rule: IntervalRule) -> Floats:
    """Shape (queries, [value, low, high]), and NaN where the query's window cannot tell."""
    before, after = effect.before.columns[:, fitted.places], effect.after.columns[:, fitted.places]
    # A quadratic changes by its derivative at the midpoint, which a complex step gives exactly.
    step = (before + after) / 2 + 1e-20j * (after - before) / effect.divisor[fitted.places]
    change = fitted.design_of(replace(fitted.points, columns=step)).imag * 1e20
    readings = _readings(fitted, change)
    is_fitted = (readings[1] > 0) | ~change.any(axis=0)  # degree 0 has no slope in a smoothed term
    known = fitted.answerable(fitted.design) & fitted.answerable(change) & is_fitted
    return np.where(known, [readings[0], *rule.limits(readings, rule.effect_critical_value)], np.nan).T


def _effect_between_groups(rows: Observations, smoother: Smoother, effect: Effect, rule: IntervalRule) -> Floats:
    """The effect of a `match` column compares two windows that share no row, so their variances add."""
    basis = basis_for(rows, smoother, check=rule.has_check)
    before, after = np.empty((2, 4, len(effect.divisor)))
    for end, points in ((before, effect.before), (after, effect.after)):
        for fitted in fit_queries(rows, smoother, basis, points, rule.variance):
            end[:, fitted.places] = np.where(fitted.answerable(fitted.design), _readings(fitted, fitted.design), np.nan)
    readings = (after - before) / effect.divisor
    readings[1::2] = np.hypot(before[1::2], after[1::2]) / effect.divisor
    return np.column_stack([readings[0], *rule.limits(readings, rule.effect_critical_value)])
