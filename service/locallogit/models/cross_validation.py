"""Out-of-fold log-odds, for one model or for several on the same folds.

A fold's model is trained afresh with the options as they were requested, so it chooses its own penalty and window.
Only the encoding (levels, knots, polynomial bases) is shared, and that learns nothing from the outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit import progress
from locallogit.arrays import Floats, Integers
from locallogit.encoding.encoding import Queries
from locallogit.encoding.observing import Observations
from locallogit.engine.outcome_sample import OutcomeSample
from locallogit.engine.scoring.folds import assign_folds, split_counts
from locallogit.engine.scoring.metrics import totals_by
from locallogit.engine.threads import map_in_threads
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.warm_refits import WarmRefits
from locallogit.schemas.evaluation import BasisOptions

CELLS_WORTH_THREADS = 200_000
ROWS_WORTH_A_SURFACE = 100_000
BATCH_FOLDS, BATCH_CELLS = 20, 2**25  # the folds of a batch hold a count for every row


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
        if not len(rows):
            raise Refusal("invalid_request", "All of its rows are in that fold.")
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
        options = self.model.options
        if len(rows) < ROWS_WORTH_A_SURFACE:  # it would take longer to build than the exact answers that it stands for
            options = options.model_copy(update={"tolerance": None})
        return self.model.train(self.model.encoding, part, options, limits)


@dataclass(frozen=True)
class Answers:
    """The last axis of every array runs over portions, which are the cases unless counts were shared among folds."""

    cases: Integers  # that each portion comes from
    sample: OutcomeSample
    folds: Integers | None  # (repeats, portions)
    log_odds: Floats  # (models, repeats, portions)
    null_log_odds: Floats  # (repeats, portions)


def cross_validate(
    contenders: Sequence[Contender], cases: OutcomeSample, options: BasisOptions, limits: Limits
) -> Answers:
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
    tasks = list(np.ndindex(options.repeats, int(folds.max()) + 1))
    size = int(np.clip(BATCH_CELLS // len(cases.counts), 1, BATCH_FOLDS))
    batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    for index, contender in enumerate(contenders):
        run = _Run(contender, origin, sample.counts, folds, limits)
        for number, batch in enumerate(batches):
            with progress.part(index * len(batches) + number, len(contenders) * len(batches)):
                run.score(batch, out=log_odds[index])
    return Answers(origin, sample, folds, log_odds, null_log_odds)


class _Run:
    """One model's way through the folds. `origin`, `counts` and each row of `folds` run over the portions."""

    def __init__(self, contender: Contender, origin: Integers, counts: Floats, folds: Integers, limits: Limits) -> None:
        self._contender, self._counts, self._folds, self._limits = contender, counts, folds, limits
        self._warm = WarmRefits.of(contender.model, contender.observations)
        self._size = len(contender.cases)
        row_of_case = np.full(origin[-1] + 1, self._size)  # past the end, for a case that only other models can read
        row_of_case[contender.cases] = np.arange(self._size)
        self._rows = row_of_case[origin]

    def score(self, batch: list[tuple[int, ...]], out: Floats) -> None:
        """Fill in the log-odds of each (repeat, fold) of the batch."""
        contender, size = self._contender, self._size
        remaining = np.empty((len(batch), size))
        for counts, (repeat, fold) in zip(remaining, batch, strict=True):
            counts[:] = totals_by(self._rows, self._counts * (self._folds[repeat] != fold), size)[:size]
        refitted = self._warm.refit(remaining) if self._warm else [None] * len(batch)

        def score_fold(index: int) -> None:
            repeat, fold = batch[index]
            tested = np.flatnonzero((self._folds[repeat] == fold) & (self._rows < size))
            if len(rows := self._rows[tested]):
                model = refitted[index] or self._refit(remaining[index], fold)
                is_new = np.append(True, rows[1:] != rows[:-1])  # a row's portions lie together, and need one answer
                out[repeat, tested] = contender.log_odds(model, rows[is_new])[np.cumsum(is_new) - 1]

        map_in_threads(score_fold, range(len(batch)), parallel=contender.observations.matrix.size > CELLS_WORTH_THREADS)

    def _refit(self, counts: Floats, fold: int) -> Model:
        try:
            return self._contender.refit(counts, self._limits)
        except Refusal as refusal:
            formula = self._contender.model.fit.formula
            detail = f"`{formula}` cannot be refitted without fold {fold + 1}. {refusal.detail}"
            raise Refusal(refusal.code, detail, hint=refusal.hint, column=refusal.column) from refusal


def _null_log_odds(sample: OutcomeSample, fold: Integers) -> Floats:
    """For each row, the odds of the event in all the other folds."""
    events, others = (np.bincount(fold, sample.weights * side) for side in (sample.outcome, ~sample.outcome))
    if min(np.count_nonzero(events), np.count_nonzero(others)) < 2:
        raise Refusal(
            "invalid_outcome",
            "Cross-validation needs each outcome in at least two rows or clusters, so that every refit sees both.",
            hint="Score a held-out `dataset_id`, or the training rows with `in_sample`.",
        )
    elsewhere = ~np.eye(len(events), dtype=bool)
    log_odds: Floats = np.log(elsewhere @ events) - np.log(elsewhere @ others)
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
