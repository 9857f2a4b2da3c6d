"""What defines a local fit: the kernel, the window and the polynomial."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from locallogit.arrays import Floats, Integers

GAUSSIAN_REACH = 12.0  # bandwidths; a row further off would weigh under 1e-31


def _distance(slack: Floats) -> Floats:
    return np.sqrt(1 - slack)


# Each kernel as a function of slack = max(1 − r², 0), which one matrix product gives for a whole group of windows.
KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "epanechnikov": lambda slack: slack,
    "biweight": lambda slack: slack * slack,
    "triangular": lambda slack: 1 - _distance(slack),
    "tricube": lambda slack: (inner := 1 - (1 - slack) * _distance(slack)) * inner * inner,
    "uniform": np.sign,
    "gaussian": lambda slack: np.exp((slack - 1) * (GAUSSIAN_REACH**2 / 2)) * (slack > 0),
}


@dataclass(frozen=True)
class Smoother:
    """Distance is Euclidean in `terms` (columns of the sample), each divided by its `scale`.

    With a `span`, each window's radius holds that share of the rows; without, it is 1 and `scale` is the bandwidth.
    With no terms there is one window, in which every row has weight 1: the global model.
    """

    terms: tuple[int, ...]
    scale: tuple[float, ...]
    span: float | None = None
    degree: int = 1
    kernel: str = "epanechnikov"
    penalty: Literal["auto", "none", "firth"] = "auto"
    ridge: float = 0.0
    is_rival: bool = False  # serves only to widen intervals, so its windows need not be the span's exactly
    widest: float = 1e300  # a rival's radius grows past this only to hold a quarter of its span

    @property
    def reach(self) -> float:
        """How many radii away a row can still have weight."""
        return GAUSSIAN_REACH if self.kernel == "gaussian" else 1.0

    def as_rival(self) -> "Smoother":
        return replace(self, degree=2, ridge=0.0, is_rival=True)

    def positions(self, columns: Floats) -> Floats:
        terms, scale = self._as_arrays
        positions = columns[terms]
        positions /= scale
        return positions

    @cached_property
    def _as_arrays(self) -> tuple[Integers, Floats]:
        return np.array(self.terms, dtype=np.intp), np.array(self.scale)[:, None]
