"""The likelihood of an additive model. Its design is looked up a few rows at a time, and never held whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers
from locallogit.engine.additive.axes import Axis
from locallogit.engine.additive.bases import Block
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit, log_losses, totals_by
from locallogit.threads import map_in_threads

if TYPE_CHECKING:
    from scipy.sparse import csc_array

CHUNK_ROWS = 2048
SHARES = 16  # of the rows, for threads. It is fixed so that sums are the same on any number of cores.
ROWS_WORTH_THREADS = 10_000


def sum_over_rows(count: int, work: Callable[[slice], Sequence[Floats]]) -> list[Floats]:
    """The sums of the arrays that `work` gives for each chunk of rows."""
    starts = np.arange(0, count, CHUNK_ROWS)

    def add_up(chunks: Integers) -> list[Floats]:
        totals = list(work(slice(chunks[0], chunks[0] + CHUNK_ROWS)))
        for start in chunks[1:]:
            progress.checkpoint()
            for total, part in zip(totals, work(slice(start, start + CHUNK_ROWS)), strict=True):
                total += part
        return totals

    shares = np.array_split(starts, min(SHARES, -(-count // ROWS_WORTH_THREADS)))
    return [sum(parts[1:], parts[0]) for parts in zip(*map_in_threads(add_up, shares), strict=True)]


@dataclass(frozen=True)
class Parabola:
    """The log-likelihood near some coefficients."""

    centre: Floats
    height: float
    score: Floats
    information: Floats
    residuals: Floats  # w·(y − p), of each row
    variances: Floats  # w·p(1 − p)

    def value(self, coefficients: Floats) -> float:
        step = coefficients - self.centre
        return float(self.height + step @ (self.score - self.information @ step / 2))


class AdditiveLikelihood:
    """Coefficients run over the blocks that have no table, which must come first, then the baseline, then the rest."""

    latest: Parabola

    def __init__(self, rows: Observations, axes: Sequence[Axis], blocks: Sequence[Block]) -> None:
        self.rows, self.axes, self.blocks = rows, axes, blocks
        self._level_blocks = [block for block in blocks if not block.tables]
        self.baseline = sum(block.width for block in self._level_blocks)
        self.size = sum(block.width for block in blocks) + 1
        self._tables = [
            [(axes[variable].points, table.T.copy()) for variable, table in zip(b.variables, b.tables, strict=True)]
            for b in blocks[len(self._level_blocks) :]
        ]

    @cached_property
    def reach(self) -> Floats:
        """Each column's typical size, not its largest: no row is at the extreme of hundreds of columns at once."""
        return np.concatenate([np.full(self.baseline, 0.1), np.ones(self.size - self.baseline)])

    def columns(self, chunk: slice) -> Floats:
        columns = np.empty((self.size - self.baseline, len(self.rows.outcome[chunk])))
        columns[0], start = 1, 1
        for (points, table), *further in self._tables:
            own = columns[start : (start := start + len(table))]
            table.take(points[chunk], axis=1, out=own, mode="clip")  # any other mode works through a copy
            for points, table in further:
                own *= table.take(points[chunk], axis=1)
        return columns

    def levels(self, chunk: slice) -> Integers:
        """The coefficient of each row's level, in each category of many levels."""
        levels, start = np.empty((len(self._level_blocks), len(self.rows.outcome[chunk])), dtype=np.intp), 0
        for own, block in zip(levels, self._level_blocks, strict=True):
            own[:] = self.axes[block.variables[0]].points[chunk]
            own += start
            start += block.width
        return levels

    def _read(self, coefficients: Floats, chunk: slice, columns: Floats, levels: Integers) -> tuple[Floats, Floats]:
        """Each row's log-odds, and their log-likelihood."""
        log_odds = coefficients[self.baseline :].dot(columns) + coefficients.take(levels).sum(axis=0)
        if self.rows.offset is not None:
            log_odds += self.rows.offset[chunk]
        return log_odds, -log_losses(self.rows.outcome[chunk], log_odds)[None] @ self.rows.weights[chunk]

    def value(self, coefficients: Floats) -> float:
        def sums(chunk: slice) -> Sequence[Floats]:
            return self._read(coefficients, chunk, self.columns(chunk), self.levels(chunk))[1:]

        with progress.another_step():
            return sum_over_rows(len(self.rows), sums)[0].item()

    def derivatives(self, coefficients: Floats, fits: Integers | slice = slice(None)) -> tuple[Floats, Floats]:
        """The score and the information, as a batch of one. They are kept in `latest`."""
        rows, split = self.rows, self.baseline
        residuals, variances = np.empty((2, len(rows)))

        def sums(chunk: slice) -> list[Floats]:
            columns, levels = self.columns(chunk), self.levels(chunk)
            log_odds, height = self._read(coefficients[0], chunk, columns, levels)
            risk = expit(log_odds)
            residuals[chunk] = rows.weights[chunk] * (rows.outcome[chunk] - risk)
            variances[chunk] = rows.weights[chunk] * risk * (1 - risk)
            score, roots = columns.dot(residuals[chunk]), np.sqrt(variances[chunk])
            columns *= roots
            crossed = totals_by_label(levels, roots, split) @ columns.T if split else np.zeros((0, len(columns)))
            return [height, score, columns.dot(columns.T), crossed]

        with progress.another_step():
            height, score, of_columns, crossed = sum_over_rows(len(rows), sums)
        level_scores = [self.axes[block.variables[0]].totals(residuals) for block in self._level_blocks]
        information = np.block([[self._cross_levels(variances), crossed], [crossed.T, of_columns]])
        score = np.concatenate([*level_scores, score])
        self.latest = Parabola(coefficients[0].copy(), height.item(), score, information, residuals, variances)
        return score[None].copy(), information[None]

    def jeffreys_derivatives(self, *_: object) -> tuple[Floats, Floats]:
        raise TypeError("Shrinkage rules out separation, so an additive model never takes Firth's penalty.")

    def _cross_levels(self, variances: Floats) -> Floats:
        axes = [self.axes[block.variables[0]] for block in self._level_blocks]
        return np.block([[cross_table(one, other, variances) for other in axes] for one in axes] or np.zeros((0, 0)))


def cross_table(first: Axis, second: Axis, values: Floats) -> Floats:
    """The total of `values` over the rows at each pair of points."""
    shape = len(first.shares), len(second.shares)
    cells = first.points.astype(np.intp) * shape[1] + second.points
    return totals_by(cells, values, shape[0] * shape[1]).reshape(shape)


def totals_by_label(labels: Integers, weights: Floats, count: int) -> "csc_array[np.float64]":
    """A matrix that totals weighted rows under each of their labels. `labels` has a column for each row."""
    from scipy.sparse import csc_array

    each, rows = labels.shape
    cells = np.asarray(weights.repeat(each), np.float64)
    return csc_array((cells, labels.T.ravel(), np.arange(rows + 1) * each), shape=(count, rows))
