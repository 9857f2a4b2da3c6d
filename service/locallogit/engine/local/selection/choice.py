"""What a choice of window found."""

from dataclasses import dataclass
from typing import Literal

from locallogit.engine.local.smoother import Smoother


@dataclass(frozen=True)
class Scored:
    smoother: Smoother
    score: float
    std_error: float | None = None  # of the paired difference from the best
    effective_df: float | None = None
    barred: str | None = None  # why


@dataclass(frozen=True)
class Choice:
    candidates: list[Scored]
    global_score: float | None
    best_local: Smoother
    winner: Literal["window", "global", "additive"]
    rival: Smoother | None  # see Predictor
    additive_score: float | None = None
    not_searched: str | None = None  # why
