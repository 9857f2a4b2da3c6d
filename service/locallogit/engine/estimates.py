"""What either kind of model says about a batch of queries, on the log-odds scale."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from locallogit.arrays import ArrayRecord, Booleans, Floats

# Positions in the wire's list of statuses, and bits in the order of its list of flags.
OK, MISSING_INPUT, INSUFFICIENT_DATA, INVALID_VALUE, UNKNOWN_LEVEL = range(5)
EXTRAPOLATED, PENALIZED, REDUCED, FEW_EVENTS, UNUSUAL, MISSING_VALUE, UNSEEN_LEVEL = 1, 2, 4, 8, 16, 32, 64
FEW = 5  # with fewer effective events, or non-events, an answer has the flag FEW_EVENTS


@dataclass(slots=True)
class Estimates(ArrayRecord):
    """The first axis of every array runs over the queries. Numbers are NaN unless the status is OK."""

    log_odds: Floats
    std_error: Floats
    low: Floats
    high: Floats
    status: NDArray[Any]  # uint8
    flags: NDArray[Any]  # uint8
    neighbors: Floats | None = None
    effective_n: Floats | None = None
    slopes: Floats | None = None  # when explaining: (queries, effects, [estimate, low, high])
    half_widths: Floats | None = None  # when explaining: (queries, smoothed terms)
    causes: Booleans | None = None  # (queries, design columns): those behind the model's own status and flags
