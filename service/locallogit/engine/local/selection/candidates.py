"""Candidate windows, each with its leave-one-out loss on every row, and the rules that pick among them."""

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
EXPECTED_CANDIDATES = 30  # only for the progress bar


@dataclass(frozen=True)
class Candidate:
    smoother: Smoother
    log_odds: Floats  # of each row, when it is left out
    losses: Floats
    score: float  # the mean loss
    effective_df: float
    is_inside_ties: bool  # most of its windows are, so the rows cannot tell how it does between their values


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
        with progress.part(min(len(self._scored), EXPECTED_CANDIDATES - 1), EXPECTED_CANDIDATES):
            log_odds, effective_df, reduced_share = leave_one_out(rows, smoother, cells)
            for training, test in self._folds:
                log_odds[test] = held_out(training, smoother, rows.take(test), cells[test])
        # One outlier's loss can be anything, and must not decide for all the other rows.
        losses = np.minimum(log_losses(rows.outcome, log_odds), np.log(rows.size) + 4)
        losses = np.where(np.isnan(log_odds), self._unscored_loss, losses)
        score = float(self._shares @ losses)
        self._scored[smoother] = Candidate(smoother, log_odds, losses, score, effective_df, reduced_share > 0.5)
        return self._scored[smoother]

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

        def is_near(candidate: Candidate, errors: float) -> bool:
            shortfall = self._charged(candidate, charge) - self._charged(best, charge)
            return shortfall <= errors * self.std_error(candidate, best)

        if is_near(self.global_model, 1):
            return self.global_model
        return min((one for one in windows if is_near(one, 0.5)), key=lambda one: one.effective_df)

    def roughest(self, windows: list[Candidate], within: float) -> Candidate:
        """The most flexible one `within` so many units of log-likelihood of the best; more terms get a head start."""
        bar = min(self._charged(one, -within) for one in windows) + within / self.rows.size
        return max((one for one in windows if self._charged(one, -within) <= bar), key=lambda one: one.effective_df)

    def _charged(self, candidate: Candidate, charge: float) -> float:
        """The score, after a `charge` in units of log-likelihood for each smoothed term."""
        return candidate.score + charge * len(candidate.smoother.terms) / self.rows.size
