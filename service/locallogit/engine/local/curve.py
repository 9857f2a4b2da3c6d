"""A quick smooth of an outcome on one variable."""

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.intervals import Margins, estimate
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.scoring.metrics import expit


def smooth_curve(x: Floats, outcome: Booleans, weights: Floats | None, at: Floats) -> Floats:
    """The local linear fit's probabilities at `at`; NaN where there is too little data.

    The span follows from the number of events by the usual n^(−1/5) rate, from lowess's 0.75 at 100 events. It is
    not chosen from the fit, because a calibration curve that falls back to a straight line would hide what it is for.
    """
    sample = Sample(Points(x[None]), outcome, weights)
    events = float(sample.weights @ outcome)
    span = min(0.75 * (max(min(events, sample.size - events), 1) / 100) ** -0.2, 1.0)
    smoother = Smoother(terms=(0,), scale=(1.0,), span=span)
    return expit(estimate(sample, smoother, Points(np.asarray(at)[None]), Margins("information", 0.0)).log_odds)
