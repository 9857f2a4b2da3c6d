"""The likelihood of all rows, summed chunk by chunk on every core. To the solver it is a batch of one.

Each row is *signed*: multiplied by +1 for an event and −1 otherwise. So β·z is the log-odds of what was observed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.observations import Observations
from locallogit.engine.solver.likelihood import signs
from locallogit.threads import map_in_threads


@dataclass
class Likelihood:
    design: SplitMatrix  # signed
    weights: Floats
    offset: Floats | None = None  # signed
    _passes: int = 0

    @classmethod
    def of(cls, matrix: SplitMatrix, basis: GlobalBasis, observations: Observations) -> "Likelihood":
        outcome, offset = observations.outcome, observations.offset
        design = matrix.rebuilt(lambda part, rows: basis.apply(part).scaled_rows(signs(outcome[rows])))
        return cls(design, observations.weights, None if offset is None else offset * signs(outcome))

    def take(self, rows: Integers | slice) -> "Likelihood":
        offset = None if self.offset is None else self.offset[rows]
        return Likelihood(self.design.take(rows), self.weights[rows], offset)

    def scaled_rows(self, factors: Floats) -> "Likelihood":
        offset = None if self.offset is None else self.offset * factors
        return Likelihood(self.design.scaled_rows(factors), self.weights, offset)

    def log_odds(self, coefficients: Floats) -> Floats:
        log_odds = self.design.times(coefficients)
        return log_odds if self.offset is None else log_odds + self.offset

    def misses(self, coefficients: Floats) -> Floats:
        """|y − p| for each row."""
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(self.log_odds(coefficients))))

    @cached_property
    def reach(self) -> Floats:
        return self._total(lambda part: [part.design.reach()], np.maximum)[0]

    def value(self, coefficients: Floats) -> float:
        def of_part(part: Likelihood) -> list[Floats]:
            log_odds = part.log_odds(coefficients)
            # log p, written so that nothing overflows
            return [part.weights.dot(np.minimum(log_odds, 0) - np.log1p(np.exp(-np.abs(log_odds))))]

        return float(self._total(of_part)[0])

    def derivatives(self, coefficients: Floats, _: object = None) -> tuple[Floats, Floats]:
        """The score Σ w·(y − p)·z and the information Σ w·p(1 − p)·zzᵀ."""

        def of_part(part: Likelihood) -> list[Floats]:
            miss = part.misses(coefficients[0])
            residual = part.weights * miss
            return [part.design.sums(residual), part.design.cross_products(residual * (1 - miss))]

        score, information = self._total(of_part)
        return score[None], information[None]

    def jeffreys_derivatives(self, coefficients: Floats, covariance: Floats, _: object = None) -> tuple[Floats, Floats]:
        """What Firth's penalty adds: each row gains half its leverage as an event, and half as a non-event."""

        def of_part(part: Likelihood) -> list[Floats]:
            miss = part.misses(coefficients[0])
            variance = miss * (1 - miss)
            leverage = part.weights * variance * part.design.quadratic_forms(covariance[0])
            return [part.design.sums(leverage * (miss - 0.5)), part.design.cross_products(leverage * variance)]

        score, information = self._total(of_part)
        return score[None], information[None]

    def _total(self, work: Callable[["Likelihood"], list[Floats]], join: Any = np.add) -> list[Floats]:
        def joined(some: list[Floats], others: list[Floats]) -> list[Floats]:
            return list(map(join, some, others))

        def of_chunk(rows: slice) -> list[Floats]:
            part = self.take(rows)
            part.design.dense = np.ascontiguousarray(part.design.dense)  # or each `dot` would make its own copy
            return work(part)

        def of_block(block: list[slice]) -> list[Floats]:
            with np.errstate(over="ignore", invalid="ignore"):
                return reduce(joined, map(of_chunk, block))

        self._passes += 1
        with progress.part(self._passes, self._passes + 5):  # nobody knows how many passes there will be
            return reduce(joined, map_in_threads(of_block, self._blocks))

    @cached_property
    def _blocks(self) -> list[list[slice]]:
        return self.design.blocks()
