"""A sample with its window: everything needed to answer a query."""

from dataclasses import dataclass, field, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.estimates import Estimates
from locallogit.engine.local import intervals
from locallogit.engine.local.refinement import Verdict, build_surface
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import WIDEST_CRITICAL_VALUE, Surface


@dataclass(frozen=True)
class Predictor:
    """`rival` is the roughest window that scored about as well as the chosen one.

    Choosing a window hides every wiggle too weak to prove itself, and the bias check on that same window cannot see
    them either. So a bias-corrected interval also holds the rival's interval.
    """

    sample: Sample
    smoother: Smoother
    rival: Smoother | None = None
    surfaces: dict[Smoother, Surface] = field(default_factory=dict)

    @property
    def smoothers(self) -> list[Smoother]:
        return [self.smoother] if self.rival is None else [self.smoother, self.rival]

    def with_surfaces(self, tolerance: float) -> tuple["Predictor", list[Verdict]]:
        surfaces, verdicts = {}, []
        for index, smoother in enumerate(self.smoothers):
            with progress.part(index, len(self.smoothers)):
                surfaces[smoother], verdict = build_surface(self.sample, smoother, tolerance, check=index == 0)
            verdicts.append(verdict)
        return replace(self, surfaces=surfaces), verdicts

    def log_odds(self, queries: Points) -> Floats:
        return self._from(self.smoother, queries, "sandwich" if self.surfaces else "information", 0.0, False).log_odds

    def estimate(
        self, queries: Points, interval: str, level: float, *, explain: bool = False, simultaneous: bool = False
    ) -> Estimates:
        def limits_from(smoother: Smoother, kind: str) -> Estimates:
            critical_value = pointwise_critical_value(level)
            if simultaneous:
                critical_value = intervals.band_critical_value(self.sample, smoother, queries, kind, level)
            return self._from(smoother, queries, kind, critical_value, explain)

        estimates = limits_from(self.smoother, interval)
        if self.rival and interval == "bias_corrected":
            intervals.widen(estimates, limits_from(self.rival, "sandwich"))
        return estimates

    def _from(
        self, smoother: Smoother, queries: Points, interval: str, critical_value: float, explain: bool
    ) -> Estimates:
        surface = self.surfaces.get(smoother) if self.surfaces else None
        if (
            not surface
            or explain
            or critical_value > WIDEST_CRITICAL_VALUE
            or intervals.variance_of(interval) != "sandwich"
        ):
            return intervals.estimate(self.sample, smoother, queries, interval, critical_value, explain=explain)
        estimates, covered = surface.answer(queries, critical_value, check=interval == "bias_corrected")
        if np.count_nonzero(covered) < len(covered):
            rest = np.flatnonzero(~covered)
            estimates.put(rest, intervals.estimate(self.sample, smoother, queries.take(rest), interval, critical_value))
        return estimates
