"""Candidate windows, each with its leave-one-out loss on every row, and the rules that pick among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.local.selection.binning import SharedWindows
from locallogit.engine.local.selection.left_out import held_out, leave_one_out
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.folds import assign_folds
from locallogit.engine.scoring.metrics import log_losses

CLUSTER_FOLDS = 5
EXPECTED_CANDIDATES, EXPECTED_RIVALS = 30, 4  # only for the progress bar


@dataclass(frozen=True)
class Candidate:
    smoother: Smoother
    log_odds: Floats  # of each row, when it is left out
    losses: Floats
    score: float  # the mean loss
    effective_df: float
    is_inside_ties: bool  # most of its windows are, so the rows cannot tell how it does between their values


@dataclass(frozen=True)
class Outsider:
    """A model that is no window, and competes with them."""

    left_out: Callable[[Observations], Floats]  # the log-odds of each row, had it been left out
    effective_df: float


class Candidates:
    """All that have been scored on some rows, starting with the global model. Each is scored once."""

    def __init__(self, rows: Observations, template: Smoother, *, by_cluster: bool) -> None:
        self.rows = rows
        self._shared_windows = SharedWindows(rows)
        self._shares = rows.weights / rows.total_weight
        self._clusters = rows.clusters if by_cluster else None
        self._folds = []  # a cluster's other rows would give a row's outcome away, so they must leave with it
        if self._clusters is not None:
            fold = assign_folds(rows.outcome, self._clusters, CLUSTER_FOLDS, 0)
            self._folds = [(rows.take(np.flatnonzero(fold != k)), np.flatnonzero(fold == k)) for k in np.unique(fold)]
        self._scored: dict[Smoother, Candidate] = {}
        self._unscored_loss = np.full(len(rows), np.log(2))
        self.global_model = self.score(template.as_global())
        # A row that a window cannot score must count against it.
        self._unscored_loss = self.global_model.losses + np.log(2) * ~np.isnan(self.global_model.log_odds)

    @property
    def windows(self) -> list[Candidate]:
        return [candidate for candidate in self._scored.values() if candidate is not self.global_model]

    def score(self, smoother: Smoother) -> Candidate:
        if smoother in self._scored:
            return self._scored[smoother]
        rows, cells = self.rows, self._shared_windows.of(smoother)
        with progress.another_step(EXPECTED_RIVALS if smoother.is_rival else EXPECTED_CANDIDATES):
            with progress.part(0, len(self._folds) + 1):
                log_odds, effective_df, reduced_share = leave_one_out(rows, smoother, cells)
            for number, (training, test) in enumerate(self._folds, 1):
                with progress.part(number, len(self._folds) + 1):
                    log_odds[test] = held_out(training, smoother, rows.take(test), cells[test])
        self._scored[smoother] = self._candidate(smoother, log_odds, effective_df, reduced_share > 0.5)
        return self._scored[smoother]

    def score_outsider(self, outsider: Outsider) -> Candidate:
        with progress.another_step(EXPECTED_CANDIDATES):
            log_odds = outsider.left_out(self.rows)
        return self._candidate(self.global_model.smoother, log_odds, outsider.effective_df, is_inside_ties=False)

    def _candidate(self, smoother: Smoother, log_odds: Floats, effective_df: float, is_inside_ties: bool) -> Candidate:
        # One outlier's loss can be anything, and must not decide for all the other rows.
        losses = np.minimum(log_losses(self.rows.outcome, log_odds), np.log(self.rows.size) + 4)
        losses = np.where(np.isnan(log_odds), self._unscored_loss, losses)
        return Candidate(smoother, log_odds, losses, float(self._shares @ losses), effective_df, is_inside_ties)

    def std_error(self, first: Candidate, second: Candidate) -> float:
        """Of the difference between two scores."""
        influence = self._shares * (first.losses - second.losses - (first.score - second.score))
        if self._clusters is not None:
            return float(np.linalg.norm(np.bincount(self._clusters, influence)))
        return float(np.linalg.norm(influence / np.sqrt(self.rows.repeats)))

    def winner(self, windows: list[Candidate], charge: float) -> Candidate:
        """The least loss alone chases noise. So the global model stands unless it loses by over a standard error,
        and otherwise the simplest window within half a standard error of the best wins."""
        best = min([self.global_model, *windows], key=lambda one: self._charged(one, charge))
        if not self.beats(best, self.global_model, charge, 1):
            return self.global_model
        return min((one for one in windows if not self.beats(best, one, charge, 0.5)), key=lambda one: one.effective_df)

    def beats(self, candidate: Candidate, other: Candidate, charge: float, errors: float) -> bool:
        """By more than so many standard errors."""
        lead = self._charged(other, charge) - self._charged(candidate, charge)
        return lead > errors * self.std_error(other, candidate)

    def roughest(self, windows: list[Candidate], within: float) -> Candidate:
        """The most flexible one `within` so many units of log-likelihood of the best; more terms get a head start."""
        bar = min(self._charged(one, -within) for one in windows) + within / self.rows.size
        return max((one for one in windows if self._charged(one, -within) <= bar), key=lambda one: one.effective_df)

    def _charged(self, candidate: Candidate, charge: float) -> float:
        """The score, after a `charge` in units of log-likelihood for each smoothed term."""
        return candidate.score + charge * len(candidate.smoother.terms) / self.rows.size
