"""Choose the span, the smoothed terms and their scales by leave-one-out log loss. The global model competes too."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.folds import assign_folds
from locallogit.engine.local.sample import Sample, shares_below
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.validation import Validator, condensed
from locallogit.engine.metrics import expit, log_losses

SPANS = (2.0, 1.0, 0.7, 0.45, 0.28, 0.17, 0.1)
NARROWER_SPANS = (0.06, 0.035, 0.02, 0.012)  # tried for as long as narrowing helps
SCREENING_SPANS = (1.0, 0.45, 0.17)
STRETCH = 2.5
MAX_SCREENED_TERMS = 8
MAX_CHOSEN_TERMS = 4
CLUSTER_FOLDS = 5
PLAUSIBLE = 2.0  # units of log-likelihood, as in a 95% likelihood interval


@dataclass(frozen=True)
class Scored:
    smoother: Smoother
    score: float
    std_error: float | None = None  # of the paired difference from the best
    effective_df: float | None = None


@dataclass(frozen=True)
class Choice:
    candidates: list[Scored]
    global_score: float
    best_local: Smoother
    global_wins: bool
    rival: Smoother | None = None  # the roughest window that the data do not rule out


def global_smoother(template: Smoother) -> Smoother:
    return replace(template, terms=(), scale=(), span=None, degree=0)


class _Contest:
    """The candidates tried so far, with each one's loss on every row."""

    def __init__(self, sample: Sample, template: Smoother, by_cluster: bool) -> None:
        self.sample, self.template = sample, template
        self.validator = Validator(sample)
        self.clusters = sample.clusters if by_cluster else None
        self.shares = sample.weights / sample.weights.sum()
        self.folds = []
        if self.clusters is not None:
            fold = assign_folds(sample.outcome, self.clusters, CLUSTER_FOLDS, 0)
            self.folds = [(sample.take(np.flatnonzero(fold != k)), np.flatnonzero(fold == k)) for k in np.unique(fold)]
        self.losses: dict[Smoother, Floats] = {}
        self.freedom: dict[Smoother, float] = {}
        self.baseline = global_smoother(template)
        self.unscored_loss = np.full(len(sample), np.log(2))
        self.global_log_odds = self._enter(self.baseline)
        # A row that a candidate cannot score must count against it.
        self.unscored_loss += self.losses[self.baseline] - np.log(2) * np.isnan(self.global_log_odds)

    def _enter(self, smoother: Smoother) -> Floats:
        with progress.part(min(len(self.losses), 29), 30):
            log_odds, self.freedom[smoother] = self.validator.leave_one_out(smoother)
            for training, rows in self.folds:
                log_odds[rows] = self.validator.held_out(smoother, training, rows)
        self.losses[smoother] = np.where(
            np.isnan(log_odds), self.unscored_loss, log_losses(self.sample.outcome, log_odds)
        )
        return log_odds

    def score(self, smoother: Smoother) -> float:
        if smoother not in self.losses:
            self._enter(smoother)
        return float(self.shares @ self.losses[smoother])

    def std_error(self, first: Smoother, second: Smoother) -> float:
        difference = self.losses[first] - self.losses[second]
        influence = self.shares * (difference - self.shares @ difference)
        if self.clusters is not None:
            return float(np.linalg.norm(np.bincount(self.clusters, influence)))
        return float(
            np.linalg.norm(influence if self.sample.counts is None else influence / np.sqrt(self.sample.counts))
        )

    def best_span(self, terms: tuple[int, ...], scale: tuple[float, ...], spans: tuple[float, ...]) -> Smoother:
        """Try `spans`, widest first, then narrower ones for as long as the narrowest is the best."""
        columns = len(self.sample.points.columns) + 1 + (self.template.degree - 1) * len(terms) ** 2
        smallest_group = self.sample.size / len(self.sample.by_group)
        tried: list[Smoother] = []
        for span in (*spans, *(span for span in (*SPANS, *NARROWER_SPANS) if span < spans[-1])):
            too_few_rows = span * smallest_group < max(30, 6 * columns)
            if tried and (too_few_rows or (span not in spans and min(tried, key=self.score) != tried[-1])):
                break
            tried.append(replace(self.template, terms=terms, scale=scale, span=span))
        return min(tried, key=self.score)

    def most_curved(self, terms: tuple[int, ...]) -> list[int]:
        """The terms along which the global model's residuals show the most pattern."""
        probability = expit(np.nan_to_num(self.global_log_odds))
        residual, variance = (
            self.shares * (self.sample.outcome - probability),
            self.shares * probability * (1 - probability),
        )

        def pattern(term: int) -> float:
            octile = (8 * shares_below(self.sample.points.columns[term], self.sample.counts)).astype(np.intp)
            return float((np.bincount(octile, residual) ** 2 / (np.bincount(octile, variance) + 1e-300)).sum())

        return sorted(terms, key=pattern, reverse=True)[:MAX_SCREENED_TERMS]

    def winner(self, among: list[Smoother]) -> Smoother:
        """The simplest candidate within half a standard error of the best: the least loss alone chases noise."""
        best = min(among, key=self.score)
        near = [one for one in among if self.score(one) <= self.score(best) + self.std_error(one, best) / 2]
        return min(near, key=self.freedom.__getitem__)

    def roughest_plausible(self, among: list[Smoother]) -> Smoother:
        """The most flexible candidate that the data do not rule out. Smoothing one more term gets a head start."""
        evidence = {one: self.score(one) * self.sample.size - PLAUSIBLE * len(one.terms) for one in among}
        least = min(evidence.values())
        return max((one for one in among if evidence[one] <= least + PLAUSIBLE), key=self.freedom.__getitem__)


def _around(span: float | None) -> tuple[float, ...]:
    """Spans to try with one more smoothed term: a window must hold at least as many rows as before."""
    return tuple(wider for wider in SPANS if span is None or wider >= span / 2)[-4:]


def _add_terms_in_turn(contest: _Contest, terms: tuple[int, ...], most: int) -> None:
    screened = terms if len(terms) <= MAX_SCREENED_TERMS else contest.most_curved(terms)
    spans = SPANS if len(screened) <= 3 else SCREENING_SPANS
    first, *others = sorted((contest.best_span((term,), (1.0,), spans) for term in screened), key=contest.score)
    best = contest.best_span(first.terms, first.scale, SPANS)
    for other in others[: min(most, MAX_CHOSEN_TERMS) - 1]:
        together = (*best.terms, *other.terms)
        trials = [contest.best_span(together, (*best.scale, scale), _around(best.span)) for scale in (1.0, STRETCH)]
        if (better := min([best, *trials], key=contest.score)) == best:
            break
        best = better


def _stretch_terms_in_turn(contest: _Contest, terms: tuple[int, ...]) -> None:
    best = contest.best_span(terms, (1.0,) * len(terms), SPANS)
    for index in range(len(terms) if len(terms) > 1 else 0):
        scale = (*best.scale[:index], STRETCH, *best.scale[index + 1 :])
        if min(scale) == 1:
            best = min(best, contest.best_span(terms, scale, _around(best.span)), key=contest.score)


def choose_window(sample: Sample, template: Smoother, *, most_terms: int | None, by_cluster: bool = False) -> Choice:
    """Smooth up to `most_terms` of the template's terms, those that gain from it; or all of them if that is None."""
    contest = _Contest(condensed(sample), template, by_cluster)
    if most_terms is None:
        _stretch_terms_in_turn(contest, template.terms)
    else:
        _add_terms_in_turn(contest, template.terms, most_terms)

    everyone = list(contest.losses)
    best, winner = min(everyone, key=contest.score), contest.winner(everyone)
    global_wins = winner == contest.baseline
    # The best window of a random part of the rows is too wide for all of them.
    share_seen = contest.sample.size / sample.size

    def for_all_rows(smoother: Smoother) -> Smoother:
        shrink = share_seen ** (len(smoother.terms) / (len(smoother.terms) + 4))
        return replace(smoother, span=float(f"{(smoother.span or 1) * shrink:.3g}"))

    candidates = [
        Scored(for_all_rows(one), contest.score(one), contest.std_error(one, best), contest.freedom[one])
        for one in everyone[1:]
    ]
    best_local = min(everyone[1:], key=contest.score) if global_wins else winner
    rival = for_all_rows(contest.roughest_plausible(everyone[1:]))
    return Choice(candidates, contest.score(contest.baseline), for_all_rows(best_local), global_wins, rival)
