"""From window fits to estimates with their limits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, Estimates
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.fitting import Reading, basis_for, exact_readings
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother


class Margins(NamedTuple):
    """How many standard errors, of which kind, go around the estimate; and around its bias check, if it has one."""

    variance: str
    critical_value: float
    check_value: float | None = None

    def limits(self, value: Floats, error: Floats, check: Floats, check_error: Floats) -> tuple[Floats, Floats]:
        margin = self.critical_value * error
        if self.check_value is None:
            return value - margin, value + margin
        check_margin = self.check_value * check_error
        return np.fmin(value - margin, check - check_margin), np.fmax(value + margin, check + check_margin)


def _read(reading: Reading, design: Floats, margins: Margins) -> tuple[Floats, Floats, Floats, Floats]:
    """The value, error, low and high of each column of `design` times the coefficients."""
    own = reading.value_and_error(design)
    check = reading.value_and_error(design, check=True) if reading.basis.size > reading.basis.model_size else own
    return *own, *margins.limits(*own, *check)


class Effect(NamedTuple):
    """For each query, two rows whose difference in log-odds, over `divisor`, is wanted."""

    before: Points
    after: Points
    divisor: Floats


def _slope(reading: Reading, effect: Effect, margins: Margins) -> Floats:
    """In each query's own window, with its limits; NaN where the window cannot tell."""
    rows, origin = reading.queries, reading.fits.origin[reading.windows].T
    before, after = effect.before.columns[:, rows], effect.after.columns[:, rows]
    # A quadratic changes by its derivative at the midpoint, which a complex step gives exactly.
    step = (before + after) / 2 + 1e-20j * (after - before) / effect.divisor[rows]
    derivative = reading.basis.design(replace(reading.points, columns=step), origin).imag * 1e20
    value, error, low, high = _read(reading, derivative, margins)
    known = reading.answerable() & reading.answerable(derivative) & ((error > 0) | ~derivative.any(axis=0))
    return np.where(known, [value, low, high], np.nan).T


def _between_groups(sample: Sample, smoother: Smoother, basis: Basis, effect: Effect, margins: Margins) -> Floats:
    """The effect of a `match` column compares two windows that share no row, so their variances add."""
    ends = np.empty((2, 4, len(effect.divisor)))
    for end, points in zip(ends, (effect.before, effect.after), strict=True):
        for reading in exact_readings(sample, smoother, basis, points, margins.variance):
            found = *reading.value_and_error(), *reading.value_and_error(check=basis.size > basis.model_size)
            end[:, reading.queries] = np.where(reading.answerable(), found, np.nan)
    value, check = (ends[1, ::2] - ends[0, ::2]) / effect.divisor
    error, check_error = np.hypot(ends[1, 1::2], ends[0, 1::2]) / effect.divisor
    return np.column_stack([value, *margins.limits(value, error, check, check_error)])


@np.errstate(over="ignore", invalid="ignore")  # an absurdly far query overflows, and is left unanswered
def estimate(
    sample: Sample,
    smoother: Smoother,
    queries: Points,
    margins: Margins,
    explain: tuple[list[Effect], Margins] | None = None,
) -> Estimates:
    count = len(queries)
    numbers, (status, flags) = np.empty((6, count)), np.empty((2, count), dtype=np.uint8)
    slopes = np.empty((count, len(explain[0]), 3)) if explain else None
    half_widths = np.empty((count, len(smoother.terms))) if explain else None
    basis = basis_for(sample, smoother, check=margins.check_value is not None)
    for reading in exact_readings(sample, smoother, basis, queries, margins.variance):
        fits, windows, rows = reading.fits, reading.windows, reading.queries
        found = np.array([*_read(reading, reading.design, margins), fits.neighbors[windows], fits.effective_n[windows]])
        answered = reading.answerable() & np.isfinite(found).all(axis=0)
        numbers[:, rows] = np.where(answered, found, np.nan)
        status[rows], flags[rows] = np.where(answered, OK, INSUFFICIENT_DATA), fits.flags[windows] * answered
        if explain and slopes is not None and half_widths is not None:
            for index, effect in enumerate(explain[0]):
                slopes[rows, index] = _slope(reading, effect, explain[1])
            half_widths[rows] = np.where(answered, fits.radius[windows], np.nan)[:, None] * smoother.scale
    if explain and slopes is not None:
        for index, effect in enumerate(explain[0]):
            if effect.before.groups is not None and (effect.before.groups != effect.after.groups).any():
                slopes[:, index] = _between_groups(sample, smoother, basis, effect, explain[1])
    log_odds, error, low, high, neighbors, effective_n = numbers
    return Estimates(log_odds, error, low, high, status, flags, neighbors, effective_n, slopes, half_widths)


def widen(estimates: Estimates, other: Estimates) -> None:
    """Stretch each interval to hold the other one, where there is one."""
    pairs = [(estimates.low, estimates.high, other.low, other.high)]
    if estimates.slopes is not None and other.slopes is not None:
        pairs.append((estimates.slopes[..., 1], estimates.slopes[..., 2], other.slopes[..., 1], other.slopes[..., 2]))
    for low, high, other_low, other_high in pairs:
        np.copyto(low, other_low, where=other_low < low)
        np.copyto(high, other_high, where=other_high > high)
