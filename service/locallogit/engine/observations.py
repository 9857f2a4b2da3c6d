"""Rows with outcomes, and the way they were sampled, which decides how uncertain anything worked out from them is."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import nan, sqrt
from typing import Self

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.survey import SurveyDesign

BY_ROW = ("outcome", "source_rows", "offset", "groups", "counts", "sampling", "clusters", "trials")


@dataclass(frozen=True, kw_only=True)
class Observations:
    """The weighted rows that a model is fitted to or scored on. A row with `trials` becomes two, one for each outcome.

    A count stands for that many independent rows. A sampling weight stands for one row that matters more.
    """

    outcome: Booleans
    matrix: Floats  # (rows, columns), column-major. Scoring needs no columns.
    source_rows: Integers  # where in the table each one comes from
    offset: Floats | None = None
    groups: Integers | None = None  # the combination of the `match` columns
    counts: Floats | None = None
    sampling: Floats | None = None  # mean 1 over the table's rows that are used
    clusters: Integers | None = None  # positions in `cluster_strata`
    cluster_strata: Integers | None = None  # of every cluster in the design, with rows here or not
    trials: Floats | None = None  # in each one's source row

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Integers | slice) -> Self:
        columns = self.matrix.T[:, rows] if isinstance(rows, slice) else self.matrix.T.take(rows, axis=1)
        parts = {name: values[rows] for name in BY_ROW if (values := getattr(self, name)) is not None}
        return replace(self, matrix=columns.T, **parts)

    def outcomes_alone(self) -> Self:
        """All that scoring needs."""
        return replace(self, matrix=self.matrix[:, :0].copy(), offset=None, groups=None, trials=None)

    @cached_property
    def repeats(self) -> Floats:
        """`counts`, or a read-only 1 for each row."""
        return np.broadcast_to(1.0, len(self)) if self.counts is None else self.counts

    @cached_property
    def weights(self) -> Floats:
        return self.repeats if self.sampling is None else self.repeats * self.sampling

    @cached_property
    def size(self) -> float:
        """The number of rows, with each repeat counted."""
        return len(self) if self.counts is None else float(self.counts.sum())

    @cached_property
    def total_weight(self) -> float:
        return self.size if self.sampling is None else float(self.weights.sum())

    @property
    def effective_size(self) -> float:
        """Kish's: the size of an unweighted sample that is as precise."""
        return self.size if self.sampling is None else self.total_weight**2 / float(self.weights @ self.sampling)

    @property
    def has_both_outcomes(self) -> bool:
        return bool(self.outcome.any() and not self.outcome.all())

    @cached_property
    def survey(self) -> SurveyDesign | None:
        if self.clusters is None or self.cluster_strata is None:
            return None
        return SurveyDesign(self.clusters, self.cluster_strata)

    @cached_property
    def degrees_of_freedom(self) -> int | None:
        """Of a survey design."""
        return self.survey.degrees_of_freedom() if self.survey else None

    def mean(self, values: Floats | Booleans) -> float:
        return float(self.weights @ values) / self.total_weight if self.total_weight else nan

    def standard_error(self, influence: Floats, *, within_outcomes: bool = False) -> float:
        """Of a statistic whose error is Σ weight·influence.

        Clusters are totalled and compared within their strata, as in R's survey package. `within_outcomes` takes
        the numbers of events and non-events as given, which is DeLong's variance when the statistic is an AUC.
        """
        if self.survey:
            variance = self.survey.meat(influence[None], self.weights[None]).item()
            return sqrt(max(variance, 0)) if self.degrees_of_freedom else nan
        values = influence if self.sampling is None else influence * self.sampling
        return _spread_of_total(values, self.repeats, (self.outcome & within_outcomes).astype(np.intp))


@dataclass(frozen=True)
class BinomialRows:
    """Observations put back into their source rows: with `trials`, a row's successes and failures are one again."""

    first: Integers  # each row's first observation
    events: Floats  # weighted
    non_events: Floats

    @classmethod
    def gather(cls, observations: Observations) -> "BinomialRows":
        _, first, row = np.unique(observations.source_rows, return_index=True, return_inverse=True)
        sides = (observations.outcome, ~observations.outcome)
        return cls(first, *(np.bincount(row, observations.weights * side).astype(float, copy=False) for side in sides))

    def saturated(self) -> Floats:
        """Each row's log-likelihood at its own share of events."""
        total = self.events + self.non_events
        parts = [count * np.log(np.where(count > 0, count / total, 1)) for count in (self.events, self.non_events)]
        return parts[0] + parts[1]


def _spread_of_total(values: Floats, counts: Floats, strata: Integers) -> float:
    sizes = np.bincount(strata, counts)
    if not len(values) or ((sizes > 0) & (sizes <= 1)).any():
        return nan
    means = np.bincount(strata, counts * values) / np.maximum(sizes, 1)
    squares = np.bincount(strata, counts * (values - means[strata]) ** 2)
    return sqrt(squares @ (sizes / (sizes - 1)))
