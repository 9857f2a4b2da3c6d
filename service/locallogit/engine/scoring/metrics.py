"""Scores of predicted risks against outcomes. One that is undefined is NaN."""

from dataclasses import dataclass
from math import nan

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers

ROC_POINTS = 200


@dataclass(frozen=True)
class Score:
    """A statistic, and each row's part in its error: to first order, the error is Σ weight·influence."""

    value: float
    influence: Floats

    def __sub__(self, other: "Score") -> "Score":
        return Score(self.value - other.value, self.influence - other.influence)


def expit(log_odds: Floats) -> Floats:
    probability: Floats = 1 / (1 + np.exp(-np.maximum(log_odds, -700)))
    return probability


def log_losses(outcome: Booleans, log_odds: Floats) -> Floats:
    """From the log-odds, so that a confident mistake costs what it should when its probability rounds to 0 or 1."""
    against = log_odds * (1.0 - 2.0 * outcome)
    losses: Floats = np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    return losses


def totals_by(labels: Integers, values: Floats, size: int = 0) -> Floats:
    return np.bincount(labels, values, size).astype(float, copy=False)


def mean_score(values: Floats, weights: Floats) -> Score:
    total = float(weights.sum()) or nan
    mean = float(weights @ values) / total
    return Score(mean, (values - mean) / total)


def log_loss(outcome: Booleans, probability: Floats, weights: Floats) -> float:
    likelihood = np.maximum(np.where(outcome, probability, 1 - probability), np.finfo(float).tiny)
    return mean_score(-np.log(likelihood), weights).value


def brier(outcome: Booleans, probability: Floats, weights: Floats) -> float:
    return mean_score((outcome - probability) ** 2, weights).value


def auc(outcome: Booleans, probability: Floats, weights: Floats) -> float:
    return concordance(outcome, probability, weights, np.argsort(probability)).value


def concordance(
    outcome: Booleans, risk: Floats, weights: Floats, order: Integers, folds: Integers | None = None
) -> Score:
    """The AUC: the share of (event, non-event) pairs in which the event has the higher risk, a tie counting half.

    `order` sorts `risk`. If every fold holds both outcomes, only pairs from one fold count: risks from different
    folds come from different fits, and ranking them together is biased against the model.
    """
    if not outcome.any() or outcome.all():
        return Score(nan, np.full(len(outcome), nan))
    parts = [order]
    if folds is not None and each_holds_both(outcome, folds):
        sizes = np.bincount(folds)
        parts = np.split(order[np.argsort(folds[order], kind="stable")], np.cumsum(sizes[sizes > 0])[:-1])

    wins, rivals = np.empty(len(outcome)), np.empty(len(outcome))  # of each row: its pairs in order, and all its pairs
    for rows in parts:
        is_event = outcome[rows]
        tie, events_at, others_at = _tally_ties(is_event, risk[rows], weights[rows])
        events_upto, others_upto = np.cumsum(events_at), np.cumsum(others_at)
        others_below, events_above = others_upto - others_at / 2, events_upto[-1] - events_upto + events_at / 2
        wins[rows] = np.where(is_event, others_below[tie], events_above[tie])
        rivals[rows] = np.where(is_event, others_upto[-1], events_upto[-1])
    pairs = float(weights @ rivals) / 2
    area = min(float(weights @ wins) / 2 / pairs, 1.0)
    return Score(area, (wins - area * rivals) / pairs)


def each_holds_both(outcome: Booleans, folds: Integers) -> bool:
    sizes, events = np.bincount(folds), np.bincount(folds, outcome)
    return bool(((events > 0) & (events < sizes))[sizes > 0].all())


def roc_curve(outcome: Booleans, log_odds: Floats, weights: Floats, order: Integers) -> tuple[Floats, Floats, Floats]:
    """Thresholds, sensitivities and specificities, from (1, 0) to (0, 1). A long curve is thinned along its length."""
    ranked = log_odds[order]
    tie, events_at, others_at = _tally_ties(outcome[order], ranked, weights[order])
    missed, cleared = (np.append(0, np.cumsum(at)) for at in (events_at, others_at))
    missed, cleared = missed / missed[-1], cleared / cleared[-1]
    kept: Integers = np.arange(len(missed))
    if len(kept) > ROC_POINTS:
        after = np.searchsorted(missed + cleared, np.linspace(0, 2, ROC_POINTS // 2))
        kept = np.unique([np.maximum(after - 1, 0), after])  # both ends of a step, so that a long one keeps its corner
    # Midway between neighbouring risks, so that no rounding moves a row across the threshold.
    first_above = np.searchsorted(tie, kept[1:-1])
    between = (expit(ranked[first_above - 1]) + expit(ranked[first_above])) / 2
    return np.concatenate([[0.0], between, [1.0]]), 1 - missed[kept], cleared[kept]


def _tally_ties(outcome: Booleans, sorted_risk: Floats, weights: Floats) -> tuple[Integers, Floats, Floats]:
    """Number the distinct risks, and total the events and the non-events at each."""
    tie = np.zeros(len(outcome), dtype=np.intp)
    np.cumsum(sorted_risk[1:] != sorted_risk[:-1], out=tie[1:])
    event_weights = weights * outcome
    return tie, totals_by(tie, event_weights), totals_by(tie, weights - event_weights)
