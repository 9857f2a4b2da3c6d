"""How wide each window is, which rows lie in it, and with what weight.

`positions` are the training rows' and `centres` the windows', both with shape (terms, points).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.points import members, quantiles
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.observations import Observations
from locallogit.threads import map_in_threads

MIN_ROWS = 5
INSIDE = 1 - 1e-10  # a row on the window's edge stays outside, however its distance was rounded
CACHED_PAIRS = 2**16  # of a window and a row: enough to outweigh Python's overhead, and few enough for the cache
BINS = 512


@dataclass(frozen=True)
class Neighbours:
    """The rows that lie in any of a block's windows. Weights have shape (windows, rows)."""

    positions: Floats
    centres: Floats
    radii: Floats
    rows: Observations
    origin: Floats  # the smoothed terms of the row nearest to the block's middle
    unit_weights: Floats  # of one repeat of a row: the kernel, times any sampling weight
    weights: Floats  # times its count
    inside: Floats  # how many rows each window holds
    greatest: Floats  # each window's greatest kernel weight


def find_neighbours(
    rows: Observations, smoother: Smoother, positions: Floats, centres: Floats, radii: Floats
) -> Neighbours:
    reaches = radii * smoother.reach
    middle, spread = middle_and_spread(centres)
    # A ball about the middle holds every window. Drop the rows outside it, and then those that no window reaches.
    from_middle = squared_distances_from(middle, positions)
    nearest = int(from_middle.argmin())
    near = np.flatnonzero(from_middle <= max((spread + reaches).max() ** 2, from_middle[nearest]))
    by_centre, by_row = _distance_factors(centres - middle, positions.take(near, axis=1) - middle)
    by_centre /= -INSIDE * reaches[:, None] ** 2
    by_centre[:, 0] += 1  # so that the product is the slack, 1 − r²
    if len(radii) > 1:
        most = [(by_centre @ by_row[:, chunk]).max(axis=0) for chunk in _chunks(len(near), len(radii))]
        is_reached = (np.concatenate(most) > 0) | (near == nearest)
        near, by_row = near.compress(is_reached), by_row.compress(is_reached, axis=1)
    neighbours = rows.take(near)

    slack = by_centre @ by_row
    inside = count_rows(slack > 0, neighbours.counts)
    unit_weights = KERNELS[smoother.kernel](slack.clip(0, 1, out=slack))
    greatest = unit_weights.max(axis=1)
    if neighbours.sampling is not None:
        unit_weights *= neighbours.sampling
    weights = unit_weights if neighbours.counts is None else unit_weights * neighbours.counts
    # Measuring from a row, not from the query, keeps the polynomial well conditioned for a query far from the data.
    origin = rows.matrix[nearest, list(smoother.terms)]
    return Neighbours(positions, centres, radii, neighbours, origin, unit_weights, weights, inside, greatest)


def window_radii(rows: Observations, smoother: Smoother, positions: Floats, centres: Floats) -> Floats:
    if smoother.span is None:
        return np.ones(centres.shape[1])
    radii = _radii_holding(smoother.span, rows, positions, centres)
    if not smoother.is_rival:
        return radii
    if (wide := radii > smoother.widest).any():
        least = _radii_holding(smoother.span / 4, rows, positions, centres[:, wide])
        radii[wide] = np.maximum(least, smoother.widest)
    if len(smoother.terms) == 1:  # a quadratic needs three values, however many rows share each
        to_third_value = distance_to_nth_value(np.unique(positions), centres[0], 3)
        radii = np.maximum(radii, 1.5 * np.nan_to_num(to_third_value, posinf=0))
    return radii


def typical_radius(rows: Observations, smoother: Smoother) -> float:
    """At the median of each term, in the largest group."""
    if smoother.span is None:
        return 1.0
    if rows.groups is not None:
        rows = rows.take(members(rows.groups)[int(np.bincount(rows.groups, rows.counts).argmax())])
    positions = smoother.positions(rows.matrix.T)
    median = np.array([quantiles(values, rows.counts, np.array([0.5])) for values in positions])
    return float(window_radii(rows, replace(smoother, is_rival=False), positions, median)[0])


def _radii_holding(span: float, rows: Observations, positions: Floats, centres: Floats) -> Floats:
    nth = max(math.floor(min(span, 1) * rows.size + 1e-9), 1)
    blocks = halve_until(centres, lambda block: len(block) <= max(32, CACHED_PAIRS // len(rows)))
    radii = np.empty(centres.shape[1])

    def fill(block: Integers) -> None:
        radii[block] = _block_radii(positions, rows.counts, centres[:, block], nth)

    map_in_threads(fill, blocks, parallel=len(rows) * len(radii) > 16 * CACHED_PAIRS)
    return radii * float(max(span, 1) ** (1 / len(centres)))


def _block_radii(positions: Floats, counts: Floats | None, centres: Floats, nth: int) -> Floats:
    """The distance from each centre to its nth nearest row, which lies in a ring about the block's middle."""
    middle, spread = middle_and_spread(centres)
    if len(spread) == 1:
        return np.array([_radius(squared_distances_from(middle, positions), counts, nth)])
    from_middle = np.sqrt(squared_distances_from(middle, positions))
    radius = _nth_least(from_middle[None].copy(), counts, nth)[0]
    margin = 2 * spread.max() + 1e-6 * radius  # by the triangle inequality, with room for rounding
    is_inner = from_middle < radius - margin
    inner = count_rows(is_inner[None], counts)[0]
    ring = np.flatnonzero(~is_inner & (from_middle <= radius + margin))
    ring_counts = None if counts is None else counts[ring]
    by_centre, by_row = _distance_factors(centres - middle, positions.take(ring, axis=1) - middle)

    radii, inside = np.empty(len(spread)), np.full(len(spread), inner)
    for some in _chunks(len(spread), len(ring)):
        squares = by_centre[some] @ by_row
        radii[some] = np.sqrt(np.abs(_nth_least(squares, ring_counts, nth - inner)))
        if inner < MIN_ROWS:
            nearer = squares[:, :256] if counts is None else squares  # the partition put them first, and a few will do
            inside[some] += count_rows(nearer < (INSIDE * radii[some, None]) ** 2, ring_counts)
    # A window may have to grow past ties, or be so small beside its block that its distances have lost digits.
    for window in np.flatnonzero((inside < MIN_ROWS) | (30 * radii < spread)):
        radii[window] = _radius(squared_distances_from(centres[:, [window]], positions), counts, nth)
    return radii


def _radius(squares: Floats, counts: Floats | None, nth: int) -> float:
    """The distance to the nth nearest row, or if ties leave too few inside that, to the first that holds enough."""
    squared_radius = _nth_least(squares[None], counts, nth)[0]
    if count_rows(squares[None] < squared_radius * INSIDE**2, counts)[0] < MIN_ROWS:
        needed = _nth_least(squares[None], counts, min(MIN_ROWS, len(squares)) if counts is None else MIN_ROWS)[0]
        beyond = squares[squares * INSIDE**2 > needed]
        squared_radius = beyond.min() if beyond.size else 4 * needed or 1.0
    return math.sqrt(squared_radius)


def _nth_least(values: Floats, counts: Floats | None, nth: float) -> Floats:
    """Of each row of `values`, which is reordered if there are no counts."""
    if counts is None:
        values.partition(int(nth) - 1, axis=1)
        return values[:, int(nth) - 1]
    # Sorting is slow, so find the bin of a histogram that holds the nth, and sort only that.
    bins = (values * ((BINS - 1) / (values.max() or 1))).astype(np.intp)
    up_to = np.array([np.bincount(row, counts, BINS) for row in bins]).cumsum(axis=1)
    target = np.argmax(up_to >= np.minimum(nth, up_to[:, -1:]), axis=1)
    owners, places = np.divmod(np.flatnonzero(bins == target[:, None]), values.shape[1])
    candidates = values[owners, places]
    order = np.lexsort((candidates, owners))
    running = np.cumsum(counts[places[order]])
    at_ends = running[np.cumsum(np.bincount(owners)) - 1]
    surplus = np.maximum(up_to[np.arange(len(target)), target] - nth, 0)  # rows of the bin that lie past the nth
    return np.asarray(candidates[order[np.searchsorted(running, at_ends - surplus - 1e-9)]])


def distance_to_nth_value(values: Floats, at: Floats, nth: int) -> Floats:
    """From each point to the nth nearest of some sorted, distinct values; infinite if there are fewer."""
    padded = np.concatenate([np.full(nth, -np.inf), values, np.full(nth, np.inf)])
    around = padded[np.searchsorted(values, at)[:, None] + np.arange(2 * nth)]
    return np.sort(np.abs(around - at[:, None]))[:, nth - 1]


def count_rows(mask: Booleans, counts: Floats | None) -> Floats:
    if counts is None:
        return np.asarray(np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1), dtype=float)
    return np.asarray(mask @ counts)


def squared_distances_from(centre: Floats, positions: Floats) -> Floats:
    differences = positions - centre
    return np.asarray(np.einsum("tr,tr->r", differences, differences))


def _distance_factors(centres: Floats, positions: Floats) -> tuple[Floats, Floats]:
    """Two matrices whose product is |c|² − 2c·x + |x|², which keeps its digits if the centres are near 0."""
    by_centre, by_row = np.ones((centres.shape[1], len(centres) + 2)), np.ones((len(centres) + 2, positions.shape[1]))
    by_centre[:, 0], by_centre[:, 1:-1] = np.einsum("tc,tc->c", centres, centres), -2 * centres.T
    by_row[1:-1], by_row[-1] = positions, np.einsum("tr,tr->r", positions, positions)
    return by_centre, by_row


def _chunks(count: int, pairs_each: int) -> list[slice]:
    length = CACHED_PAIRS // pairs_each + 1
    return [slice(start, start + length) for start in range(0, count, length)]


def middle_and_spread(centres: Floats) -> tuple[Floats, Floats]:
    """The middle of a block, and each centre's distance from it."""
    middle = centres.sum(axis=1, keepdims=True) / centres.shape[1]
    return middle, np.sqrt(squared_distances_from(middle, centres))


def halve_until(centres: Floats, is_small: Callable[[Integers], bool]) -> list[Integers]:
    """Blocks of nearby centres, made by halving them across their widest direction."""
    blocks: list[Integers] = []
    pending: list[Integers] = [np.arange(centres.shape[1])]
    while pending:
        block = pending.pop()
        if len(block) == 1 or is_small(block):
            blocks.append(block)
            continue
        values = centres[:, block]
        ordered = block[np.argsort(values[values.var(axis=1).argmax()])]
        pending += [ordered[len(block) // 2 :], ordered[: len(block) // 2]]
    return blocks
