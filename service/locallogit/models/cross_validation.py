"""Out-of-fold log-odds, for one model or for several on the same folds.

A fold's model is trained afresh with the options as they were requested, so it chooses its own penalty and window.
Only the encoding (levels, knots, polynomial bases) is shared, and that learns nothing from the outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats, Integers
from locallogit.engine.folds import assign_folds, split_counts
from locallogit.engine.sample import Sample
from locallogit.engine.threads import map_in_threads
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.encoding import Queries
from locallogit.models.observations import Observations
from locallogit.schemas.evaluation import BasisOptions

CELLS_WORTH_THREADS = 200_000


@dataclass(frozen=True)
class Contender:
    """A model, the rows that it can read, and the place of each among the cases of all the models together."""

    model: Model
    observations: Observations
    cases: Integers

    def log_odds(self, model: Model, rows: Integers | None = None) -> Floats:
        """What `model`, which is this one or a refit of it, says of these observations. NaN is no answer."""
        seen = self.observations
        matrix = seen.matrix if rows is None else seen.matrix.T.take(rows, axis=1).T
        complete = np.ones(len(matrix), dtype=bool)
        return model.log_odds(Queries(matrix, _take(seen.offset, rows), _take(seen.groups, rows), complete, ~complete))

    def refit(self, counts: Floats, limits: Limits) -> Model:
        """The model trained on its observations, each counted as `counts` says."""
        seen, rows = self.observations, np.flatnonzero(counts)
        sampling = _take(seen.sampling, rows)
        part = replace(
            seen,
            matrix=seen.matrix.T.take(rows, axis=1).T,
            offset=_take(seen.offset, rows),
            outcome=seen.outcome[rows],
            counts=None if seen.counts is None else counts[rows],
            sampling=None if sampling is None else sampling / sampling.mean(),
            groups=_take(seen.groups, rows),
            clusters=_take(seen.clusters, rows),
            source_rows=seen.source_rows[rows],
            trials=None,  # a fold takes some of a row's trials, and leaves plain counts
        )
        # A surface would stay within its tolerance of the exact answers, and take longer to build than they do.
        options = self.model.options.model_copy(update={"tolerance": None})
        return self.model.train(self.model.encoding, part, options, limits)


@dataclass(frozen=True)
class OutOfFold:
    """The last axis of every array runs over portions, which are the cases unless counts were shared among folds."""

    cases: Integers
    sample: Sample
    folds: Integers  # (repeats, portions)
    log_odds: Floats  # (models, repeats, portions)
    null_log_odds: Floats  # (repeats, portions)


def cross_validate(contenders: Sequence[Contender], cases: Sample, options: BasisOptions, limits: Limits) -> OutOfFold:
    origin: Integers = np.arange(len(cases.outcome))
    sample = cases
    if cases.clusters is None and cases.counts.max() > 1:
        origin, counts = split_counts(cases.counts)
        sample = replace(cases.take(origin), counts=counts)
    _refuse_if_too_large(len(contenders), len(origin), options, limits)

    random = np.random.default_rng(options.seed)
    folds = np.array(
        [assign_folds(sample.outcome, sample.clusters, options.folds, random) for _ in range(options.repeats)]
    )
    null_log_odds = np.array([_null_log_odds(sample, fold) for fold in folds])
    log_odds = np.full((len(contenders), *folds.shape), np.nan)

    def score_fold(task: tuple[int, int, int]) -> None:
        index, repeat, fold = task
        contender, tested = contenders[index], np.flatnonzero(folds[repeat] == fold)
        withheld = np.bincount(origin[tested], sample.counts[tested], len(cases.counts))
        remaining = cases.counts - withheld
        remaining[remaining < 1e-9 * cases.counts] = 0
        rows = np.flatnonzero(withheld[contender.cases])
        if not len(rows):
            return
        try:
            refitted = contender.refit(remaining[contender.cases], limits)
        except Refusal as refusal:
            detail = f"`{contender.model.fit.formula}` cannot be refitted without fold {fold + 1}: {refusal.detail}"
            raise Refusal(refusal.code, detail, hint=refusal.hint, column=refusal.column) from refusal
        answers = np.full(len(cases.counts), np.nan)
        answers[contender.cases[rows]] = contender.log_odds(refitted, rows)
        log_odds[index, repeat, tested] = answers[origin[tested]]

    tasks = list(np.ndindex(len(contenders), options.repeats, int(folds.max()) + 1))
    largest = max(contender.observations.matrix.size for contender in contenders)
    map_in_threads(score_fold, tasks, parallel=largest > CELLS_WORTH_THREADS)
    return OutOfFold(origin, sample, folds, log_odds, null_log_odds)


def _null_log_odds(sample: Sample, fold: Integers) -> Floats:
    """For each row, the odds of the event in all the other folds."""
    events, others = (np.bincount(fold, sample.weights * side) for side in (sample.outcome, ~sample.outcome))
    if min(np.count_nonzero(events), np.count_nonzero(others)) < 2:
        unit = "rows" if sample.clusters is None else "clusters"
        raise Refusal(
            "invalid_outcome",
            f"Cross-validation needs each outcome in at least two {unit}, so that every refit has seen both.",
            hint="Score a held-out `dataset_id`, or the training rows with `in_sample`.",
        )
    log_odds: Floats = np.log((events.sum() - events) / (others.sum() - others))
    return log_odds[fold]


def _refuse_if_too_large(models: int, rows: int, options: BasisOptions, limits: Limits) -> None:
    refits, answers = models * options.repeats * min(options.folds, rows), models * options.repeats * rows
    if refits > limits.max_refits:
        detail = f"This cross-validation needs {refits:,} fits, and the limit is {limits.max_refits:,}."
        raise Refusal("limit_exceeded", detail, hint="Ask for fewer `folds` or `repeats`.")
    if answers > limits.max_scored_rows:
        detail = f"This cross-validation scores {answers:,} rows in all, and the limit is {limits.max_scored_rows:,}."
        raise Refusal("limit_exceeded", detail, hint="Ask for fewer `repeats`, or score a held-out `dataset_id`.")


def _take(values: NDArray[Any] | None, rows: Integers | None) -> NDArray[Any] | None:
    return values if values is None or rows is None else values[rows]
