"""Which rows lie in each window, and with what weight. Windows are handled in groups that share their rows."""

from collections.abc import Callable

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import KERNELS, Smoother
from locallogit.engine.threads import map_in_threads

MIN_ROWS = 5
INSIDE = 1 - 1e-10  # a row on the window's edge stays outside, however its distance was rounded
GROUP_SIZE = 32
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


def middle_and_spread(centres: Floats) -> tuple[Floats, Floats]:
    """The middle of a group, and each centre's distance from it."""
    middle = centres.mean(axis=1, keepdims=True)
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


def _nth_least(values: Floats, counts: Floats | None, nth: float) -> Floats:
    if counts is None:
        return np.partition(values, int(nth) - 1, axis=1)[:, int(nth) - 1]
    order = np.argsort(values, axis=1)
    place = np.minimum((np.cumsum(counts[order], axis=1) < nth).sum(axis=1), values.shape[1] - 1)
    each = np.arange(len(values))
    return values[each, order[each, place]]


def _radius_past_ties(positions: Floats, counts: Floats | None, centre: Floats) -> float:
    """The least distance to a row that leaves MIN_ROWS strictly inside."""
    distances = squared_distances(positions, centre)
    needed = _nth_least(distances, counts, min(MIN_ROWS, distances.size) if counts is None else MIN_ROWS)[0]
    beyond = distances[distances * INSIDE**2 > needed]
    return float(np.sqrt(beyond.min() if beyond.size else 4 * needed or 1.0))


def _span_radii(positions: Floats, counts: Floats | None, centres: Floats, nth: float) -> Floats:
    """Each centre's distance to its nth nearest row."""
    ring, ring_counts, inner = positions, counts, 0.0
    if centres.shape[1] > 2 and positions.shape[1] * centres.shape[1] > FEW_PAIRS:
        # By the triangle inequality, only rows in a ring about the group's middle can be any centre's nth.
        middle, spread = middle_and_spread(centres)
        distances = squared_distances(positions, middle)
        radius, margin = np.sqrt(_nth_least(distances, counts, nth)[0]), 2 * spread.max()
        is_inner = distances[0] < max(radius * (1 - 1e-6) - margin, 0) ** 2
        rows = np.flatnonzero(~is_inner & (distances[0] <= (radius * (1 + 1e-6) + margin) ** 2))
        ring, ring_counts = positions.take(rows, axis=1), None if counts is None else counts[rows]
        inner = float(np.count_nonzero(is_inner) if counts is None else counts @ is_inner)
    squared_radii = np.empty(centres.shape[1])
    inside = np.full(centres.shape[1], inner)
    batch = max(FEW_PAIRS // ring.shape[1], 1)
    for start in range(0, centres.shape[1], batch):
        some = slice(start, start + batch)
        distances = squared_distances(ring, centres[:, some])
        squared_radii[some] = _nth_least(distances, ring_counts, nth - inner)
        if inner < MIN_ROWS:
            is_inside = distances < squared_radii[some, None] * INSIDE**2
            inside[some] += count_true(is_inside, ring_counts)
    radii = np.sqrt(squared_radii)
    for tied in np.flatnonzero(inside < MIN_ROWS):
        radii[tied] = _radius_past_ties(positions, counts, centres[:, [tied]])
    return radii


def count_true(mask: np.ndarray, counts: Floats | None) -> Floats:
    if counts is None:
        return np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=float)
    return np.asarray(mask @ counts)


def window_radii(positions: Floats, counts: Floats | None, centres: Floats, span: float | None) -> Floats:
    dimensions, rows = positions.shape
    if span is None or dimensions == 0:
        return np.ones(centres.shape[1])
    size = rows if counts is None else counts.sum()
    nth = max(np.floor(min(span, 1) * size + 1e-9), 1)
    groups = group_nearby(centres, lambda group: len(group) <= max(GROUP_SIZE, FEW_PAIRS // rows))
    radii = np.empty(centres.shape[1])
    radii[np.concatenate(groups)] = np.concatenate(
        map_in_threads(
            lambda group: _span_radii(positions, counts, centres[:, group], nth),
            groups,
            parallel=rows * centres.shape[1] > MAX_PAIRS,
        )
    )
    return radii * float(max(span, 1) ** (1 / dimensions))


def typical_radius(sample: Sample, smoother: Smoother) -> float:
    """The median over the rows, near enough."""
    if smoother.span is None:
        return 1.0
    rows = sample.thinned(4_000)
    positions, centres = (smoother.positions(some.points.columns) for some in (rows, rows.thinned(64)))
    return float(np.median(window_radii(positions, rows.counts, centres, smoother.span)))


def group_windows(centres: Floats, radii: Floats, rows: int, smoother: Smoother, degree: int) -> list[Integers]:
    """Groups that waste little work on each other's rows, and in which one polynomial basis suits every window."""
    rows_in_window = max(rows * min(smoother.span or 1, 1) if smoother.reach == 1 else rows, 1)
    loosest = {0: 30.0, 1: 30.0, 2: 4.0}.get(degree, 0.6)

    def is_small(group: Integers) -> bool:
        if len(group) > max(min(2 * GROUP_SIZE, MAX_PAIRS // rows_in_window), 2 * FEW_PAIRS // rows):
            return False
        spread = float((middle_and_spread(centres[:, group])[1] / radii[group]).max())
        shared_rows = min(rows_in_window * (1 + spread / smoother.reach) ** len(centres), rows)
        wasted_pairs = len(group) * (shared_rows - rows_in_window)
        # Halving a group saves about a third of its waste, and costs one more scan of the rows and its overhead.
        affordable = wasted_pairs < 3 * (2 * FEW_PAIRS + rows / 4 + 2 * shared_rows)
        return spread <= loosest and affordable and len(group) * shared_rows <= 2 * MAX_PAIRS

    return group_nearby(centres, is_small)


def shared_rows(positions: Floats, centres: Floats, reaches: Floats) -> tuple[Integers, int]:
    """The rows that may lie in any of a group's windows, and the row nearest to its middle."""
    middle, spread = middle_and_spread(centres)
    distances = squared_distances(positions, middle)[0]
    return np.flatnonzero(distances <= (spread + reaches).max() ** 2), int(distances.argmin())


def kernel_weights(positions: Floats, centres: Floats, reaches: Floats, kernel: str) -> Floats:
    """Shape (centres, rows). Expanding the square makes it one matrix product; a near origin keeps that accurate."""
    middle = centres.mean(axis=1, keepdims=True)
    centres = centres - middle
    rows = np.ones((len(positions) + 2, positions.shape[1]))
    np.subtract(positions, middle, out=rows[2:])
    np.einsum("tr,tr->r", rows[2:], rows[2:], out=rows[1])
    squared_reaches = reaches**2 * INSIDE
    factors = np.vstack([squared_reaches - np.square(centres).sum(axis=0), -np.ones(len(reaches)), 2 * centres])
    slack = (factors / squared_reaches).T @ rows
    return KERNELS[kernel](np.maximum(slack, 0, out=slack))
