"""Out-of-fold log-odds, for one model or for several on the same folds.

A fold's model is trained afresh with the options as they were requested, so it chooses its own penalty and window.
Only the encoding (levels, knots, polynomial bases) is shared, and that learns nothing from the outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers
from locallogit.encoding.encoding import Queries
from locallogit.encoding.learning import TrainingSet
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.folds import assign_folds, split_counts
from locallogit.engine.scoring.metrics import totals_by
from locallogit.errors import Refusal, refuse_if_over
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.kinds import kind_of
from locallogit.schemas.evaluation import BasisOptions
from locallogit.tables.table import Table
from locallogit.threads import map_in_threads

CELLS_WORTH_THREADS = 200_000


@dataclass(frozen=True)
class Contender:
    """A model, the table's rows that it can read, and the place of each among the cases of all the models together."""

    model: Model
    table: Table
    observations: Observations
    cases: Integers

    def seconds(self, folds: int, limits: Limits) -> float:
        """Roughly what a cross-validation costs."""
        model, rows = self.model, self.observations
        fit = kind_of(model).seconds_to_train(TrainingSet(self.table, model.encoding, rows, model.options, limits))
        return (folds - 1) * fit + model.seconds_to_predict(Queries.of(rows), None)

    def refit(self, counts: Floats, limits: Limits) -> Model:
        """The model trained on its observations, each counted as `counts` says."""
        model, rows = self.model, np.flatnonzero(counts)
        if not len(rows):
            raise Refusal("invalid_request", "All of its rows are in that fold.")
        part = self.observations.take(rows)
        part = replace(
            part,
            counts=None if part.counts is None else counts[rows],
            sampling=None if part.sampling is None else part.sampling / part.sampling.mean(),
            trials=None,  # a fold takes some of a row's trials, and leaves plain counts
        )
        return kind_of(model).refit(model, TrainingSet(self.table, model.encoding, part, model.options, limits))


@dataclass(frozen=True)
class Answers:
    """The last axis of every array runs over portions, which are the cases unless counts were shared among folds."""

    sample: Observations
    folds: Integers | None  # (repeats, portions)
    log_odds: Floats  # (models, repeats, portions)
    null_log_odds: Floats  # (repeats, portions)


def cross_validate(
    contenders: Sequence[Contender], cases: Observations, options: BasisOptions, limits: Limits
) -> Answers:
    origin: Integers = np.arange(len(cases.outcome))
    sample = cases
    if cases.clusters is None and cases.repeats.max() > 1:
        origin, counts = split_counts(cases.repeats)
        sample = replace(cases.take(origin), counts=counts)
    _refuse_if_too_large(len(contenders), len(origin), options, limits)

    random = np.random.default_rng(options.seed)
    folds = np.array(
        [assign_folds(sample.outcome, sample.clusters, options.folds, random) for _ in range(options.repeats)]
    )
    null_log_odds = np.array([_null_log_odds(sample, fold) for fold in folds])
    log_odds = np.full((len(contenders), *folds.shape), np.nan)
    costs = np.cumsum([0, *(contender.seconds(folds.max() + 1, limits) + 1e-3 for contender in contenders)])
    progress.expect(options.repeats * costs[-1])
    for index, contender in enumerate(contenders):
        with progress.between(*costs[index : index + 2] / costs[-1]):
            log_odds[index] = _out_of_fold(contender, origin, sample.repeats, folds, limits)
    return Answers(sample, folds, log_odds, null_log_odds)


def _out_of_fold(contender: Contender, origin: Integers, counts: Floats, folds: Integers, limits: Limits) -> Floats:
    """One model's log-odds. They, `counts` and each row of `folds` run over the portions, whose cases are `origin`."""
    size = len(contender.cases)
    row_of_case = np.full(origin[-1] + 1, size)  # past the end, for a case that only other models can read
    row_of_case[contender.cases] = np.arange(size)
    rows, log_odds = row_of_case[origin], np.full(folds.shape, np.nan)
    fitting = 0.5 if contender.model.has_windows else 0.9  # of a fold's time

    def score_fold(task: tuple[int, ...]) -> None:
        repeat, fold = task
        is_left_out = folds[repeat] == fold
        tested = np.flatnonzero(is_left_out & (rows < size))
        if not len(tested):
            return
        try:
            with progress.between(0, fitting):
                model = contender.refit(totals_by(rows, counts * ~is_left_out, size)[:size], limits)
        except Refusal as refusal:
            detail = f"`{contender.model.fit.formula}` cannot be refitted without fold {fold + 1}. {refusal.detail}"
            raise Refusal(refusal.code, detail, hint=refusal.hint, column=refusal.column) from refusal
        distinct, of_portion = np.unique(rows[tested], return_inverse=True)
        with progress.between(fitting, 1):
            log_odds[repeat, tested] = model.log_odds(Queries.of(contender.observations.take(distinct)))[of_portion]

    tasks = list(np.ndindex(len(folds), int(folds.max()) + 1))
    map_in_threads(score_fold, tasks, parallel=contender.observations.matrix.size > CELLS_WORTH_THREADS)
    return log_odds


def _null_log_odds(sample: Observations, fold: Integers) -> Floats:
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
    hint = "Ask for fewer `folds` or `repeats`."
    refuse_if_over(limits.max_refits, refits, f"This cross-validation needs {refits:,} fits", hint)
    hint = "Ask for fewer `repeats`, or score a held-out `dataset_id`."
    refuse_if_over(limits.max_scored_rows, answers, f"This cross-validation scores {answers:,} rows in all", hint)
