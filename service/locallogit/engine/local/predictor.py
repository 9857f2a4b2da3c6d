"""Training rows with their window: all that is needed to answer a query exactly."""

from dataclasses import dataclass

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.estimates import Estimates
from locallogit.engine.local import intervals
from locallogit.engine.local.bands import band_critical_value
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.intervals import Effect, IntervalRule
from locallogit.engine.local.points import Points
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations

# With a rival to guard against bias in general, the check need only catch it where it is plain, at a peak or a bend.
CHECK_BESIDE_RIVAL = 0.75


@dataclass(frozen=True)
class Predictor:
    """Choosing a window hides every wiggle too weak to prove itself, and a check on that same window cannot see
    them either. So where the window was chosen, a bias-corrected interval also holds that of `rival`, a rougher fit
    that the data do not rule out.
    """

    rows: Observations  # with standardised columns, and no intercept
    smoother: Smoother
    rival: Smoother | None = None

    @property
    def smoothers(self) -> list[Smoother]:
        return [self.smoother] if self.rival is None else [self.smoother, self.rival]

    @property
    def check_share(self) -> float:
        """Of its usual margin, that the bias check takes."""
        return CHECK_BESIDE_RIVAL if self.rival and self.smoother.degree == 1 else 1.0

    def log_odds(self, queries: Points) -> Floats:
        return intervals.estimate(self.rows, self.smoother, queries, IntervalRule("information", 0.0)).log_odds

    def estimate(
        self,
        queries: Points,
        interval: str,
        level: float,
        *,
        effects: list[Effect] | None = None,
        simultaneous: bool = False,
    ) -> Estimates:
        def by(smoother: Smoother, variance: str, check_share: float = 0.0) -> Estimates:
            critical_value = pointwise_critical_value(level)
            if simultaneous:
                critical_value = band_critical_value(self.rows, smoother, queries, level, check=check_share > 0)
            for_effects = pointwise_critical_value(level, self._effect_df(variance)) if effects else 0.0
            rule = IntervalRule(variance, critical_value, check_share, for_effects)
            return intervals.estimate(self.rows, smoother, queries, rule, effects)

        if interval != "bias_corrected":
            return by(self.smoother, interval)
        with progress.part(0, len(self.smoothers)):
            estimates = by(self.smoother, "sandwich", self.check_share)
        if self.rival:
            with progress.part(1, 2):
                intervals.widen(estimates, by(self.rival, "sandwich"))
        return estimates

    def _effect_df(self, variance: str) -> int | None:
        """Under a survey design, the degrees of freedom that svyglm gives a coefficient."""
        if variance != "sandwich" or self.rows.degrees_of_freedom is None:
            return None
        return max(self.rows.degrees_of_freedom + 1 - int(basis_for(self.rows, self.smoother).is_fitted.sum()), 1)
