"""Cut the windows into blocks that share their rows, and spread the blocks over threads.

Nothing here can change an answer. A block's fit of a window is kept only if it is well conditioned, and then it is
that window's own fit but for rounding. Any other window is fitted again as a block of one.
"""

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers, joined
from locallogit.engine.local.basis import Basis
from locallogit.engine.local.fit import WindowFits, fit_block
from locallogit.engine.local.neighbours import (
    CACHED_PAIRS,
    find_neighbours,
    halve_until,
    middle_and_spread,
    squared_distances_from,
    window_radii,
)
from locallogit.engine.local.points import Points, members
from locallogit.engine.local.regressions import Regressions
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.threads import map_in_threads

BLOCK_WINDOWS = 16  # fewer share too little, and more waste work on each other's rows
MAX_PAIRS = 2**21  # of a window and a row, held at once
SMALL_PAIRS = 2**20  # with fewer, Python's own work keeps the threads waiting for each other
FARTHEST = 1e120  # a centre's squared distances must stay finite


@np.errstate(all="ignore")  # an empty or separated window overflows on its way to being marked so
def fit_windows(
    rows: Observations, smoother: Smoother, basis: Basis, centres: Points, variance: str, *, is_trial: bool
) -> WindowFits:
    """A fit at each centre, among the rows of its group. `variance` names the rule for the covariance."""
    at = smoother.positions(centres.columns).clip(-FARTHEST, FARTHEST)
    if centres.groups is None:
        return _fit_in_blocks(rows, smoother, basis, at, variance, is_trial)
    parts, by_group = [], members(centres.groups)
    for index, (group, windows) in enumerate(by_group.items()):
        matching = np.flatnonzero(rows.groups == group)
        with progress.part(index, len(by_group)):
            own_rows = rows.take(matching if len(matching) else slice(1))
            parts.append(_fit_in_blocks(own_rows, smoother, basis, at[:, windows], variance, is_trial))
        parts[-1].usable &= len(matching) > 0  # a group that training never saw
    return _in_order(parts, list(by_group.values()))


def _fit_in_blocks(
    rows: Observations, smoother: Smoother, basis: Basis, centres: Floats, variance: str, is_trial: bool
) -> WindowFits:
    positions = smoother.positions(rows.matrix.T)
    with progress.part(0, 8):
        radii = window_radii(rows, smoother, positions, centres)

    def fit(block: Integers) -> WindowFits:
        own = centres[:, block]
        is_one_of_many = len(block) == 1 < len(radii)  # then even its radius must owe nothing to the others
        own_radii = window_radii(rows, smoother, positions, own) if is_one_of_many else radii[block]
        neighbours = find_neighbours(rows, smoother, positions, own, own_radii)
        fits, is_ill_conditioned = fit_block(Regressions(neighbours, smoother, basis, is_trial=is_trial), variance)
        for window in np.flatnonzero(is_ill_conditioned)[:, None]:
            fits.put(window, fit(block[window]))
        return fits

    blocks = _blocks(positions, centres, radii, smoother, basis)
    is_large = len(rows) * len(radii) > 16 * CACHED_PAIRS
    with progress.between(1 / 8, 1):
        return _in_order(map_in_threads(fit, blocks, parallel=is_large), blocks)


def _blocks(positions: Floats, centres: Floats, radii: Floats, smoother: Smoother, basis: Basis) -> list[Integers]:
    stride = positions.shape[1] // 1_000 + 1
    some_rows = np.ascontiguousarray(positions[:, ::stride])
    # A block shares one polynomial, whose high powers are ill conditioned far from their origin.
    most_radii_apart = 8 / max(basis.degrees.max(), 1) ** 2

    def is_small(block: Integers) -> bool:
        middle, spread = middle_and_spread(centres[:, block])
        if (spread > most_radii_apart * radii[block]).any():
            return False
        ball = (spread + radii[block] * smoother.reach).max()
        pairs = len(block) * stride * (np.count_nonzero(squared_distances_from(middle, some_rows) < ball**2) + 1)
        return bool(pairs <= (MAX_PAIRS if len(block) <= BLOCK_WINDOWS else SMALL_PAIRS))

    return halve_until(centres, is_small)


def _in_order(parts: list[WindowFits], windows: list[Integers]) -> WindowFits:
    return joined(parts).take(np.argsort(np.concatenate(windows)))
