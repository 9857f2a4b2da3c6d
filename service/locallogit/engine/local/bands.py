"""The critical value that makes a local model's intervals hold along a whole curve."""

import numpy as np

from locallogit.engine.bands import simultaneous_critical_value
from locallogit.engine.local.fitting import basis_for, exact_readings
from locallogit.engine.local.neighbours import Kernel
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother

BAND_ROWS = 5_000
BAND_POINTS = 600


@np.errstate(over="ignore", invalid="ignore")
def band_critical_value(sample: Sample, smoother: Smoother, queries: Points, level: float, *, check: bool) -> float:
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
    stacked = np.nan_to_num(np.array(influences), posinf=0, neginf=0)
    variances, directions = np.linalg.eigh(stacked @ stacked.T)
    return simultaneous_critical_value(directions * np.sqrt(np.maximum(variances, 0)), level)
