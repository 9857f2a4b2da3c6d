"""Whether predicted risks are the risks observed: intervals for observed shares, and a smooth curve."""

from math import sqrt

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.local.points import Points, merged, quantiles
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit, mean_score
from locallogit.engine.scoring.recalibration import LEAST_SPREAD

CURVE_POINTS = 60
CURVE_BINS = 300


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


def calibration_curve(sample: Observations, log_odds: Floats, order: Integers) -> tuple[Floats, Floats]:
    """Log-odds across the range of those predicted, and the observed risk at each, by a local fit."""
    nothing = np.empty(0), np.empty(0)
    if not sample.has_both_outcomes:
        return nothing
    x, outcome, weights = log_odds[order], sample.outcome[order], sample.weights[order]
    if x[-1] - x[0] < LEAST_SPREAD:
        return x[:1], np.array([sample.mean(sample.outcome)])

    # Half the points follow the rows, for the ICI, and half are evenly spaced, for the eye.
    by_rank = quantiles(x, sample.repeats[order], np.linspace(0, 1 - 1e-12, CURVE_POINTS // 2))
    risks = expit(by_rank)
    at = np.union1d(by_rank, np.interp(np.linspace(risks[0], risks[-1], CURVE_POINTS // 2)[1:-1], risks, by_rank))

    if len(x) > 2 * CURVE_BINS:
        # Bins of equal weight are cut again at equal steps, so that one in a sparse tail is not wide.
        by_weight = quantiles(x, weights, np.arange(1, CURVE_BINS) / CURVE_BINS)
        bins = np.union1d(by_weight, np.linspace(x[0], x[-1], CURVE_BINS)).searchsorted(x)
        fewer = merged(Observations(outcome=outcome, matrix=x[:, None], source_rows=order, counts=weights), [bins])
        x, outcome, weights = fewer.matrix[:, 0], fewer.outcome, fewer.weights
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
