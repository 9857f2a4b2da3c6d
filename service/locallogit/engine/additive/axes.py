"""Training rows binned at each variable's knots, so that any function of a variable is a short table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.rounding import rounded_range, stand_ins
from locallogit.engine.scoring.metrics import totals_by

SAMPLE_ROWS = 50_000  # from which knots are placed
KNOTS = 64  # by rank, and as many again by value
HEAVIEST_TIE = 0.08  # share of the ranks, so that a column of mostly zeros leaves room for its other values
BULK = (0.01, 0.99)
RANK_SHARE = 0.12  # of the ranks in the scale of a curve's waves
LARGEST = 1e150  # whose square is finite


@dataclass(frozen=True)
class Axis:
    """A variable's points are its knots, and then one for a gap."""

    knots: Floats
    ranks: Floats | None  # of a number's knots, from 0 to 1
    points: Integers  # the nearest to each row
    shares: Floats  # of the rows' weight, at each point

    @classmethod
    def of_category(cls, codes: Floats, levels: int, weights: Floats) -> "Axis":
        return cls._binned(np.arange(levels + 1.0), None, codes, weights)

    @classmethod
    def of_number(cls, values: Floats, weights: Floats) -> "Axis":
        distinct, ranks, sample = _ranked_values(values, weights)
        knots = distinct
        if len(distinct) > 2 * KNOTS:
            low, high = np.interp(BULK, ranks, distinct)
            by_rank = distinct[np.searchsorted(ranks, np.linspace(0, 1, KNOTS))]
            by_value = np.linspace(
                max(1.5 * low - high / 2, distinct[0]), min(1.5 * high - low / 2, distinct[-1]), KNOTS
            )
            knots = np.union1d(by_rank, by_value)
        knots = stand_ins(knots, sample, rounded_range(sample, float(distinct[0]), float(distinct[-1])))
        return cls._binned(knots, np.interp(knots, distinct, ranks), values, weights)

    @classmethod
    def _binned(cls, knots: Floats, ranks: Floats | None, values: Floats, weights: Floats) -> "Axis":
        edges = np.append(knots[:-1] / 2 + knots[1:] / 2, np.inf)  # NaN sorts after infinity
        points = np.searchsorted(edges, values).astype(np.min_scalar_type(len(knots)))
        totals = totals_by(points, weights, len(knots) + 1)
        return cls(knots, ranks, points, totals / totals.sum())

    @cached_property
    def occupied(self) -> int:
        """The number of knots that hold rows."""
        return int(np.count_nonzero(self.shares[:-1]))

    def totals(self, values: Floats) -> Floats:
        return totals_by(self.points, values, len(self.shares))

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """Three ways to measure a number: by rank, as it is, and with its skew taken out by a logarithm.

        For each, the knots along the trend, and along the waves of the curve, which need rows under all of them.
        Both run from 0 to 1.
        """
        assert self.ranks is not None
        rank, raw = _smooth_ranks(self.knots, self.ranks), _with_tails_drawn_in(self.knots, self.ranks)
        unskewed = _with_tails_drawn_in(_unskewed(self.knots, self.ranks), self.ranks)
        trends = np.array([(3 * rank + raw) / 4, raw, unskewed])
        return trends, (1 - RANK_SHARE) * trends + RANK_SHARE * rank


def _ranked_values(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """A sample's distinct values, with the least and the greatest of all; their mid-ranks; and the sample, sorted."""
    if np.isnan(values).any():
        present = ~np.isnan(values)
        values, weights = values[present], weights[present]
    if not len(values):
        return np.zeros(1), np.zeros(1), np.zeros(1)
    stride = len(values) // SAMPLE_ROWS | 1
    sample = np.clip(np.append(values[::stride], [values.min(), values.max()]), -LARGEST, LARGEST)
    distinct, places = np.unique(sample, return_inverse=True)
    masses = totals_by(places[:-2], weights[::stride], len(distinct))
    masses = np.clip(masses / masses.sum(), 1e-9, HEAVIEST_TIE)
    return (
        distinct,
        _from_0_to_1(masses.cumsum() - masses / 2),
        distinct.repeat(np.bincount(places[:-2], minlength=len(distinct))),
    )


def _smooth_ranks(knots: Floats, ranks: Floats) -> Floats:
    """The mean of four broken lines, each through every eighth of the ranks. The ranks themselves are ragged."""
    shares = np.clip((np.arange(-1, 9) + np.arange(4)[:, None] / 4) / 8, 0, 1)
    lines = [np.interp(knots, knots[corners], ranks[corners]) for corners in np.searchsorted(ranks, shares)]
    return np.asarray(np.mean(lines, axis=0))


def _with_tails_drawn_in(values: Floats, ranks: Floats) -> Floats:
    """From 0 to 1, straight through the bulk. No value, however far, goes more than the bulk's width beyond it."""
    low, high = np.interp(BULK, ranks, values)
    inside, room = np.clip(values, low, high), high - low
    with np.errstate(over="ignore"):
        return _from_0_to_1(inside - low + room * np.tanh((values - inside) / (room or 1)))


def _unskewed(values: Floats, ranks: Floats) -> Floats:
    """log(x − origin), from the origin that puts the median midway between the outer deciles."""
    low, median, high = np.interp([0.1, 0.5, 0.9], ranks, values)
    short, long = sorted([median - low, high - median])
    if not 0 < short < long * (1 - 1e-6):
        return values
    side, distance = np.sign(high + low - 2 * median), short / (1 - short / long)
    with np.errstate(over="ignore"):  # arcsinh is a logarithm that lets a few rows lie beyond the origin
        return np.asarray(side * np.arcsinh(10 * np.clip(1 + side * (values - median) / distance, -LARGEST, LARGEST)))


def _from_0_to_1(increasing: Floats) -> Floats:
    return np.asarray((increasing - increasing[0]) / (increasing[-1] - increasing[0] or 1))
