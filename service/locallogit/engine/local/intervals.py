"""From window fits to estimates with their limits."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.bands import simultaneous_critical_value
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, Estimates
from locallogit.engine.local.fitting import Reading, basis_for, exact_readings
from locallogit.engine.local.neighbours import Kernel
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother

BAND_ROWS = 5_000
BAND_POINTS = 600


def _limits(reading: Reading, design: Floats, critical_value: float) -> tuple[Floats, Floats, Floats, Floats]:
    """The estimate, its error, and the least interval that holds its own and that of the bias check, if there is one."""
    value, error = reading.value_and_error(design)
    low, high = value - critical_value * error, value + critical_value * error
    if reading.basis.size > reading.basis.model_size:
        check, check_error = reading.value_and_error(design, check=True)
        low, high = (
            np.fmin(low, check - critical_value * check_error),
            np.fmax(high, check + critical_value * check_error),
        )
    return value, error, low, high


def _slopes(reading: Reading, critical_value: float) -> Floats:
    """The derivative of the log-odds along each column, with its limits; NaN where the window cannot tell."""
    points, basis, origin = reading.points, reading.basis, reading.fits.origin[reading.windows].T
    slopes = np.empty((len(points), len(points.columns), 3))
    for column, unit in enumerate(np.eye(len(points.columns))):
        # A complex step gives a polynomial's derivative exactly.
        derivative = basis.design(replace(points, columns=points.columns + 1e-20j * unit[:, None]), origin).imag * 1e20
        value, error, low, high = _limits(reading, derivative, critical_value)
        known = reading.answerable() & reading.answerable(derivative) & (error > 0)
        slopes[:, column] = np.where(known, [value, low, high], np.nan).T
    return slopes


def empty_estimates(queries: Points, smoother: Smoother, *, explain: bool) -> Estimates:
    count = len(queries)
    log_odds, std_error, low, high, neighbors, effective_n = np.full((6, count), np.nan)
    status, flags = np.full(count, INSUFFICIENT_DATA, dtype=np.uint8), np.zeros(count, dtype=np.uint8)
    estimates = Estimates(log_odds, std_error, low, high, status, flags, neighbors, effective_n)
    if explain:
        estimates.slopes = np.full((count, len(queries.columns), 3), np.nan)
        estimates.half_widths = np.full((count, len(smoother.terms)), np.nan)
    return estimates


def record(estimates: Estimates, readings: Iterable[Reading], smoother: Smoother, critical_value: float) -> None:
    assert estimates.neighbors is not None and estimates.effective_n is not None
    for reading in readings:
        fits, windows, queries = reading.fits, reading.windows, reading.queries
        numbers = np.array(
            [*_limits(reading, reading.design, critical_value), fits.neighbors[windows], fits.effective_n[windows]]
        )
        answered = reading.answerable() & np.isfinite(numbers).all(axis=0)
        numbers[:, ~answered] = np.nan
        estimates.log_odds[queries], estimates.std_error[queries] = numbers[:2]
        estimates.low[queries], estimates.high[queries] = numbers[2:4]
        estimates.neighbors[queries], estimates.effective_n[queries] = numbers[4:]
        estimates.status[queries] = np.where(answered, OK, INSUFFICIENT_DATA)
        estimates.flags[queries] = fits.flags[windows] * answered
        if estimates.slopes is not None and estimates.half_widths is not None:
            estimates.slopes[queries] = _slopes(reading, critical_value)
            estimates.half_widths[queries] = np.where(answered, fits.radius[windows], np.nan)[:, None] * smoother.scale


def variance_of(interval: str) -> str:
    return "sandwich" if interval == "bias_corrected" else interval


def estimate(
    sample: Sample, smoother: Smoother, queries: Points, interval: str, critical_value: float, *, explain: bool = False
) -> Estimates:
    estimates = empty_estimates(queries, smoother, explain=explain)
    basis = basis_for(sample, smoother, check=interval == "bias_corrected")
    with np.errstate(over="ignore", invalid="ignore"):  # an absurdly far query overflows, and is answered as too far
        found = exact_readings(sample, smoother, basis, queries, variance_of(interval))
        record(estimates, found, smoother, critical_value)
    return estimates


def band_critical_value(sample: Sample, smoother: Smoother, queries: Points, interval: str, level: float) -> float:
    """The multiple of the standard error that holds at all the queries at once.

    Each estimate is, to first order, a weighted sum of the rows' residuals, and those weights give the correlations
    between estimates. A few thousand rows are enough to find them.
    """
    random = np.random.default_rng(0)
    thinned = len(queries) / BAND_POINTS
    if thinned > 1:
        queries = queries.take(random.choice(len(queries), BAND_POINTS, replace=False))
        level = 1 - (1 - level) / min(thinned, 2)  # the peak may fall between the points that were kept
    sample = sample.thinned(BAND_ROWS if smoother.span else 10 * BAND_ROWS)
    check = interval == "bias_corrected"
    basis, positions = basis_for(sample, smoother, check=check), smoother.positions(sample.points.columns)
    check = basis.size > basis.model_size
    influences = [np.zeros(len(sample))]
    for reading in exact_readings(sample, smoother, basis, queries, "information"):
        fits, centres = reading.fits, smoother.positions(reading.points.columns)
        for query in np.flatnonzero(reading.answerable()):
            window = reading.windows[query]
            reach = fits.radius[[window]] * smoother.reach
            kernel = Kernel(smoother.kernel, positions, centres[:, [query]], reach).weights()
            if reading.points.groups is not None:
                kernel *= sample.points.groups == reading.points.groups[query]
            design = basis.design(sample.points, fits.origin[window])
            log_odds = fits.coefficients[window] @ design[: basis.model_size]
            deviation = np.sqrt(sample.weights) / (2 * np.cosh(np.clip(log_odds / 2, -300, 300)))  # √(f·p(1 − p))
            bread = (fits.check_covariance if check else fits.covariance)[window]
            influences.append(reading.design[:, query] @ bread @ design * kernel[0] * deviation)
    stacked = np.array(influences)
    variances, directions = np.linalg.eigh(stacked @ stacked.T)
    return simultaneous_critical_value(directions * np.sqrt(np.maximum(variances, 0)), level)


def widen(estimates: Estimates, other: Estimates) -> None:
    """Stretch each interval to hold the other one, where there is one."""
    pairs = [(estimates.low, estimates.high, other.low, other.high)]
    if estimates.slopes is not None and other.slopes is not None:
        pairs.append((estimates.slopes[..., 1], estimates.slopes[..., 2], other.slopes[..., 1], other.slopes[..., 2]))
    for low, high, other_low, other_high in pairs:
        np.copyto(low, other_low, where=other_low < low)
        np.copyto(high, other_high, where=other_high > high)
