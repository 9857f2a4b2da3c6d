"""Dealing rows into folds for cross-validation."""

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers

MAX_PORTIONS = 500_000  # besides one for each row


def assign_folds(outcome: Booleans, clusters: Integers | None, folds: int, seed: int | np.random.Generator) -> Integers:
    """The fold of each row. Events are spread evenly, and a cluster stays whole.

    With fewer rows or clusters than `folds`, each is a fold of its own and the last folds are empty.
    """
    random = np.random.default_rng(seed)
    if clusters is None:
        turns = (np.arange(len(outcome)) % folds).astype(np.int16)
        events = np.count_nonzero(outcome)
        fold = np.empty_like(turns)
        fold[outcome], fold[~outcome] = random.permutation(turns[:events]), random.permutation(turns[events:])
        return fold

    sizes, event_counts = np.bincount(clusters), np.bincount(clusters, outcome)
    shuffled = random.permutation(np.flatnonzero(sizes))
    alike_together = shuffled[np.lexsort((-sizes[shuffled], -event_counts[shuffled]))]
    # Each run of `folds` similar clusters gives one to every fold, in an order of its own.
    folds = min(folds, len(shuffled))
    runs = np.tile(np.arange(folds, dtype=np.int16), (-(-len(shuffled) // folds), 1))
    fold_of_cluster = np.zeros(len(sizes), dtype=np.int16)
    fold_of_cluster[alike_together] = random.permuted(runs, axis=1).ravel()[: len(shuffled)]
    return fold_of_cluster[clusters]


def split_counts(counts: Floats) -> tuple[Integers, Floats]:
    """Cut counted rows into portions that folds can share out: the row of each portion, and its count.

    A row that stands for 50 people must not leave the training data all at once. A portion is one person, until
    there are so many that handing out several at a time makes no difference to a fit.
    """
    portions = np.ceil(counts).astype(np.intp) if counts.sum() <= MAX_PORTIONS else _rationed(counts)
    rows = np.repeat(np.arange(len(counts)), portions)
    return rows, counts[rows] / portions[rows]


def _rationed(counts: Floats) -> Integers:
    """Half the portions go by count and half by row, so that a rare outcome's few cases still come one at a time."""
    shares = MAX_PORTIONS / 2 * (counts / counts.sum() + 1 / len(counts))
    portions: Integers = np.ceil(np.minimum(counts, shares)).astype(np.intp)
    return portions
