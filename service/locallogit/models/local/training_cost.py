"""Roughly what it costs to train a local model, in seconds of one core."""

import numpy as np

from locallogit.encoding.learning import TrainingSet
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.selection.search import MAX_CHOSEN_TERMS, SPANS
from locallogit.errors import Refusal
from locallogit.models.additive.kind import seconds_to_fit_curves
from locallogit.models.local.cost import GROUP_SECONDS
from locallogit.models.local.expansion import ChosenEncoding
from locallogit.schemas.kinds.local import LocalOptions

SEARCHED_WINDOWS = 40  # in the default search
SCORED_CELL_SECONDS = 2.5e-7  # for each row and term of a window that is tried
MOST_SCORED_ROWS = 100_000  # more are condensed
SURFACE_ROW_SECONDS = 3e-5
MATCH_HINT = "Match on a column of few values. For repeated rows of one subject, give its column as `cluster`."


def seconds_to_choose_windows(training: TrainingSet[LocalOptions]) -> float:
    rows, options = training.observations, training.options
    tried = SEARCHED_WINDOWS if options.bandwidth is None and options.span is None else 0
    if asked := options.selection:
        tried = asked.folds * asked.repeats * len([*(asked.bandwidths or ()), *(asked.spans or ())] or SPANS)
    terms = min(len(training.encoding.inputs), MAX_CHOSEN_TERMS)
    scored = min(len(rows), MOST_SCORED_ROWS) / (asked.folds if asked else 1)
    seconds = tried * scored * terms * SCORED_CELL_SECONDS
    if isinstance(training.encoding, ChosenEncoding):
        seconds += seconds_to_fit_curves(rows)
    return seconds + _seconds_for_groups(training, tried) + bool(options.tolerance) * len(rows) * SURFACE_ROW_SECONDS


def _seconds_for_groups(training: TrainingSet[LocalOptions], tried: int) -> float:
    """Each group of `match` is a model of its own."""
    rows, names = training.observations, training.encoding.matched
    if rows.groups is None:
        return 0.0
    sizes = np.bincount(rows.groups, rows.repeats)
    groups = int(np.count_nonzero(sizes))
    column = max(names, key=lambda name: len(np.unique(training.table.columns[name].values)))
    parted = f"`match` on {', '.join(names)} parts the rows into {groups:,} groups"
    if sizes[sizes < MIN_ROWS].sum() > rows.size / 2:
        detail = f"{parted}, and most rows are in a group of under {MIN_ROWS}, which can have no window."
        raise Refusal("limit_exceeded", detail, hint=MATCH_HINT, column=column)
    seconds = tried * groups * GROUP_SECONDS
    training.limits.refuse_if_slow(seconds, f"{parted}, so choosing a window", f"Give `span`. {MATCH_HINT}", column)
    return seconds
