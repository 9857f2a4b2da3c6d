"""Round numbers to stand in for training values, so that a model can travel without any one row's.

Each step is small beside the spread of the values nearby, so nothing depends on a column's units or its outliers.
"""

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

import numpy as np
from numpy.typing import ArrayLike

from locallogit.arrays import Booleans, Floats

COMMON_ROWS, COMMON_SHARE = 5, 0.05
LARGEST = float(np.finfo(float).max)
DIGITS = Context(prec=40)  # whatever precision the caller's own decimals have


def is_common(counts: ArrayLike, rows: int) -> Booleans:
    """A value that many rows share, such as a dose or a limit of detection, is no one's own, and stays exact."""
    return np.asarray(counts) >= max(COMMON_ROWS, COMMON_SHARE * rows)


def rounded(
    value: float, scale: float, direction: str = ROUND_HALF_EVEN, leading: tuple[int, ...] = (5, 2, 1)
) -> float:
    """To a multiple of the largest step, of 1, 2 or 5 times a power of ten, that is at most `scale`."""
    if not (math.isfinite(value) and scale > 0):
        return float(value)
    most = Decimal(f"{min(scale, LARGEST):.12e}")
    step = next(step for digit in leading if (step := Decimal(f"{digit}e{most.adjusted()}")) <= most)
    steps = DIGITS.divide(Decimal(str(value)), step).to_integral_value(direction)
    return min(max(float(DIGITS.multiply(steps, step)), -LARGEST), LARGEST) + 0.0


def rounded_down(value: float, scale: float) -> float:
    return rounded(value, scale, ROUND_FLOOR)


def rounded_up(value: float, scale: float) -> float:
    return rounded(value, scale, ROUND_CEILING)


def rounded_range(
    sample: Floats, least: float, most: float, is_valid: Callable[[float], bool] = math.isfinite
) -> tuple[float, float]:
    """Outwards, by at most a tenth of the way to the median of the sorted `sample`, and never as far as zero.

    An end is rounded more finely until it `is_valid`, as log(1 − x) needs of a greatest value of 0.98.
    """
    median = float(sample[len(sample) // 2])

    def outwards(end: float, move: Callable[[float, float], float]) -> float:
        if is_common(np.count_nonzero(sample == end), len(sample)):
            return end
        scale = abs(end / 10 - median / 10) or most / 10 - least / 10 or abs(end) / 10
        while (moved := move(end, scale)) != end and not (np.sign(moved) == np.sign(end) and is_valid(moved)):
            scale /= 2
        return moved

    return outwards(least, rounded_down), outwards(most, rounded_up)


def rounded_points(points: Floats) -> Floats:
    """Increasing values, each to a power of ten that is small beside the spacing there. Close ones may coincide."""
    reach = max(len(points) // 16, 1)
    padded = np.concatenate([np.full(reach, -np.inf), points / 8, np.full(reach, np.inf)])
    spans = padded[reach:] - padded[:-reach]
    scales = np.minimum(spans[:-reach], spans[reach:]) if len(points) > 1 else np.abs(points) / 8
    pairs = zip(points.tolist(), scales.tolist(), strict=True)
    return np.sort([rounded(point, scale, leading=(1,)) for point, scale in pairs])


def stand_ins(points: Floats, sample: Floats, ends: tuple[float, float]) -> Floats:
    """For increasing `points` that span the sorted `sample`: its rounded `ends`, and round or common values between."""
    counts = sample.searchsorted(points, "right") - sample.searchsorted(points)
    inner = np.where(is_common(counts, len(sample)), points, rounded_points(points))[1:-1]
    return np.union1d(np.clip(inner, *ends), ends if len(points) > 1 else ends[:1])
