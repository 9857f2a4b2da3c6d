"""A sample with its window: everything needed to answer a query."""

from dataclasses import dataclass, field, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.estimates import Estimates
from locallogit.engine.local import intervals
from locallogit.engine.local.bands import band_critical_value
from locallogit.engine.local.fitting import basis_for
from locallogit.engine.local.intervals import Effect, Margins
from locallogit.engine.local.refinement import Verdict, build_surface
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import WIDEST_CRITICAL_VALUE, Surface
from locallogit.engine.survey import SurveyDesign

# With a rival to guard against bias in general, the check need only catch it where it is plain, at a peak or a bend.
CHECK_BESIDE_RIVAL = 0.75


@dataclass(frozen=True)
class Predictor:
    """Choosing a window hides every wiggle too weak to prove itself, and a check on that same window cannot see
    them either. So where the window was chosen, a bias-corrected interval also holds that of `rival`, a rougher fit
    that the data do not rule out.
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
        return self._from(self.smoother, queries, Margins("sandwich" if self.surfaces else "information", 0.0)).log_odds

    def estimate(
        self,
        queries: Points,
        interval: str,
        level: float,
        *,
        effects: list[Effect] | None = None,
        simultaneous: bool = False,
    ) -> Estimates:
        def by(smoother: Smoother, variance: str, check_share: float | None = None) -> Estimates:
            critical_value = pointwise_critical_value(level)
            if simultaneous:
                critical_value = band_critical_value(self.sample, smoother, queries, level, check=bool(check_share))
            margins = Margins(variance, critical_value, check_share and check_share * critical_value)
            if effects is None:
                return self._from(smoother, queries, margins)
            critical_value = self._effect_critical_value(level) if variance == "sandwich" else critical_value
            effect_margins = Margins(variance, critical_value, check_share and check_share * critical_value)
            return intervals.estimate(self.sample, smoother, queries, margins, (effects, effect_margins))

        if interval != "bias_corrected":
            return by(self.smoother, interval)
        if self.rival is None:
            return by(self.smoother, "sandwich", 1.0)
        estimates = by(self.smoother, "sandwich", CHECK_BESIDE_RIVAL if self.smoother.degree == 1 else 1.0)
        intervals.widen(estimates, by(self.rival, "sandwich"))
        return estimates

    def _effect_critical_value(self, level: float) -> float:
        """Student's for a survey design, on the degrees of freedom that svyglm gives a coefficient."""
        clusters, strata = self.sample.clusters, self.sample.cluster_strata
        if clusters is None or strata is None:
            return pointwise_critical_value(level)
        from scipy.special import stdtrit

        columns = basis_for(self.sample, self.smoother).is_fitted.sum()
        freedom = max(SurveyDesign(clusters, strata).degrees_of_freedom() + 1 - columns, 1)
        return -float(stdtrit(freedom, (1 - level) / 2))

    def _from(self, smoother: Smoother, queries: Points, margins: Margins) -> Estimates:
        surface = self.surfaces.get(smoother) if self.surfaces else None
        if not surface or margins.variance != "sandwich" or margins.critical_value > WIDEST_CRITICAL_VALUE:
            return intervals.estimate(self.sample, smoother, queries, margins)
        estimates, covered = surface.answer(queries, margins)
        if np.count_nonzero(covered) < len(covered):
            rest = np.flatnonzero(~covered)
            estimates.put(rest, intervals.estimate(self.sample, smoother, queries.take(rest), margins))
        return estimates
