"""Which rows lie in each window, and with what weight. Windows are handled in groups that share their rows."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers, Precision
from locallogit.engine.local.sample import Sample, quantiles
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.threads import CORES, map_in_threads

MIN_ROWS = 5
INSIDE = 1 - 1e-10  # a row on the window's edge stays outside, however its distance was rounded
GROUP_SIZE = 32
FEW_WINDOWS = 8  # so few share little; apart, each gets to the last digit the answer that it would get alone
BINS = 512
LOOSEST = 30.0  # radii from a group's middle, within which expanded distances keep 12 digits
MAX_PAIRS = 2**21  # of a window and a row, held at once
FEW_PAIRS = 2**16  # so few that Python's overhead costs more than the arithmetic


def squared_distances(positions: Floats, centres: Floats) -> Floats:
    """Shape (centres, rows), from arrays that hold one term in each row."""
    total = np.zeros((centres.shape[1], positions.shape[1])) if len(positions) == 0 else None
    for values, centre in zip(positions, centres, strict=True):
        square = values - centre[:, None]
        square *= square
        total = square if total is None else np.add(total, square, out=total)
    assert total is not None
    return total


def expand(positions: Floats, origin: Floats | float = 0.0, precision: Precision = np.float64) -> Floats:
    """Rows 1, x and |x|², measured from `origin`. Times `distance_factors`, they give every squared distance in one
    matrix product. That loses digits to cancellation unless the origin is near the centres."""
    expanded = np.empty((len(positions) + 2, positions.shape[1]), precision)
    expanded[0] = 1
    offsets = np.subtract(positions, origin, out=expanded[1:-1])
    np.add.reduce(offsets * offsets, out=expanded[-1])
    return expanded


def distance_factors(centres: Floats) -> Floats:
    factors = expand(centres).T
    factors[:, 0], factors[:, -1] = factors[:, -1], 1
    factors[:, 1:-1] *= -2
    return factors


def middle_and_spread(centres: Floats) -> tuple[Floats, Floats]:
    """The middle of a group, and each centre's distance from it."""
    middle = centres.sum(axis=1, keepdims=True) / centres.shape[1]
    return middle, np.sqrt(np.square(centres - middle).sum(axis=0))


def group_nearby(centres: Floats, is_small: Callable[[Integers], bool]) -> list[Integers]:
    """Halve the centres across their widest direction until every group is small enough."""
    groups: list[Integers] = []
    pending: list[Integers] = [np.arange(centres.shape[1])]
    while pending:
        group = pending.pop()
        if len(group) == 1 or is_small(group):
            groups.append(group)
            continue
        values = centres[:, group]
        ordered = group[np.argsort(values[values.var(axis=1).argmax()])]
        pending += [ordered[len(group) // 2 :], ordered[: len(group) // 2]]
    return groups


def _grouped_if_many(centres: Floats, is_small: Callable[[Integers], bool]) -> list[Integers]:
    count = centres.shape[1]
    return group_nearby(centres, is_small) if count > FEW_WINDOWS else list(np.arange(count)[:, None])


def _nth_least(values: Floats, counts: Floats | None, nth: float) -> Floats:
    """For each row of `values`, which is reordered if there are no counts."""
    if counts is None:
        values.view(np.int64).partition(int(nth) - 1, axis=1)  # distances order as their bits do, and sooner
        return values[:, int(nth) - 1].copy()
    # Sorting is slow, so first find the bin that holds the nth. A float's leading bits bin it on a log scale.
    bins = np.abs(values).view(np.int64) >> 48
    bins -= bins.max(axis=1, keepdims=True) - (BINS - 1)
    np.maximum(bins, 0, out=bins)
    below = np.array([np.bincount(row, counts, BINS) for row in bins]).cumsum(axis=1)
    target = np.minimum((below < nth).sum(axis=1), BINS - 1)
    owners, members = np.divmod(np.flatnonzero(bins == target[:, None]), values.shape[1])
    candidates = values[owners, members]
    order = np.lexsort((candidates, owners))
    through, ends = np.cumsum(counts[members[order]]), np.cumsum(np.bincount(owners))
    surplus = np.maximum(below[np.arange(len(target)), target] - nth, 0)
    return np.asarray(candidates[order[np.searchsorted(through, through[ends - 1] - surplus - 1e-9)]])


def _one_radius(positions: Floats, counts: Floats | None, centre: Floats, nth: float) -> float:
    """The distance to the nth nearest row, or if ties leave too few inside that, to the first that holds enough."""
    distances = squared_distances(positions, centre)
    squared_radius = _nth_least(distances, counts, nth)[0]
    if count_true(distances < squared_radius * INSIDE**2, counts)[0] < MIN_ROWS:
        needed = _nth_least(distances, counts, min(MIN_ROWS, distances.size) if counts is None else MIN_ROWS)[0]
        beyond = distances[distances * INSIDE**2 > needed]
        squared_radius = beyond.min() if beyond.size else 4 * needed or 1.0
    return float(np.sqrt(squared_radius))


def _span_radii(positions: Floats, counts: Floats | None, centres: Floats, nth: float) -> Floats:
    """`_one_radius` for a group of centres."""
    if centres.shape[1] == 1:
        return np.array([_one_radius(positions, counts, centres, nth)])
    ring, ring_counts, inner = positions, counts, 0.0
    middle, spread = middle_and_spread(centres)
    if centres.shape[1] > 4 and positions.shape[1] * centres.shape[1] > FEW_PAIRS:
        # By the triangle inequality, only rows in a ring about the group's middle can be any centre's nth.
        distances = squared_distances(positions, middle)
        radius, margin = np.sqrt(_nth_least(distances.copy(), counts, nth)[0]), 2 * spread.max()
        is_inner = distances[0] < max(radius * (1 - 1e-6) - margin, 0) ** 2
        rows = np.flatnonzero(~is_inner & (distances[0] <= (radius * (1 + 1e-6) + margin) ** 2))
        ring, ring_counts = positions.take(rows, axis=1), None if counts is None else counts[rows]
        inner = float(np.count_nonzero(is_inner) if counts is None else counts @ is_inner)
    factors, expanded = distance_factors(centres - middle), expand(ring, middle)
    squared_radii, inside = np.empty(len(spread)), np.full(len(spread), inner)
    batch = max(FEW_PAIRS // ring.shape[1], 2)
    for start in range(0, len(spread), batch):
        some = slice(start, start + batch)
        distances = factors[some] @ expanded
        squared_radii[some] = _nth_least(distances, ring_counts, nth - inner)
        if inner < MIN_ROWS:
            nearest = distances[:, :256] if counts is None else distances  # the partition put them first
            inside[some] += count_true(nearest < squared_radii[some, None] * INSIDE**2, ring_counts)
    radii = np.sqrt(np.abs(squared_radii))
    for doubtful in np.flatnonzero((inside < MIN_ROWS) | (radii < spread / LOOSEST)):
        radii[doubtful] = _one_radius(positions, counts, centres[:, [doubtful]], nth)
    return np.asarray(radii)


def count_true(mask: Booleans, counts: Floats | None) -> Floats:
    if counts is None:
        return np.asarray(np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1), float)
    return np.asarray(mask @ counts)


def rows_in_span(span: float, size: float) -> int:
    return math.floor(min(span, 1) * size + 1e-9)


def _radii_holding(span: float, positions: Floats, counts: Floats | None, centres: Floats) -> Floats:
    dimensions, rows = positions.shape
    size = rows if counts is None else counts.sum()
    nth = max(rows_in_span(span, size), 1)
    groups = _grouped_if_many(centres, lambda group: len(group) <= max(GROUP_SIZE, FEW_PAIRS // rows))
    radii = np.empty(centres.shape[1])

    def fill(group: Integers) -> None:
        radii[group] = _span_radii(positions, counts, centres[:, group], nth)

    map_in_threads(fill, groups, parallel=rows * centres.shape[1] > MAX_PAIRS)
    return radii * float(max(span, 1) ** (1 / dimensions))


def window_radii(sample: Sample, smoother: Smoother, positions: Floats, centres: Floats) -> Floats:
    """`positions` are the sample's."""
    if smoother.span is None:
        return np.ones(centres.shape[1])
    radii = _radii_holding(smoother.span, positions, sample.counts, centres)
    if not smoother.is_rival:
        return radii
    if (wide := radii > smoother.widest).any():
        least = _radii_holding(smoother.span / 4, positions, sample.counts, centres[:, wide])
        radii[wide] = np.maximum(least, smoother.widest)
    if len(smoother.terms) == 1:  # a quadratic needs three values, however many rows share each
        (term,), (scale,) = smoother.terms, smoother.scale
        radii = np.fmax(
            radii, 1.5 * np.nan_to_num(sample.gaps_to_values(term, centres[0] * scale)[:, 2], posinf=0) / scale
        )
    return radii


def typical_radius(sample: Sample, smoother: Smoother) -> float:
    """At the median of each term, in the largest group."""
    if smoother.span is None:
        return 1.0
    rows = max(sample.by_group.values(), key=lambda group: group.size)
    positions = smoother.positions(rows.points.columns)
    middle = np.array([quantiles(values, rows.counts, np.array([0.5])) for values in positions])
    return float(window_radii(rows, replace(smoother, is_rival=False), positions, middle)[0])


def rows_in_window(rows: int, smoother: Smoother) -> float:
    """At most, for a bandwidth."""
    return max(rows * min(smoother.span or 1, 1) if smoother.reach == 1 else rows, 1)


def share_groups(groups: list[Integers], rows: int, smoother: Smoother) -> list[list[Integers]]:
    """Runs of groups for the cores to take in turn; one run if there is too little work to share."""
    pairs = sum(map(len, groups)) * rows_in_window(rows, smoother)
    count = min(CORES * math.ceil(pairs / MAX_PAIRS), len(groups)) if pairs > 2 * MAX_PAIRS else 1
    return [groups[len(groups) * run // count : len(groups) * (run + 1) // count] for run in range(count)]


def group_windows(centres: Floats, radii: Floats, rows: int, smoother: Smoother, degree: int) -> list[Integers]:
    """Groups that waste little work on each other's rows, and in which one polynomial basis suits every window."""
    held = rows_in_window(rows, smoother)
    loosest = {0: LOOSEST, 1: 8.0, 2: 2.0}.get(degree, 0.6)

    def is_small(group: Integers) -> bool:
        if len(group) > max(min(2 * GROUP_SIZE, MAX_PAIRS // held), 2 * FEW_PAIRS // rows):
            return False
        spread, own = middle_and_spread(centres[:, group])[1], radii[group] * smoother.reach
        in_ball = min(held * (float((spread + own).max()) / own.mean()) ** len(centres), rows)
        wasted_pairs = len(group) * (in_ball - held)
        # Halving a group saves a small part of this bound, and costs one more scan of the rows and its overhead.
        affordable = wasted_pairs < 12 * (FEW_PAIRS + rows / 4 + 2 * in_ball)
        return bool(affordable and len(group) * in_ball <= 2 * MAX_PAIRS and all(spread <= loosest * radii[group]))

    return _grouped_if_many(centres, is_small)


def shared_rows(positions: Floats, centres: Floats, reaches: Floats) -> tuple[Integers, int]:
    """The rows that may lie in any of a group's windows, and the row nearest to its middle."""
    middle, spread = middle_and_spread(centres)
    distances = squared_distances(positions, middle)[0]
    nearest = int(distances.argmin())
    farthest = np.fmax((spread + reaches * INSIDE**0.5).max() ** 2, distances[nearest])  # so that none is empty
    rows = np.flatnonzero(~(distances > farthest))
    if len(reaches) == 1 or len(rows) * len(reaches) < FEW_PAIRS // 4:
        return rows, nearest
    # That ball can hold twice the rows that the windows do. Single precision finds those, with room for its rounding.
    unit = np.sqrt(farthest)
    factors = distance_factors((centres - middle) / unit)
    factors[:, 0] -= (reaches / unit) ** 2 + 1e-5
    factors, wanted, length = factors.astype(np.float32), rows == nearest, max(FEW_PAIRS // len(reaches), 1024)
    near = expand(positions.take(rows, axis=1) / unit, middle / unit, np.float32)
    for some in (slice(start, start + length) for start in range(0, len(rows), length)):
        wanted[some] |= ~((factors @ near[:, some]).min(axis=0) > 0)
    return rows.compress(wanted), nearest


class Kernel:
    """The weight of each row in each of a group's windows."""

    def __init__(self, name: str, positions: Floats, centres: Floats, reaches: Floats) -> None:
        self.of_slack, self._rows = KERNELS[name], expand(positions, centres[:, :1])
        self._factors = distance_factors(centres - centres[:, :1]) / (-INSIDE * reaches[:, None] ** 2)
        self._factors[:, 0] += 1

    def slack(self, rows: slice = slice(None), precision: Precision = np.float64) -> Floats:
        """1 − r², which is positive just for the rows in a window, in any precision."""
        slack: Floats = (self._factors @ self._rows[:, rows]).astype(precision, copy=False)
        return slack.clip(0.0, 1.0, out=slack)

    def weights(self, rows: slice = slice(None)) -> Floats:
        return self.of_slack(self.slack(rows))
