"""What defines a local fit: the kernel, the window and the polynomial."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from locallogit.arrays import Floats

GAUSSIAN_REACH = 12.0  # bandwidths; a row further off would weigh under 1e-31
ALL_BUT_SEPARATED = 9.0  # as a `max_variance`: at a standard error of 3, an interval can run from 0.3% to 99.7%

# Each is a function of the slack 1 − r², which falls from 1 at the window's centre to 0 at the kernel's reach.
KERNELS: dict[str, Callable[[Floats], Floats]] = {
    "epanechnikov": lambda slack: slack,
    "biweight": np.square,
    "triangular": lambda slack: 1 - np.sqrt(1 - slack),
    "tricube": lambda slack: np.square(base := 1 - (1 - slack) * np.sqrt(1 - slack)) * base,
    "uniform": np.sign,
    "gaussian": lambda slack: np.exp((slack - 1) * (GAUSSIAN_REACH**2 / 2)) * (slack > 0),
}


@dataclass(frozen=True)
class Smoother:
    """Distance is Euclidean in `terms`, which are columns of the design, each divided by its `scale`.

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
    max_variance: float = 1e300  # a window whose log-odds vary more than this, on average, counts as separated

    @property
    def reach(self) -> float:
        """How many radii away a row can still have weight."""
        return GAUSSIAN_REACH if self.kernel == "gaussian" else 1.0

    def as_rival(self) -> "Smoother":
        return replace(self, degree=2, ridge=0.0, is_rival=True)

    def as_global(self) -> "Smoother":
        return replace(self, terms=(), scale=(), span=None, degree=0)

    def positions(self, columns: Floats) -> Floats:
        """Shape (terms, points): the coordinates in which distance is measured."""
        positions = columns[list(self.terms)]
        positions /= np.array(self.scale)[:, None]
        return positions
