"""The critical value that makes a local model's intervals hold along a whole curve."""

import numpy as np

from locallogit.engine.bands import simultaneous_critical_value
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.neighbours import INSIDE, squared_distances_from
from locallogit.engine.local.points import Points, thinned
from locallogit.engine.local.queries import fit_queries
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.observations import Observations

BAND_ROWS = 5_000
BAND_POINTS = 600


@np.errstate(over="ignore", invalid="ignore")
def band_critical_value(rows: Observations, smoother: Smoother, queries: Points, level: float, *, check: bool) -> float:
    """The multiple of the standard error that holds at all the queries at once.

    Each estimate is, to first order, a weighted sum of the rows' residuals, and those weights give the correlations
    between estimates. A few thousand rows are enough to find them.
    """
    if (surplus := len(queries) / BAND_POINTS) > 1:
        queries = queries.take(np.random.default_rng(0).choice(len(queries), BAND_POINTS, replace=False))
        level = 1 - (1 - level) / min(surplus, 2)  # the peak may fall between the points that were kept
    rows = thinned(rows, BAND_ROWS if smoother.span else 10 * BAND_ROWS)
    basis, positions = basis_for(rows, smoother, check=check), smoother.positions(rows.matrix.T)
    influences = [np.zeros(len(rows))]
    for fitted in fit_queries(rows, smoother, basis, queries, "information"):
        fits, centres = fitted.fits, smoother.positions(fitted.points.columns)
        _, breads, _ = fitted.factors(check=check)
        for query in np.flatnonzero(fitted.answerable(fitted.design)):
            window = fitted.windows[query]
            r2 = squared_distances_from(centres[:, [query]], positions) / (fits.radius[window] * smoother.reach) ** 2
            kernel = KERNELS[smoother.kernel](np.maximum(1 - r2 / INSIDE, 0))
            if fitted.points.groups is not None:
                kernel *= rows.groups == fitted.points.groups[query]
            design = basis.design(Points.of(rows), fits.origin[window])
            log_odds = fits.coefficients[window] @ design[: basis.model_size]
            deviation = np.sqrt(rows.weights) / (2 * np.cosh(np.clip(log_odds / 2, -300, 300)))  # √(f·p(1 − p))
            influences.append(fitted.design[:, query] @ breads[query] @ design * kernel * deviation)
    stacked = np.nan_to_num(np.array(influences), posinf=0, neginf=0)
    variances, directions = np.linalg.eigh(stacked @ stacked.T)
    return simultaneous_critical_value(directions * np.sqrt(np.maximum(variances, 0)), level)
