"""Rows whose values are each in range, but that together lie beyond nearly all of the training rows.

Two summaries judge that, and neither holds a row. `Relations` predicts each number from the other numbers, and
`Voids` lists places where no row was, such as `married` below the age of 12, or the shortest tenth above 60 kg.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.bins import random_rows
from locallogit.encoding.inputs import Input
from locallogit.engine.rounding import rounded, rounded_down, rounded_up
from locallogit.tables.table import Table

SAMPLE_ROWS = 4_000
FALSE_ALARMS = 0.001  # the share of ordinary rows that the limits on residuals aim to leave outside
TAIL_ROWS = 10  # the largest residuals, from which a tail's length is judged
SURPRISE = 20  # a void would hold this many rows if its two columns were independent
MAX_NUMBERS, MAX_LEVELS, MAX_VOIDS = 50, 100, 40  # keep the summaries small and quick, however wide the table
CHUNK_ROWS = 2**12
ENDLESS = float(np.finfo(float).max)  # JSON has no infinity


@dataclass(frozen=True)
class Relations:
    """The residual of each number on all the others, after a shifted logarithm has taken out their skew.

    Each residual has its own limit on either side, so one long-tailed column does not blunt the test of the rest.
    Here and below, `values` has a row for each input and a column for each case.
    """

    slope: Floats  # (inputs, 1): a column x is read as log(slope × x + shift), and one that takes no part as log(1)
    shift: Floats
    centre: Floats
    weights: Floats  # (tests, inputs): each residual, and then each with its sign turned
    limits: Floats  # (tests, 1)

    @classmethod
    def learn(cls, columns: Sequence[Input], values: Floats) -> Self | None:
        slope, shift = np.zeros((len(columns), 1)), np.ones((len(columns), 1))
        is_filled = np.isnan(values).mean(axis=1) <= 0.05
        numbers = [i for i, column in enumerate(columns) if not _levels(column) and is_filled[i]][:MAX_NUMBERS]
        values = values.compress(~np.isnan(values[numbers]).any(axis=0), axis=1)
        if len(numbers) < 2 or values.shape[1] < 2 * TAIL_ROWS + 3 * len(numbers):
            return None
        for i in numbers:
            slope[i], shift[i] = _straightening(values[i], *columns[i].bounds)
        straight = np.log(slope[numbers] * values[numbers] + shift[numbers])
        spread = straight.std(axis=1)
        varies = spread > 1e-12
        if np.count_nonzero(varies) < 2:
            return None
        kept, straight, spread = np.array(numbers)[varies], straight[varies], spread[varies]

        # A row of the inverse correlation matrix gives one column's residual on the others. The ridge allows for
        # columns that repeat each other.
        precision = np.linalg.inv(np.corrcoef(straight) + 1e-4 * np.eye(len(kept)))
        one_way = precision / np.sqrt(precision.diagonal())[:, None] / spread
        centre, weights = np.zeros((len(columns), 1)), np.zeros((2 * len(kept), len(columns)))
        centre[kept, 0], weights[:, kept] = straight.mean(axis=1), np.vstack([one_way, -one_way])
        limits = _tail_limits(weights[:, kept] @ (straight - centre[kept]))
        return cls(slope, shift, centre, weights, limits + weights @ centre)

    def suits(self, inputs: int) -> bool:
        shapes = [array.shape for array in (self.slope, self.shift, self.centre, self.weights, self.limits)]
        return shapes == [*[(inputs, 1)] * 3, (len(self.limits), inputs), (len(self.limits), 1)]

    def causes(self, values: Floats) -> Booleans | None:
        straight = self.slope * values
        straight += self.shift
        broken = self.weights.dot(np.log(straight, out=straight)) > self.limits
        if not np.count_nonzero(broken):
            return None
        tests, cases = np.divmod(np.flatnonzero(broken), values.shape[1])
        parts = self.weights[tests].T * (straight[:, cases] - self.centre)
        inputs, breaches = np.nonzero(parts >= 0.1 * parts.max(axis=0))
        causes = np.zeros(values.shape, dtype=bool)
        causes[inputs, cases[breaches]] = True
        return causes


@dataclass(frozen=True)
class Voids:
    """Empty boxes. A row is in one if each of two columns lies strictly between its `low` and its `high`."""

    columns: Integers  # (2, voids)
    low: Floats  # (2, voids, 1)
    high: Floats

    @classmethod
    def learn(cls, columns: Sequence[Input], values: Floats) -> Self | None:
        levels = _common_levels(columns, values)
        found = [*_beyond_groups(columns, values, levels), *_between_levels(levels)]
        found.sort(key=lambda void: -void[0])  # the most telling first
        # A void catches a new, ordinary row about once in as many rows as it was learned from.
        boxes = [sides for _, *sides in found[: min(MAX_VOIDS, values.shape[1] // 100)]]
        for i, column in enumerate(columns):
            if _is_a_code(column, values[i]):
                boxes.append([(i, column.values[0], column.values[1])] * 2)
        if not boxes:
            return None
        places, low, high = np.array(boxes).T.copy()
        return cls(places.astype(np.intp), low[..., None], high[..., None])

    def suits(self, inputs: int) -> bool:
        has_shape = self.low.shape == self.high.shape == (*self.columns.shape, 1) and self.low.shape[::2] == (2, 1)
        return has_shape and self.columns.dtype.kind == "i" and bool(np.isin(self.columns, range(inputs)).all())

    def causes(self, values: Floats) -> Booleans | None:
        sides = values.take(self.columns, axis=0)
        between = (sides > self.low) & (sides < self.high)
        inside = between[0] & between[1]
        if not np.count_nonzero(inside):
            return None
        causes = np.zeros(values.shape, dtype=bool)
        for void in np.flatnonzero(inside.any(axis=1)):
            causes[self.columns[:, void]] |= inside[void]
        return causes


SUMMARIES: dict[str, type[Relations] | type[Voids]] = {"relations": Relations, "voids": Voids}
Summary = Relations | Voids


def learn_summaries(columns: Sequence[Input], table: Table, count: int, rows: Integers | None) -> dict[str, Any]:
    """As plain data, from `count` rows: all of the table's, or those in `rows`."""
    if not columns:
        return {}
    sample = random_rows(count, SAMPLE_ROWS)
    places = sample if rows is None else rows[sample]
    values = np.array([column.conform(table).take(places) for column in columns], dtype=float)
    with np.errstate(all="ignore"):
        learned = {name: kind.learn(columns, values) for name, kind in SUMMARIES.items()}
    return {
        name: {field.name: getattr(summary, field.name).tolist() for field in fields(summary)}
        for name, summary in learned.items()
        if summary
    }


def read_summaries(document: dict[str, Any]) -> list[Summary]:
    return [SUMMARIES[name](**{key: np.array(cells) for key, cells in own.items()}) for name, own in document.items()]


def unusual_cells(summaries: Sequence[Summary], values: Floats) -> Booleans | None:
    """The values that make their rows unusual, or None if no row is. All must be within their columns' ranges."""
    cells = None
    for start in range(0, values.shape[1], CHUNK_ROWS):
        chunk = values[:, start : start + CHUNK_ROWS]
        for summary in summaries:
            if (causes := summary.causes(chunk)) is not None:
                cells = np.zeros(values.shape, dtype=bool) if cells is None else cells
                cells[:, start : start + CHUNK_ROWS] |= causes
    return cells


def _straightening(values: Floats, least: float, most: float) -> tuple[float, float]:
    """The slope and shift whose logarithm puts the median midway between the 5th and 95th percentiles."""
    low, median, high = np.sort(values)[len(values) * np.array([1, 10, 19]) // 20]
    above, below = high - median, median - low
    median = rounded(median, (high - low) / 20)  # the slope and the shift would give it away
    side, edge = (1, least) if above >= below else (-1, most)
    # From the median to the point where the logarithm ends, which must lie outside the range.
    reach = np.fmin(above * below / abs(above - below), 100 * (most - least))
    reach = max(reach, abs(median - edge) + 0.1 * abs(values.mean() - edge))
    slope, shift = side / reach, 1 - side * median / reach
    is_sound = all(0 < slope * end + shift < np.inf for end in (least, most))
    return (slope, shift) if is_sound else (0, 1)


def _tail_limits(residuals: Floats) -> Floats:
    """Where an exponential tail through the largest residuals grows thin enough, or a normal one if that is further."""
    from scipy.special import stdtrit

    tests, count = residuals.shape
    share, df = FALSE_ALARMS / tests, count - tests // 2
    largest = np.partition(residuals, -TAIL_ROWS - 1, axis=1)[:, -TAIL_ROWS - 1 :]
    start = largest[:, 0]
    limits = start + (largest[:, 1:].mean(axis=1) - start) * np.log(TAIL_ROWS / (count * share))
    normal = -stdtrit(df, share) * count / df
    result: Floats = np.maximum(1.05 * limits, normal)[:, None]  # the margin clears a tail that is all one value
    return result


Side = tuple[int, float, float]  # an input's position, and an open interval of its values
Void = tuple[float, Side, Side]  # first the rows that independence would have put there
Level = tuple[Side, Booleans]  # with the rows that have it


def _levels(column: Input) -> Sequence[float]:
    if column.has_levels:
        return range(len(column.levels))
    return column.values if column.is_discrete or len(column.values) <= 2 else ()


def _is_a_code(column: Input, values: Floats) -> bool:
    """Such as 0 or 1. Values that only became so by rounding lie between the two."""
    if len(column.values) != 2 or column.values[1] - column.values[0] != 1:
        return False
    return not ((values > column.values[0]) & (values < column.values[1])).any()


def _common_levels(columns: Sequence[Input], values: Floats) -> list[Level]:
    counted = []
    for i, column in enumerate(columns):
        if _levels(column):
            present = values[i][values[i] >= column.bounds[0]]
            levels, counts = np.unique(present, return_counts=True)
            counted += [(count, i, level) for level, count in zip(levels, counts, strict=True) if count >= SURPRISE]
    commonest = sorted(counted, reverse=True)[:MAX_LEVELS]
    return [((i, np.nextafter(at, -ENDLESS), np.nextafter(at, ENDLESS)), values[i] == at) for _, i, at in commonest]


def _beyond_groups(columns: Sequence[Input], values: Floats, levels: list[Level]) -> list[Void]:
    """Numbers that are further than half its standard deviation outside their range within a group of rows.

    A group is a level, or the lowest or highest tenth of a number, which catches relations that are far from straight.
    """
    numbers = [i for i, column in enumerate(columns) if not _levels(column)][:MAX_NUMBERS]
    everyone, ordered = values[numbers].T.copy(), np.sort(values[numbers])
    voids: list[Void] = []
    tenth, groups = values.shape[1] // 10, list(levels)
    for i, bottom, top in zip(numbers, ordered[:, tenth], ordered[:, -1 - tenth], strict=True):
        step = _step(columns[i])
        bottom, top = rounded_up(bottom, step), rounded_down(top, step)
        for low, high in [(-ENDLESS, np.nextafter(bottom, ENDLESS)), (np.nextafter(top, -ENDLESS), ENDLESS)]:
            groups.append(((i, low, high), (values[i] > low) & (values[i] < high)))
    groups = [(side, rows) for side, rows in groups if np.count_nonzero(rows) >= SURPRISE]
    lows, highs = np.empty((2, len(groups), len(numbers)))
    for place, (_, rows) in enumerate(groups):
        own = everyone.compress(rows, axis=0)
        margin = own.std(axis=0) / 2
        lows[place], highs[place] = own.min(axis=0) - margin, own.max(axis=0) + margin
    shares = np.array([np.count_nonzero(rows) for _, rows in groups]) / values.shape[1]
    for i, column, low, high in zip(numbers, ordered, lows.T, highs.T, strict=True):
        # A group with a gap in this column has NaN for its ends, and so no void.
        below = shares * column.searchsorted(low) * (low > column[0])
        above = shares * (len(column) - column.searchsorted(high, "right")) * (high < column[-1])
        step = _step(columns[i])  # rounding only shrinks a void, so it stays empty
        for g in np.flatnonzero(below >= SURPRISE):
            voids.append((below[g], groups[g][0], (i, -ENDLESS, rounded_down(low[g], step))))
        for g in np.flatnonzero(above >= SURPRISE):
            voids.append((above[g], groups[g][0], (i, rounded_up(high[g], step), ENDLESS)))
    return [(expected, group, side) for expected, group, side in voids if group[0] != side[0]]


def _step(column: Input) -> float:
    lower, _, upper = column.quartiles or (0, 0, 0)
    return (upper - lower or column.bounds[1] - column.bounds[0]) / 50


def _between_levels(levels: list[Level]) -> list[Void]:
    """Pairs of levels that never met."""
    if not levels:
        return []
    members = np.array([rows for _, rows in levels], dtype=np.float32)
    together = members @ members.T
    expected = np.outer(together.diagonal(), together.diagonal()) / members.shape[1]
    places = np.array([side[0] for side, _ in levels])
    pairs = np.argwhere((together == 0) & (expected >= SURPRISE) & (places[:, None] < places))
    return [(expected[a, b], levels[a][0], levels[b][0]) for a, b in pairs]
