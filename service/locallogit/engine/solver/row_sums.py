"""Likelihoods of many rows, summed block by block on every core."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers
from locallogit.engine.solver.likelihood import Likelihoods, reach_of
from locallogit.threads import map_in_threads

Result = TypeVar("Result")

BLOCK_CELLS = 2**20


def row_blocks(rows: int, columns: int) -> list[slice]:
    """The split depends on the data alone, so sums are the same to the last bit on any number of cores."""
    count = 2 * round(rows * columns / max(BLOCK_CELLS, 16 * columns**2) / 2) or 1
    length = max(-(-rows // count), 1)
    return [slice(start, start + length) for start in range(0, rows, length)]


class ThreadedLikelihoods(Likelihoods):
    def __init__(self, design: Floats, weights: Floats) -> None:
        super().__init__(design, weights)
        blocks = row_blocks(design.shape[1], len(design))
        self._blocks = [Likelihoods(design[:, rows], weights[:, rows]) for rows in blocks]
        self._passes = 0

    def _each(self, work: Callable[[Likelihoods], Result]) -> list[Result]:
        if len(self._blocks) == 1:
            return [work(self._blocks[0])]

        def quietly(block: Likelihoods) -> Result:
            with np.errstate(over="ignore", invalid="ignore"):
                return work(block)

        self._passes += 1
        with progress.part(self._passes, self._passes + 5):  # nobody knows how many passes there will be
            return map_in_threads(quietly, self._blocks)

    @cached_property
    def reach(self) -> Floats:
        # Not `block.reach`: in Python 3.11 all instances share a cached property's lock, so threads would take turns.
        reach: Floats = np.max(self._each(lambda block: reach_of(block.design)), axis=0)
        return reach

    def derivatives(self, coefficients: Floats, fits: Integers | slice = slice(None)) -> tuple[Floats, Floats]:
        return _add(self._each(lambda block: block.derivatives(coefficients, fits)))

    def jeffreys_derivatives(
        self, coefficients: Floats, covariance: Floats, fits: Integers | slice = slice(None)
    ) -> tuple[Floats, Floats]:
        return _add(self._each(lambda block: block.jeffreys_derivatives(coefficients, covariance, fits)))

    def log_likelihood(self, coefficients: Floats, fits: Integers | slice = slice(None)) -> Floats:
        total: Floats = np.sum(self._each(lambda block: block.log_likelihood(coefficients, fits)), axis=0)
        return total


def _add(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    scores, informations = zip(*parts, strict=True)
    return np.add.reduce(scores), np.add.reduce(informations)
