"""Roughly what it costs to train a local model, in seconds of one core."""

from math import comb

import numpy as np

from locallogit.encoding.learning import TrainingSet
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.selection.binning import MAX_ROWS
from locallogit.engine.local.selection.k_fold import FINENESS
from locallogit.engine.local.selection.search import MAX_CHOSEN_TERMS, SPANS
from locallogit.errors import Refusal
from locallogit.models.additive.kind import seconds_to_fit_curves
from locallogit.models.local.cost import GROUP_SECONDS
from locallogit.models.local.expansion import ChosenEncoding
from locallogit.schemas.kinds.local import LocalOptions

PAIR_SECONDS, PRODUCT_SECONDS = 2e-8, 2e-10  # for a row in a window, and for each product of two of its columns
CONDENSED_ROWS = 15_000  # of two columns
WIDE_COLUMNS = 30  # of a window; past this, or past MAX_CHOSEN_TERMS, the cost is the formula's and not the data's
SURFACE_ROW_SECONDS = 5e-5
MATCH_HINT = "Match on a column of few values. For repeated rows of one subject, give its column as `cluster`."


def seconds_to_choose_windows(training: TrainingSet[LocalOptions]) -> float:
    rows, options = training.observations, training.options
    numbers = [name for name, column in training.encoding.inputs.items() if not column.has_levels]
    terms = len(options.smooth or (numbers if options.selection else numbers[:2]))
    tried = 10 + 8 * terms if options.bandwidth is None and options.span is None else 0
    if asked := options.selection:
        tried = asked.folds * asked.repeats * len([*(asked.bandwidths or ()), *(asked.spans or ())] or SPANS)
    seconds = _seconds_for_groups(training, tried) + _seconds_to_try(training, tried, terms)
    if isinstance(training.encoding, ChosenEncoding):
        seconds += seconds_to_fit_curves(rows)
    return seconds + bool(options.tolerance) * len(rows) * SURFACE_ROW_SECONDS


def _seconds_to_try(training: TrainingSet[LocalOptions], tried: int, terms: int) -> float:
    """Rows that lie close together share a window, and in more terms fewer do."""
    encoding, asked = training.encoding, training.options.selection
    rows = min(len(training.observations), CONDENSED_ROWS if len(encoding.inputs) <= 2 else MAX_ROWS)
    windows = min(8 * 2.5 ** min(terms, 20) * (FINENESS if asked else 1), rows / (asked.folds if asked else 1))
    if isinstance(encoding, ChosenEncoding):  # which tries windows only while they are narrow
        return tried * rows * windows * PAIR_SECONDS
    columns = len(encoding.design.column_names) + (comb(terms + 1, 2) if training.options.degree == 2 else 0)
    seconds = tried * rows * windows * (PAIR_SECONDS + PRODUCT_SECONDS * columns**2)
    if terms > MAX_CHOSEN_TERMS:
        hint = "Give `span`, name fewer terms in `smooth`, or leave both out for the default choice."
        training.limits.refuse_if_slow(seconds, f"Choosing a window in {terms} terms", hint)
    elif columns > WIDE_COLUMNS:
        column = max(encoding.inputs, key=lambda name: len(encoding.inputs[name].levels))
        hint = f"Give `span`, or move a category such as {column} from the formula to `match`."
        training.limits.refuse_if_slow(seconds, f"Choosing a window of {columns} columns", hint, column)
    return seconds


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
