"""Critical values and p-values. Both come from Student's t, given a survey design's degrees of freedom."""

from functools import lru_cache
from math import erfc, sqrt
from statistics import NormalDist

import numpy as np

from locallogit.arrays import Floats

DRAWS = 20_000


@lru_cache(maxsize=16)
def pointwise_critical_value(level: float, degrees_of_freedom: float | None = None) -> float:
    if degrees_of_freedom is None:
        return -NormalDist().inv_cdf((1 - level) / 2)
    from scipy.special import stdtrit

    return -float(stdtrit(degrees_of_freedom, (1 - level) / 2))


def p_value(statistic: float, degrees_of_freedom: float | None = None) -> float:
    if degrees_of_freedom is None:
        return erfc(abs(statistic) / sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(degrees_of_freedom, -abs(statistic)))


def simultaneous_critical_value(loadings: Floats, level: float) -> float:
    """The `level` quantile of the largest |z| over estimates whose errors are `loadings` @ independent normals."""
    lengths = np.linalg.norm(loadings, axis=1)
    directions = loadings[lengths > 0] / lengths[lengths > 0, None]
    random = np.random.default_rng(0)  # the same request gets the same band
    largest = [
        np.abs(directions @ random.standard_normal((loadings.shape[1], 500))).max(axis=0, initial=0)
        for _ in range(DRAWS // 500)
    ]
    return max(float(np.quantile(largest, level)), pointwise_critical_value(level))
