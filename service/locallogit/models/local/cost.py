"""Roughly what a local model's predictions cost, in seconds of one core."""

from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.queries import distinct_windows

ROW_SECONDS = 3e-9  # to find whether a row is in a window
CELL_SECONDS = 1e-8  # for each column of a row that is
GROUP_SECONDS = 7e-4  # for each group of `match` that has a query
CHECK_FACTOR = 1.4
USUAL_SPAN = 0.3  # of a window that has a bandwidth
FEW_QUERIES = 64  # are not worth searching for ties


def seconds_to_fit_windows(predictor: Predictor, queries: Points, is_checked: bool) -> float:
    """`is_checked` adds the bias check and any rival."""
    rows, seconds = predictor.rows, 0.0
    groups = 1 if rows.groups is None else rows.groups[:: len(rows) // 1_000 + 1].max() + 1
    for smoother in predictor.smoothers if is_checked else [predictor.smoother]:
        windows = len(queries) if smoother.terms else 1
        if windows > FEW_QUERIES:
            windows = int(distinct_windows(queries, smoother).max()) + 1
        cells = min(smoother.span or USUAL_SPAN, 1) * basis_for(rows, smoother).model_size
        seconds += windows * len(rows) / groups * (ROW_SECONDS + cells * CELL_SECONDS)
        seconds += 0 if queries.groups is None else min(windows, groups) * GROUP_SECONDS
    return float(seconds * (CHECK_FACTOR if is_checked else 1))
