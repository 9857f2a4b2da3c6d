"""Roughly what a local model's predictions cost, in seconds of one core."""

import numpy as np

from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.queries import distinct_windows
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations

ROW_SECONDS = 3e-9  # to find whether a row is in a window
CELL_SECONDS = 1e-8  # for each column of a row that is
GROUP_SECONDS = 7e-4  # for each group of `match` that has a query
CHECK_FACTOR = 1.4
FEW_QUERIES = 64  # are not worth searching for ties
SHARED_SEARCH = 10  # past those few, so many windows find their rows for the cost of one
SAMPLE_ROWS, SAMPLE_QUERIES = 256, 32


def seconds_to_fit_windows(predictor: Predictor, queries: Points, is_checked: bool) -> float:
    """`is_checked` adds the bias check and any rival."""
    rows, seconds = predictor.rows, 0.0
    groups = 1 if rows.groups is None else rows.groups[:: len(rows) // 1_000 + 1].max() + 1
    for smoother in predictor.smoothers if is_checked else [predictor.smoother]:
        windows = len(queries) if smoother.terms else 1
        if windows > FEW_QUERIES:
            windows = int(distinct_windows(queries, smoother).max()) + 1
        searches = min(windows, FEW_QUERIES + windows / SHARED_SEARCH)
        cells = windows * _share_inside(rows, smoother, queries) * basis_for(rows, smoother).model_size
        seconds += len(rows) / groups * (searches * ROW_SECONDS + cells * CELL_SECONDS)
        seconds += 0 if queries.groups is None else min(windows, groups) * GROUP_SECONDS
    return float(seconds * (CHECK_FACTOR if is_checked else 1))


@np.errstate(all="ignore")  # a query may be too far away to measure
def _share_inside(rows: Observations, smoother: Smoother, queries: Points) -> float:
    """Of the rows, in the average query's window."""
    if smoother.span or not len(queries):
        return min(smoother.span or 0, 1)
    positions = smoother.positions(rows.matrix[:: len(rows) // SAMPLE_ROWS + 1].T)
    centres = smoother.positions(queries.columns[:, :: len(queries) // SAMPLE_QUERIES + 1])
    squares = np.square(positions[:, None] - centres[:, :, None]).sum(axis=0)
    return float(np.mean(squares < smoother.reach**2))
