"""Critical values for intervals, one at a time or over a whole curve."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from locallogit.arrays import Floats

DRAWS = 20_000


@lru_cache(maxsize=16)
def pointwise_critical_value(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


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
