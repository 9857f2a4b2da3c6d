"""Whether predicted risks are the risks observed: by bins, by a line in the log-odds, and by a smooth curve."""

from dataclasses import dataclass
from math import nan, sqrt

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit, mean_score, totals_by
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.solver.newton import maximise

CURVE_POINTS = 60
CURVE_BINS = 300
LEAST_SPREAD = 1e-8  # log-odds closer together than this differ only by rounding


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    n: float
    predicted: float
    observed: float
    conf_low: float
    conf_high: float


def calibration_bins(
    sample: Observations, probability: Floats, order: Integers, edges: Floats, level: float
) -> list[Bin]:
    """The bins that hold rows. They are closed on the right, and the first holds 0 too. `order` sorts the rows."""
    ends = np.searchsorted(probability[order], edges[1:-1], side="right")
    bins = []
    for low, high, rows in zip(edges[:-1], edges[1:], np.split(order, ends), strict=True):
        if len(rows):
            part = sample.take(rows)
            observed = min(part.mean(part.outcome), 1.0)
            limits = wilson_interval(observed, information_size(part, part.outcome), level)
            bins.append(Bin(low, high, part.size, part.mean(probability[rows]), observed, *limits))
    return bins


def wilson_interval(share: float, size: float, level: float) -> tuple[float, float]:
    pull = pointwise_critical_value(level) ** 2 / size
    centre, reach = share + pull / 2, sqrt(pull * (share * (1 - share) + pull / 4))
    return min(max((centre - reach) / (1 + pull), 0), share), max(min((centre + reach) / (1 + pull), 1), share)


def information_size(sample: Observations, holds: Booleans) -> float:
    """How many independent, unweighted rows would give as precisely the share of rows for which something holds."""
    if sample.clusters is not None and holds.any() and not holds.all():
        share = mean_score(holds * 1.0, sample.weights)
        if (error := sample.standard_error(share.influence)) > 0:
            return min(share.value * (1 - share.value) / error**2, sample.effective_size)
    return sample.effective_size


def calibration_intercept(sample: Observations, log_odds: Floats) -> tuple[float, float]:
    """The intercept of y ~ offset(log_odds), and its standard error."""
    if not sample.has_both_outcomes:
        return nan, nan
    return _first_coefficient(sample, np.ones(len(log_odds)), log_odds, second_is_offset=True)


def calibration_slope(sample: Observations, log_odds: Floats) -> tuple[float, float]:
    """The slope of y ~ log_odds, and its standard error. There is none if the log-odds separate the outcomes."""
    if not sample.has_both_outcomes or np.ptp(log_odds) < LEAST_SPREAD:
        return nan, nan
    return _first_coefficient(sample, log_odds - sample.mean(log_odds), np.ones(len(log_odds)), second_is_offset=False)


def _first_coefficient(
    sample: Observations, first: Floats, second: Floats, *, second_is_offset: bool
) -> tuple[float, float]:
    design = np.array([first, second]) * signs(sample.outcome)
    start, free = np.array([[0.0, second_is_offset]]), np.array([[True, not second_is_offset]])
    solution = maximise(Likelihoods(design, sample.weights[None]), start, free=free)
    if not solution.converged[0]:
        return nan, nan
    coefficients, covariance = solution.coefficients[0], solution.covariance[0]
    if sample.sampling is None and sample.clusters is None:
        return coefficients[0], sqrt(covariance[0, 0])
    return coefficients[0], sample.standard_error((covariance[0] @ design) * expit(-coefficients @ design))


def calibration_curve(sample: Observations, log_odds: Floats, order: Integers) -> tuple[Floats, Floats]:
    """Log-odds across the range of those predicted, and the observed risk at each, by a local fit."""
    nothing = np.empty(0), np.empty(0)
    if not sample.has_both_outcomes:
        return nothing
    x, outcome, weights = log_odds[order], sample.outcome[order], sample.weights[order]
    if x[-1] - x[0] < LEAST_SPREAD:
        return x[:1], np.array([sample.mean(sample.outcome)])

    # Half the points follow the rows, for the ICI, and half are evenly spaced, for the eye.
    cases_upto = np.cumsum(sample.repeats[order])
    quantiles = x[np.searchsorted(cases_upto, np.linspace(0, cases_upto[-1] * (1 - 1e-12), CURVE_POINTS // 2))]
    risks = expit(quantiles)
    even = np.interp(np.linspace(risks[0], risks[-1], CURVE_POINTS // 2)[1:-1], risks, quantiles)
    at = np.union1d(quantiles, even)

    if len(x) > 2 * CURVE_BINS:
        x, outcome, weights = _binned(x, outcome, weights)
    observed = smooth_curve(x, outcome, weights * (sample.effective_size / sample.total_weight), at)
    return at[np.isfinite(observed)], observed[np.isfinite(observed)]


def smooth_curve(x: Floats, outcome: Booleans, counts: Floats | None, at: Floats) -> Floats:
    """The local linear fit's probabilities at `at`; NaN where there is too little data.

    The span follows from the number of events by the usual n^(−1/5) rate, from lowess's 0.75 at 100 events. It is
    not chosen from the fit, because a calibration curve that falls back to a straight line would hide what it is for.
    """
    rows = Observations(outcome=outcome, matrix=x[:, None], source_rows=np.arange(len(x)), counts=counts)
    events = float(rows.weights @ outcome)
    span = min(0.75 * (max(min(events, rows.size - events), 1) / 100) ** -0.2, 1.0)
    return expit(Predictor(rows, Smoother(terms=(0,), scale=(1.0,), span=span)).log_odds(Points(at[None])))


def _binned(x: Floats, outcome: Booleans, weights: Floats) -> tuple[Floats, Booleans, Floats]:
    """Sorted rows, as the events and the non-events of narrow bins. Tied rows share a bin.

    Both outcomes stand at their bin's mean: with a mean each, the gap between the two would be fitted as a slope.
    Bins of equal weight are cut again at equal steps, so that one in a sparse tail is not wide.
    """
    cumulative = np.cumsum(weights)
    by_weight = x[np.searchsorted(cumulative, cumulative[-1] * np.arange(1, CURVE_BINS) / CURVE_BINS)]
    edges = np.union1d(by_weight, np.linspace(x[0], x[-1], CURVE_BINS))
    ends = np.searchsorted(x, edges, side="right")
    bins = np.repeat(np.arange(len(edges)), np.diff(ends, prepend=0))
    totals = totals_by(2 * bins + outcome, weights)
    filled = np.flatnonzero(totals)
    means = totals_by(bins, weights * x)[filled // 2] / totals_by(bins, weights)[filled // 2]
    return means, filled % 2 == 1, totals[filled]
