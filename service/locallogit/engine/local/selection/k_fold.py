"""Choose among given windows by repeated stratified k-fold cross-validation."""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.points import in_canonical_order, with_ties_counted
from locallogit.engine.local.selection.binning import SharedWindows, condensed
from locallogit.engine.local.selection.choice import Choice, Scored
from locallogit.engine.local.selection.left_out import held_out
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring import metrics
from locallogit.engine.scoring.folds import assign_folds, split_counts
from locallogit.engine.solver.likelihood import signs
from locallogit.errors import Refusal

FINENESS = 8  # rows share a window only if they are within a fiftieth of its width, along one term
CONDENSE_ABOVE = 20_000
CRITERIA = {"log_loss": metrics.log_loss, "brier": metrics.brier, "auc": metrics.auc}


def cross_validate_windows(
    rows: Observations,
    windows: list[Smoother],
    criterion: str,
    folds: int,
    repeats: int,
    seed: int,
    *,
    by_cluster: bool,
    may_be_global: bool,
) -> Choice:
    """Scores are taken in each fold and then averaged: an AUC pooled over folds favours the widest window."""
    rows = replace(rows.take(in_canonical_order(rows)), trials=None)  # folds part the trials of a row
    if rows.counts is not None:
        places, portions = split_counts(rows.counts)
        rows = replace(rows.take(places), counts=portions)
    smoothers, shared_windows = [windows[0].as_global(), *windows], SharedWindows(rows)
    cells = [shared_windows.of(smoother, FINENESS ** (1 / len(windows[0].terms))) for smoother in smoothers]
    random, scores = np.random.default_rng(seed), []
    for repeat in range(repeats):
        fold = assign_folds(rows.outcome, rows.clusters if by_cluster else None, folds, random)
        for number in np.unique(fold):
            is_test = fold == number
            test, training = rows.take(np.flatnonzero(is_test)), rows.take(np.flatnonzero(~is_test))
            training = condensed(training) if len(training) > CONDENSE_ABOVE else with_ties_counted(training)
            log_odds = []
            with progress.part(repeat * folds + int(number), repeats * folds):
                for index, (one, own) in enumerate(zip(smoothers, cells, strict=True)):
                    with progress.part(index, len(smoothers)):
                        log_odds.append(held_out(training, one, test, own[is_test]))
            risks = metrics.expit(_fill_unscored(np.array(log_odds), test.outcome))
            scores.append([CRITERIA[criterion](test.outcome, risk, test.weights) for risk in risks])

    by_fold = np.array([row for row in scores if not np.isnan(row).any()]).reshape(-1, len(smoothers))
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
    scored = [Scored(*entry) for entry in zip(smoothers, means.tolist(), errors.tolist(), strict=True)]
    global_wins = may_be_global and bool(losses[0] <= losses[best])
    rival = smoothers[best].as_rival() if global_wins else None
    return Choice(scored[1:], scored[0].score, smoothers[best], "global" if global_wins else "window", rival)


def _fill_unscored(log_odds: Floats, outcome: Booleans) -> Floats:
    """Where a candidate has no answer, give it the worst of the others' answers, or of even odds."""
    sign = signs(outcome)
    worst = np.fmin(np.fmin.reduce(log_odds * sign, axis=0), 0) * sign
    return np.where(np.isnan(log_odds), worst, log_odds)
