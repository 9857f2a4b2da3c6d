"""Observed outcomes with the way they were sampled, which decides how uncertain any score of them is."""

from dataclasses import dataclass
from functools import cached_property
from math import erfc, nan, sqrt

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.survey import SurveyDesign


@dataclass(frozen=True)
class OutcomeSample:
    """A count stands for that many independent rows. A sampling weight stands for one row that matters more."""

    outcome: Booleans
    counts: Floats
    sampling: Floats | None = None
    clusters: Integers | None = None
    cluster_strata: Integers | None = None  # of every cluster in the design, with rows here or not

    @cached_property
    def weights(self) -> Floats:
        return self.counts if self.sampling is None else self.counts * self.sampling

    @cached_property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    @property
    def is_simple(self) -> bool:
        return self.sampling is None and self.clusters is None

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.outcome.any() and not self.outcome.all())

    @property
    def effective_size(self) -> float:
        """Kish's: the size of an unweighted sample that is as precise."""
        if self.sampling is None:
            return self.total_weight
        return self.total_weight**2 / float(self.weights @ self.sampling)

    def take(self, rows: Integers | Booleans) -> "OutcomeSample":
        return OutcomeSample(
            self.outcome[rows],
            self.counts[rows],
            None if self.sampling is None else self.sampling[rows],
            None if self.clusters is None else self.clusters[rows],
            self.cluster_strata,
        )

    def stacked(self, repeats: int) -> "OutcomeSample":
        """The rows `repeats` times over, sharing their counts, so that a total is a mean over the repeats."""
        if repeats == 1:
            return self
        tiled = self.take(np.tile(np.arange(len(self.outcome)), repeats))
        return OutcomeSample(tiled.outcome, tiled.counts / repeats, tiled.sampling, tiled.clusters, self.cluster_strata)

    def mean(self, values: Floats | Booleans) -> float:
        return float(self.weights @ values) / self.total_weight if self.total_weight else nan

    def standard_error(self, influence: Floats, *, within_outcomes: bool = False) -> float:
        """Of a statistic whose error is Σ weight·influence.

        Clusters are totalled and compared within their strata, as in R's survey package. `within_outcomes` takes
        the numbers of events and non-events as given, which is DeLong's variance when the statistic is an AUC.
        """
        if self._design:
            if self.degrees_of_freedom < 1:
                return nan
            return sqrt(max(self._design.meat(influence[None], self.weights[None]).item(), 0))
        values = influence if self.sampling is None else influence * self.sampling
        return _spread_of_total(values, self.counts, (self.outcome & within_outcomes).astype(np.intp))

    @cached_property
    def _design(self) -> SurveyDesign | None:
        if self.clusters is None or self.cluster_strata is None:
            return None
        return SurveyDesign(self.clusters, self.cluster_strata)

    @cached_property
    def degrees_of_freedom(self) -> float:
        return self._design.degrees_of_freedom() if self._design else np.inf

    def critical_value(self, level: float) -> float:
        if self.clusters is None:
            return pointwise_critical_value(level)
        from scipy.special import stdtrit

        return -float(stdtrit(self.degrees_of_freedom, (1 - level) / 2))

    def p_value(self, statistic: float) -> float:
        if self.clusters is None:
            return erfc(abs(statistic) / sqrt(2))
        from scipy.special import stdtr

        return 2 * float(stdtr(self.degrees_of_freedom, -abs(statistic)))


def _spread_of_total(values: Floats, counts: Floats, strata: Integers) -> float:
    sizes = np.bincount(strata, counts)
    if not len(values) or ((sizes > 0) & (sizes <= 1)).any():
        return nan
    means = np.bincount(strata, counts * values) / np.maximum(sizes, 1)
    squares = np.bincount(strata, counts * (values - means[strata]) ** 2)
    return sqrt(squares @ (sizes / (sizes - 1)))
