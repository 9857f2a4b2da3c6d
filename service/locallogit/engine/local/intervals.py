"""From window fits to estimates with their limits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, Estimates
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


def _slopes(reading: Reading, margins: Margins) -> Floats:
    """The derivative of the log-odds along each column, with its limits; NaN where the window cannot tell."""
    points, basis, origin = reading.points, reading.basis, reading.fits.origin[reading.windows].T
    slopes = np.empty((len(points), len(points.columns), 3))
    for column, unit in enumerate(np.eye(len(points.columns))):
        # A complex step gives a polynomial's derivative exactly.
        derivative = basis.design(replace(points, columns=points.columns + 1e-20j * unit[:, None]), origin).imag * 1e20
        value, error, low, high = _read(reading, derivative, margins)
        known = reading.answerable() & reading.answerable(derivative) & (error > 0)
        slopes[:, column] = np.where(known, [value, low, high], np.nan).T
    return slopes


@np.errstate(over="ignore", invalid="ignore")  # an absurdly far query overflows, and is left unanswered
def estimate(
    sample: Sample, smoother: Smoother, queries: Points, margins: Margins, *, explain: bool = False
) -> Estimates:
    count = len(queries)
    numbers, (status, flags) = np.empty((6, count)), np.empty((2, count), dtype=np.uint8)
    slopes = np.empty((count, len(queries.columns), 3)) if explain else None
    half_widths = np.empty((count, len(smoother.terms))) if explain else None
    basis = basis_for(sample, smoother, check=margins.check_value is not None)
    for reading in exact_readings(sample, smoother, basis, queries, margins.variance):
        fits, windows, rows = reading.fits, reading.windows, reading.queries
        found = np.array([*_read(reading, reading.design, margins), fits.neighbors[windows], fits.effective_n[windows]])
        answered = reading.answerable() & np.isfinite(found).all(axis=0)
        numbers[:, rows] = np.where(answered, found, np.nan)
        status[rows], flags[rows] = np.where(answered, OK, INSUFFICIENT_DATA), fits.flags[windows] * answered
        if slopes is not None and half_widths is not None:
            slopes[rows] = _slopes(reading, margins)
            half_widths[rows] = np.where(answered, fits.radius[windows], np.nan)[:, None] * smoother.scale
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
