"""Candidate windows, each with its leave-one-out loss on every row, and the rules that pick among them."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.validation import Validator
from locallogit.engine.scoring.folds import assign_folds
from locallogit.engine.scoring.metrics import log_losses

CLUSTER_FOLDS = 5
EXPECTED_ENTRIES = 30  # only for the progress bar


def global_smoother(template: Smoother) -> Smoother:
    return replace(template, terms=(), scale=(), span=None, degree=0)


@dataclass(frozen=True)
class Entry:
    smoother: Smoother
    log_odds: Floats
    losses: Floats
    score: float  # the mean loss
    freedom: float  # effective degrees of freedom
    is_staircase: bool  # most windows lie inside a tie, so the rows cannot tell how it does between their values


class Contest:
    def __init__(self, sample: Sample, template: Smoother, by_cluster: bool) -> None:
        self.sample, self.validator = sample, Validator(sample)
        self.clusters = sample.clusters if by_cluster else None
        self.shares = sample.weights / sample.weights.sum()
        self.folds = []
        if self.clusters is not None:
            fold = assign_folds(sample.outcome, self.clusters, CLUSTER_FOLDS, 0)
            self.folds = [(sample.take(np.flatnonzero(fold != k)), np.flatnonzero(fold == k)) for k in np.unique(fold)]
        self.entries: dict[Smoother, Entry] = {}
        self._unscored_loss = np.full(len(sample), np.log(2))
        self.baseline = self.enter(global_smoother(template))
        # A row that a candidate cannot score must count against it.
        self._unscored_loss = self.baseline.losses + np.log(2) * ~np.isnan(self.baseline.log_odds)

    def enter(self, smoother: Smoother) -> Entry:
        if smoother not in self.entries:
            with progress.part(min(len(self.entries), EXPECTED_ENTRIES - 1), EXPECTED_ENTRIES):
                log_odds, freedom, reduced_share = self.validator.leave_one_out(smoother)
                for training, rows in self.folds:
                    log_odds[rows] = self.validator.held_out(smoother, training, rows)
            # One outlier's loss can be anything, and must not decide for all the other rows.
            losses = np.minimum(log_losses(self.sample.outcome, log_odds), np.log(self.sample.size) + 4)
            losses = np.where(np.isnan(log_odds), self._unscored_loss, losses)
            score = float(self.shares @ losses)
            self.entries[smoother] = Entry(smoother, log_odds, losses, score, freedom, reduced_share > 0.5)
        return self.entries[smoother]

    def std_error(self, first: Entry, second: Entry) -> float:
        """Of the difference between two scores."""
        influence = self.shares * (first.losses - second.losses - (first.score - second.score))
        if self.clusters is not None:
            influence = np.bincount(self.clusters, influence)
        elif self.sample.counts is not None:
            influence /= np.sqrt(self.sample.counts)
        return float(np.linalg.norm(influence))

    def charged(self, entry: Entry, per_term: float) -> float:
        """The score, after a charge in units of log-likelihood for each smoothed term."""
        return entry.score + per_term * len(entry.smoother.terms) / self.sample.size

    def winner(self, local: list[Entry], per_term: float) -> Entry:
        """The least loss alone chases noise. So the global model stands unless it loses by over a standard error,
        and otherwise the simplest window within half a standard error of the best wins."""
        best = min([self.baseline, *local], key=lambda entry: self.charged(entry, per_term))

        def is_near(entry: Entry, errors: float) -> bool:
            shortfall = self.charged(entry, per_term) - self.charged(best, per_term)
            return shortfall <= errors * self.std_error(entry, best)

        if is_near(self.baseline, 1):
            return self.baseline
        return min((entry for entry in local if is_near(entry, 0.5)), key=lambda entry: entry.freedom)

    def roughest(self, local: list[Entry], within: float) -> Entry:
        """The most flexible entry `within` so many units of log-likelihood of the best; more terms get a head start."""
        bar = min(self.charged(entry, -within) for entry in local) + within / self.sample.size
        return max((entry for entry in local if self.charged(entry, -within) <= bar), key=lambda entry: entry.freedom)
