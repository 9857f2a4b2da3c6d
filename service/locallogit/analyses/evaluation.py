"""How good a model's risks are: accuracy, discrimination and calibration, overall and by subgroup."""

from collections.abc import Iterator
from math import nan

import numpy as np

from locallogit import progress
from locallogit.analyses.scoring import Forecast, Scoring, as_count, rows_to_score, score, share_for_scoring, tally
from locallogit.analyses.subgroups import subgroups
from locallogit.analyses.subject import Subject
from locallogit.analyses.thresholds import default_thresholds, threshold_table
from locallogit.arrays import Booleans, Floats, Integers, finite
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.calibration import calibration_curve, information_size, wilson_interval
from locallogit.engine.scoring.metrics import expit, roc_curve
from locallogit.engine.scoring.recalibration import fit_line
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.schemas.common import Cell
from locallogit.schemas.evaluation import (
    BasisOptions,
    Calibration,
    CalibrationBin,
    Confusion,
    CurvePoint,
    EvaluateRequest,
    Evaluation,
    NullAccuracy,
    NullScores,
    RocPoint,
    Scores,
    Subgroup,
)

TENTHS = [tenth / 10 for tenth in range(11)]

Groups = list[tuple[Cell, Booleans]]


def analyse(subject: Subject, request: EvaluateRequest) -> Evaluation:
    with progress.between(0, share := share_for_scoring([subject], request)):
        scoring, groups = score_in_groups(subject, request, request.by)
    with progress.between(share, 1), progress.paced(scoring.seconds * (1 + bool(groups))):
        return evaluation_of(subject.model, scoring, groups, request)


def score_in_groups(subject: Subject, options: BasisOptions, by: str | None) -> tuple[Scoring, Groups]:
    """A `by` that will not do is refused before the slow part."""
    table, within = subject.held_out or subject.training, rows_to_score([subject], options)
    groups = [] if by is None else list(subgroups(table, by, within, subject.limits))
    return score([subject], options), groups


def evaluation_of(model: Model, scoring: Scoring, groups: Groups, request: EvaluateRequest) -> Evaluation:
    thresholds = request.thresholds or default_thresholds([model], scoring.forecasts)
    request = request.model_copy(update={"threshold": model.threshold(request.threshold), "thresholds": thresholds})
    overall = _scores(scoring.forecasts[0], scoring.null_forecast, scoring.scored_rows[scoring.within], request)
    return Evaluation(
        **dict(scoring.header),
        **dict(overall),
        threshold=request.threshold,
        by=request.by,
        groups=None if request.by is None else [_subgroup(scoring, value, rows, request) for value, rows in groups],
    )


def _subgroup(scoring: Scoring, value: Cell, rows: Booleans, request: EvaluateRequest) -> Subgroup:
    progress.checkpoint()
    cases: Integers = np.flatnonzero(rows[scoring.source_rows])
    forecast, null_forecast = scoring.forecasts[0].take(cases), scoring.null_forecast.take(cases)
    return Subgroup(value=value, **dict(_scores(forecast, null_forecast, scoring.scored_rows[rows], request)))


def _scores(forecast: Forecast, null_forecast: Forecast, scored_rows: Booleans, request: EvaluateRequest) -> Scores:
    assert request.threshold is not None
    table, null_table = confusion(forecast, request.threshold), confusion(null_forecast, request.threshold)
    return Scores(
        **dict(tally(forecast.sample, scored_rows)),
        **dict(forecast.accuracy(request.conf_level)),
        misclassification=_share(table.fp + table.fn, table.tp + table.tn),
        sensitivity=_share(table.tp, table.fn),
        specificity=_share(table.tn, table.fp),
        confusion=table,
        null_model=NullScores(
            **dict(null_accuracy(null_forecast)),
            misclassification=_share(null_table.fp + null_table.fn, null_table.tp + null_table.tn),
            confusion=null_table,
        ),
        calibration=calibration(forecast, request.bins or TENTHS, request.conf_level),
        roc=roc(forecast),
        thresholds=threshold_table(forecast, request.thresholds, request.conf_level),
    )


def null_accuracy(forecast: Forecast) -> NullAccuracy:
    auc = 0.5 if forecast.sample.has_both_outcomes else None
    return NullAccuracy(log_loss=finite(forecast.log_loss.value), brier=finite(forecast.brier.value), auc=auc)


def confusion(forecast: Forecast, threshold: float) -> Confusion:
    cell = 2 * forecast.stacked.outcome + (forecast.probability.ravel() > threshold)
    tn, fp, fn, tp = map(as_count, np.bincount(cell, forecast.stacked.weights, 4).tolist())
    return Confusion(tn=tn, fp=fp, fn=fn, tp=tp)


def calibration(forecast: Forecast, edges: list[float], level: float) -> Calibration:
    sample, log_odds, probability = forecast.stacked, forecast.log_odds.ravel(), forecast.probability.ravel()
    intercept, intercept_error = _line(sample, log_odds, with_slope=False)
    slope, slope_error = _line(sample, log_odds, with_slope=True)
    at, observed = calibration_curve(sample, log_odds, forecast.order)
    return Calibration(
        intercept=intercept,
        intercept_std_error=intercept_error,
        slope=slope,
        slope_std_error=slope_error,
        observed_to_expected=finite(sample.mean(sample.outcome) / (sample.mean(probability) or nan)),
        ici=sample.mean(np.abs(np.interp(probability, expit(at), observed) - probability)) if len(at) else None,
        bins=list(_bins(forecast, np.union1d(edges, [0, 1]), level)),
        curve=[CurvePoint(predicted=x, observed=y) for x, y in zip(expit(at).tolist(), observed.tolist(), strict=True)],
    )


def _line(sample: Observations, log_odds: Floats, *, with_slope: bool) -> tuple[float | None, float | None]:
    """The slope of y ~ log_odds, or the intercept of y ~ offset(log_odds), and its standard error."""
    try:
        line = fit_line(sample, log_odds, with_slope=with_slope)
    except Refusal:
        return None, None
    error = None if sample.degrees_of_freedom == 0 else line.std_errors[with_slope]
    return line.slope if with_slope else line.intercept, error


def _bins(forecast: Forecast, edges: Floats, level: float) -> Iterator[CalibrationBin]:
    """Those that hold rows. They are closed on the right, and the first holds 0 too."""
    probability = forecast.probability.ravel()
    ends = np.searchsorted(probability[forecast.order], edges[1:-1], side="right")
    for low, high, rows in zip(edges[:-1], edges[1:], np.split(forecast.order, ends), strict=True):
        if len(part := forecast.stacked.take(rows)):
            observed, predicted = min(part.mean(part.outcome), 1.0), part.mean(probability[rows])
            least, most = wilson_interval(observed, information_size(part, part.outcome), level)
            means = {"predicted": predicted, "observed": observed, "conf_low": least, "conf_high": most}
            yield CalibrationBin(low=low, high=high, n=as_count(part.size), **means)


def roc(forecast: Forecast) -> list[RocPoint]:
    sample = forecast.stacked
    if not sample.has_both_outcomes:
        return []
    curve = roc_curve(sample.outcome, forecast.log_odds.ravel(), sample.weights, forecast.order)
    return [
        RocPoint(threshold=threshold, sensitivity=sensitivity, specificity=specificity)
        for threshold, sensitivity, specificity in np.transpose(curve).tolist()
    ]


def _share(part: float, rest: float) -> float | None:
    return part / (part + rest) if part + rest else None
