"""Choose among given windows by repeated stratified k-fold cross-validation."""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.contest import global_smoother
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.selection import Choice, Scored
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.validation import Validator, condensed
from locallogit.engine.scoring import metrics
from locallogit.engine.scoring.folds import assign_folds, split_counts
from locallogit.engine.solver.likelihood import signs
from locallogit.errors import Refusal

FINENESS = 8  # rows share a window only if they are within a fiftieth of its width, along one term
CONDENSE_ABOVE = 20_000
CRITERIA = {"log_loss": metrics.log_loss, "brier": metrics.brier, "auc": metrics.auc}


def _fill_unscored(log_odds: Floats, outcome: Booleans) -> Floats:
    """Where a candidate has no answer, give it the worst of its rivals' answers, or of even odds."""
    sign = signs(outcome)
    worst = np.fmin(np.fmin.reduce(log_odds * sign, axis=0), 0) * sign
    return np.where(np.isnan(log_odds), worst, log_odds)


def cross_validate_windows(
    sample: Sample,
    candidates: list[Smoother],
    criterion: str,
    folds: int,
    repeats: int,
    seed: int,
    *,
    by_cluster: bool,
    may_be_global: bool,
) -> Choice:
    """Scores are taken in each fold and then averaged: an AUC pooled over folds favours the widest window."""
    sample = sample.take(sample.canonical_order())
    if sample.counts is not None:
        rows, portions = split_counts(sample.counts)
        sample = replace(sample.take(rows), counts=portions)
    entrants, validator = [global_smoother(candidates[0]), *candidates], Validator(sample)
    random, scores = np.random.default_rng(seed), []
    for repeat in range(repeats):
        fold = assign_folds(sample.outcome, sample.clusters if by_cluster else None, folds, random)
        for number in np.unique(fold):
            rows, training = np.flatnonzero(fold == number), sample.take(np.flatnonzero(fold != number))
            training = condensed(training) if len(training) > CONDENSE_ABOVE else training.with_ties_counted()
            with progress.part(repeat * folds + int(number), repeats * folds), progress.part(0, 10**6):
                fineness = FINENESS ** (1 / len(candidates[0].terms))
                log_odds = np.array([validator.held_out(one, training, rows, fineness=fineness) for one in entrants])
            outcome, weights = sample.outcome[rows], sample.weights[rows]
            risks = metrics.expit(_fill_unscored(log_odds, outcome))
            scores.append([CRITERIA[criterion](outcome, risk, weights) for risk in risks])

    by_fold = np.array([row for row in scores if not np.isnan(row).any()]).reshape(-1, len(entrants))
    if len(by_fold) < 2:
        raise Refusal(
            "invalid_request",
            "Fewer than two folds hold both outcomes, so windows cannot be compared by AUC.",
            hint="Use fewer folds, or the log_loss criterion.",
        )
    means = by_fold.mean(axis=0)
    losses = -means if criterion == "auc" else means
    best = 1 + int(losses[1:].argmin())
    # Repeats reuse the same rows, so they do not add to the number of independent folds.
    errors = (by_fold - by_fold[:, [best]]).std(axis=0, ddof=1) / np.sqrt(len(by_fold) / repeats)
    scored = [Scored(*entry) for entry in zip(entrants, means.tolist(), errors.tolist(), strict=True)]
    global_wins = may_be_global and bool(losses[0] <= losses[best])
    rival = entrants[best].as_rival() if global_wins else None
    return Choice(scored[1:], scored[0].score, entrants[best], global_wins, rival)
