"""Predict rows without their own outcomes. Log-odds are NaN for the rows that a window cannot score.

`cells` numbers the rows that share a window; see `SharedWindows`.
"""

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.estimates import REDUCED
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.points import Points, centroids, ranks
from locallogit.engine.local.queries import distinct_windows, fit_queries
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit

MAX_LEVERAGE = 0.9  # nearer 1, the one-step formula overshoots without bound


def leave_one_out(rows: Observations, smoother: Smoother, cells: Integers) -> tuple[Floats, float, float]:
    """Each row's log-odds had it been left out, by one Newton step; the effective degrees of freedom; and the share
    of windows that had to lower their degree."""
    points, basis = Points.of(rows), basis_for(rows, smoother)
    centres = centroids(points, cells, rows.counts)
    log_odds, leverage, reduced = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(centres), dtype=bool)
    for fitted in fit_queries(rows, smoother, basis, points, "information", (centres, cells), is_trial=True):
        places, fits, windows = fitted.places, fitted.fits, fitted.windows
        reduced[cells[places]] = fits.usable[windows] & (fits.flags[windows] & REDUCED > 0)
        with_row, error = fitted.value_and_error(fitted.design)
        from_centre = smoother.positions(fitted.points.columns - centres.columns[:, cells[places]])
        r2 = np.square(from_centre).sum(axis=0) / (fits.radius[windows] * smoother.reach) ** 2
        pull = KERNELS[smoother.kernel](np.maximum(1 - r2, 0)) * error**2  # of the row's residual, on its own log-odds
        if rows.sampling is not None:
            pull *= rows.sampling[places]
        without_row, leverage[places] = without_own_outcome(with_row, pull, rows.outcome[places])
        log_odds[places] = np.where(fitted.answerable(fitted.design), without_row, np.nan)
    return log_odds, float(leverage @ rows.repeats), float(reduced.mean())


def without_own_outcome(log_odds: Floats, pull: Floats, outcome: Booleans) -> tuple[Floats, Floats]:
    """Each row's log-odds after a Newton step that leaves it out, and its leverage. `pull` is its residual's."""
    probability = expit(log_odds)
    leverage = np.minimum(pull * probability * (1 - probability), MAX_LEVERAGE)
    residual = outcome - probability
    step = pull * residual / (1 - leverage)
    # The next term of the series matters for one of a window's few events: without it, the risk collapses.
    bend = np.minimum(np.abs(step) * (2 * np.abs(residual) - 1), MAX_LEVERAGE) + 1e-100
    return log_odds - step * -np.log1p(-bend) / bend, leverage


def held_out(training: Observations, smoother: Smoother, test: Observations, cells: Integers) -> Floats:
    """The log-odds of the `test` rows, from a fit to the `training` rows."""
    queries, log_odds = Points.of(test), np.empty(len(test))
    cells = min(distinct_windows(queries, smoother), ranks(cells), key=np.max)  # exact, if that takes no more windows
    shared = centroids(queries, cells, None), cells
    for fitted in fit_queries(training, smoother, basis_for(training, smoother), queries, "information", shared):
        value, _ = fitted.value_and_error(fitted.design)
        log_odds[fitted.places] = np.where(fitted.answerable(fitted.design), value, np.nan)
    return log_odds
