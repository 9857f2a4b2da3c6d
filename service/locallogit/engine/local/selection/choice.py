"""What a choice of window found."""

from dataclasses import dataclass

from locallogit.engine.local.smoother import Smoother


@dataclass(frozen=True)
class Scored:
    smoother: Smoother
    score: float
    std_error: float | None = None  # of the paired difference from the best
    effective_df: float | None = None


@dataclass(frozen=True)
class Choice:
    candidates: list[Scored]
    global_score: float
    best_local: Smoother
    global_wins: bool
    rival: Smoother | None  # see Predictor
