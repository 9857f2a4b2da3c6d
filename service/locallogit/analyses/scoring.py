"""Pairs each outcome with what one or more models predicted for it: in-sample, held-out or cross-validated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import nan
from typing import Any

import numpy as np

from locallogit import progress
from locallogit.analyses.cross_validation import Answers, Contender, cross_validate
from locallogit.analyses.subject import Subject
from locallogit.arrays import Booleans, Floats, Integers, finite
from locallogit.encoding.encoding import Queries
from locallogit.encoding.observing import Reading, read_rows
from locallogit.encoding.omissions import Omission, any_of, describe_causes
from locallogit.encoding.subsets import rows_within
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.observations import BY_ROW, Observations
from locallogit.engine.scoring.metrics import Score, concordance, each_holds_both, expit, log_losses, mean_score
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.models.doubts import population_notices
from locallogit.schemas.common import Notice
from locallogit.schemas.evaluation import Accuracy, Basis, BasisOptions, Count, ScoringHeader, Tally
from locallogit.tables.table import Table

METRICS_ROW_SECONDS = 6e-7
DECIMALS = 10  # of the log-odds: risks that differ only by rounding are ties


@dataclass(frozen=True)
class Forecast:
    """One model's log-odds for a sample, with a row for each repeat of a cross-validation.

    Each score is a mean over the repeats, never the score of averaged predictions, which would be a better model.
    """

    sample: Observations
    log_odds: Floats
    folds: Integers | None = None

    def take(self, rows: Integers) -> "Forecast":
        folds = None if self.folds is None else self.folds[:, rows]
        return Forecast(self.sample.take(rows), self.log_odds[:, rows], folds)

    @cached_property
    def probability(self) -> Floats:
        return expit(self.log_odds)

    @cached_property
    def stacked(self) -> Observations:
        """The sample that lines up with the flattened log-odds. A total over it is a mean over the repeats."""
        repeats = len(self.log_odds)
        if repeats == 1:
            return self.sample
        tiled = self.sample.take(np.tile(np.arange(len(self.sample)), repeats))
        return replace(tiled, counts=tiled.repeats / repeats)

    @cached_property
    def order(self) -> Integers:
        """Sorts the flattened log-odds."""
        return np.argsort(self.log_odds, axis=None)

    @cached_property
    def log_loss(self) -> Score:
        return mean_score(log_losses(self.sample.outcome, self.log_odds).mean(axis=0), self.sample.weights)

    @cached_property
    def brier(self) -> Score:
        return mean_score(((self.sample.outcome - self.probability) ** 2).mean(axis=0), self.sample.weights)

    @cached_property
    def auc(self) -> Score:
        repeats = len(self.log_odds)
        value, influence = 0.0, np.zeros(len(self.sample.outcome))
        for repeat, risk in enumerate(self.log_odds):
            order = self.order if repeats == 1 else np.argsort(risk)
            folds = None if self.folds is None else self.folds[repeat]
            score = concordance(self.sample.outcome, risk, self.sample.weights, order, folds)
            value, influence = value + score.value, influence + score.influence
        return Score(value / repeats, influence / repeats)

    def accuracy(self, level: float) -> Accuracy:
        auc, reach = self.auc.value, nan
        if 1e-12 < auc < 1 - 1e-12:  # DeLong's interval of a perfect AUC is the single point, however few the rows
            error = self.sample.standard_error(self.auc.influence, within_outcomes=True)
            reach = error * pointwise_critical_value(level, self.sample.degrees_of_freedom)
        return Accuracy(
            log_loss=finite(self.log_loss.value),
            brier=finite(self.brier.value),
            auc=finite(auc),
            auc_low=finite(np.maximum(auc - reach, 0)),
            auc_high=finite(np.minimum(auc + reach, 1)),
        )


@dataclass(frozen=True)
class Scoring:
    """The forecasts cover the same cases: those that every model scored in every repeat."""

    header: ScoringHeader
    source_rows: Integers  # the table's row of each case
    forecasts: list[Forecast]
    null_forecast: Forecast
    within: Booleans  # over the table's rows: those that were to be scored
    scored_rows: Booleans  # over the table's rows: whether every model scored all of the row
    unscored_by_model: list[int]

    @property
    def seconds(self) -> float:
        """Roughly what the metrics of the forecasts cost."""
        return sum(forecast.log_odds.size for forecast in self.forecasts) * METRICS_ROW_SECONDS


def rows_to_score(subjects: Sequence[Subject], options: BasisOptions) -> Booleans:
    """The rows in the request's subset and, unless data are held out, in that of every model."""
    first = subjects[0]
    within = rows_within(first.held_out or first.training, options.subset, first.limits)
    for subject in subjects if first.held_out is None else ():
        within &= _rows_to_read(subject, within)
    if not within.any():
        hint = "To score rows outside a model's own subset, give their `dataset_id`, even if it is the same dataset."
        raise Refusal("invalid_request", "No training row lies in all of the subsets.", hint=hint)
    return within


def _rows_to_read(subject: Subject, within: Booleans) -> Booleans:
    """A fold is refitted to all of its training rows, whichever of them are scored."""
    return within if subject.held_out else rows_within(subject.training, subject.model.encoding.options.subset)


def share_for_scoring(subjects: Sequence[Subject], options: BasisOptions) -> float:
    """Of an analysis's time, that `score` is likely to take. The rest goes to the metrics."""
    if any(subject.model.has_windows for subject in subjects):
        return 0.95
    return 0.85 if subjects[0].held_out is None and not options.in_sample else 0.3


def score(subjects: Sequence[Subject], options: BasisOptions) -> Scoring:
    """The models must agree on the outcome and its weighting and, unless data are held out, on their table."""
    first, held_out = subjects[0], subjects[0].held_out
    table = held_out or first.training
    within = rows_to_score(subjects, options)
    readings = [read(subject.model, table, _rows_to_read(subject, within)) for subject in subjects]
    contenders, cases = _pool([subject.model for subject in subjects], table, readings)
    basis: Basis = "held_out" if held_out is not None else "in_sample" if options.in_sample else "cross_validation"
    if basis == "cross_validation":
        answers = cross_validate(contenders, cases, options, first.limits)
    else:
        answers = _as_they_stand(contenders, cases, _null_log_odds(first, contenders[0].observations))
    source_rows = answers.sample.source_rows

    every_row = np.arange(table.rows)
    readable = [np.isin(every_row, contender.observations.source_rows) for contender in contenders]
    answered = [np.isfinite(log_odds).all(axis=0) & within[source_rows] for log_odds in answers.log_odds]
    scored = [rows & ~np.isin(every_row, source_rows[~own]) for rows, own in zip(readable, answered, strict=True)]
    scored_by_all = np.logical_and.reduce(scored)
    omissions = [replace(one, rows=one.rows & within) for reading in readings for one in reading.omissions]
    warnings = _unscored_notices(omissions, scored_by_all, within)
    if held_out is not None:
        warnings += not_held_out_notices(subjects, held_out, scored_by_all)
        for encoding in (subject.model.encoding for subject in subjects):
            notices = population_notices(encoding, encoding.inputs_of(held_out), within)
            warnings += [notice for notice in notices if notice not in warnings]
    else:  # a recalibrated model's parent may have seen these rows, and is not refitted
        warnings += [one for subject in subjects for one in subject.model.fit.warnings if one.code == "not_held_out"]
    header = ScoringHeader(basis=basis, event=first.model.fit.event, conf_level=options.conf_level, warnings=warnings)
    if answers.folds is not None:
        header.folds, header.repeats, header.seed = int(answers.folds.max()) + 1, options.repeats, options.seed

    kept = np.flatnonzero(np.logical_and.reduce(answered))
    sample = answers.sample.take(kept)
    if sample.sampling is not None and len(kept):
        sample = replace(sample, sampling=sample.sampling * (sample.size / sample.total_weight))
    folds = None if answers.folds is None else answers.folds.take(kept, axis=-1)
    if folds is not None and not all(each_holds_both(sample.outcome, fold) for fold in folds):
        detail = "Some folds lack one of the outcomes, so the AUC ranks the risks of different fits together."
        advice = "That makes it too low, for a weak model by far. Ask for fewer `folds`, or go by the log loss."
        header.warnings.append(Notice(code="auc_pooled", detail=f"{detail} {advice}"))
    null_forecast, *forecasts = (
        Forecast(sample, log_odds.take(kept, axis=-1).round(DECIMALS), folds)
        for log_odds in (answers.null_log_odds, *answers.log_odds)
    )
    unscored = [int(np.count_nonzero(within & ~rows)) for rows in scored]
    return Scoring(header, source_rows[kept], forecasts, null_forecast, within, scored_by_all, unscored)


def _null_log_odds(subject: Subject, scored: Observations) -> float:
    """Of the training rows' event rate. A model of 0.1.0 that has left its rows can only go by those being scored."""
    if subject.held_out is not None and (rate := subject.model.fit.event_rate) is not None and 0 < rate < 1:
        return float(np.log(rate / (1 - rate)))
    rows = subject.observations if subject.held_out is not None and subject.has_rows else scored
    with np.errstate(divide="ignore"):
        return float(np.log(np.divide(rows.mean(rows.outcome), rows.mean(~rows.outcome))))


def _as_they_stand(contenders: list[Contender], cases: Observations, null_log_odds: float) -> Answers:
    size = len(cases.outcome)
    log_odds = np.full((len(contenders), 1, size), np.nan)
    queries = [Queries.of(contender.observations) for contender in contenders]
    seconds = (one.model.seconds_to_predict(own, None) + 1e-3 for one, own in zip(contenders, queries, strict=True))
    costs = np.cumsum([0, *seconds])
    progress.expect(costs[-1])
    for index, contender in enumerate(contenders):
        with progress.between(*costs[index : index + 2] / costs[-1]):
            log_odds[index, 0, contender.cases] = contender.model.log_odds(queries[index])
    return Answers(cases, None, log_odds, np.full((1, size), null_log_odds))


def same_data(first: Table, second: Table) -> bool:
    if first is second:
        return True
    return (first.rows, first.columns.keys()) == (second.rows, second.columns.keys()) and all(
        column.levels == second.columns[name].levels
        and np.array_equal(column.values, second.columns[name].values, equal_nan=True)
        for name, column in first.columns.items()
    )


def tally(sample: Observations, scored_rows: Booleans) -> Tally:
    rows = int(np.count_nonzero(scored_rows))
    n, events = as_count(sample.size), as_count(sample.repeats[sample.outcome].sum())
    return Tally(rows=rows, rows_unscored=len(scored_rows) - rows, n=n, events=events)


def as_count(number: float) -> Count:
    return round(number) if abs(number - round(number)) <= 1e-11 * number < 1e4 else float(number)


def read(model: Model, table: Table, within: Booleans) -> Reading:
    """A row with a level that training never saw is left out. If no row is left, the refusal says why."""
    reading = read_rows(model.encoding, table, within, skip_unknown=True)
    return reading if len(reading.observations) else read_rows(model.encoding, table, within)


def _pool(models: list[Model], table: Table, readings: list[Reading]) -> tuple[list[Contender], Observations]:
    """The models with the cases that each can read, and all those cases together."""
    observed = [reading.observations for reading in readings]
    keys = [2 * observations.source_rows.astype(np.int64) + observations.outcome for observations in observed]
    samples = [observations.outcomes_alone() for observations in observed]
    union, sample, places = keys[0], samples[0], [np.arange(len(keys[0]))] * len(keys)
    if not all(np.array_equal(keys[0], other) for other in keys[1:]):
        # The first model that has a case describes it, so the cases that all share have weights on one scale.
        union, first_seen = np.unique(np.concatenate(keys), return_index=True)
        fields = {name: [getattr(own, name) for own in samples] for name in ("matrix", *BY_ROW)}
        joined: dict[str, Any] = {name: np.concatenate(parts) for name, parts in fields.items() if parts[0] is not None}
        sample, places = replace(sample, **joined).take(first_seen), [np.searchsorted(union, own) for own in keys]
    return list(map(Contender, models, [table] * len(models), observed, places)), sample


def not_held_out_notices(subjects: Sequence[Subject], held_out: Table, scored: Booleans) -> list[Notice]:
    subsets = [subject.model.encoding.options.subset for subject in subjects if _was_fitted_to(subject, held_out)]
    reused = scored & any_of((rows_within(held_out, subset) for subset in subsets), held_out.rows)
    if not reused.any():
        return []
    if (reused == scored).all():
        detail = "The held-out dataset is the training data, so these scores are in-sample and too good."
    else:
        detail = f"{reused.sum():,} of the {scored.sum():,} rows scored are training rows, so the scores are too good."
        detail += " Leave them out with `subset`."
    return [Notice(code="not_held_out", detail=detail)]


def _was_fitted_to(subject: Subject, held_out: Table) -> bool:
    return same_data(held_out, subject.training) if subject.has_rows else subject.held_out_is_its_file


def _unscored_notices(omissions: list[Omission], scored: Booleans, within: Booleans) -> list[Notice]:
    unreadable = any_of((omission.rows for omission in omissions), len(within))
    causes = {
        "incomplete_rows": (unreadable, describe_causes(omissions)),
        "insufficient_data": (within & ~unreadable & ~scored, "too few training rows were like them to give an answer"),
    }
    return [
        Notice(
            code=code,
            detail=f"{rows.sum():,} of {within.sum():,} rows were not scored, the first being row {rows.argmax() + 1}: "
            f"{cause}. The scores say nothing about such rows.",
        )
        for code, (rows, cause) in causes.items()
        if rows.any()
    ]
