"""Search for the span, the smoothed terms and their scales, by leave-one-out log loss."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from locallogit.engine.local.contest import Contest, Entry
from locallogit.engine.local.fitting import basis_for
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.sample import Sample, shares_below
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.validation import condensed
from locallogit.engine.scoring.metrics import expit

SPANS = (2.0, 1.0, 0.7, 0.45, 0.28, 0.17, 0.1)
NARROWER_SPANS = (0.06, 0.035, 0.02, 0.012)  # tried for as long as narrowing helps
SCREENING_SPANS = (1.0, 0.45, 0.17)
STRETCH = 2.5
MAX_SCREENED_TERMS = 8
MAX_CHOSEN_TERMS = 4
EVENTS_TO_WIN = 15  # in a window, for each of its columns: a common rule of thumb for a logistic regression
EVENTS_TO_ENTER = 4  # with fewer, leave-one-out scores are mostly luck
WIDEST_RIVAL = (1.75, 1.2)  # times the typical radius, along one term and along several

by_score = attrgetter("score")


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
    rival: Smoother | None  # see Predictor


class _Search:
    def __init__(self, contest: Contest, template: Smoother) -> None:
        self.contest, self.template, self.sample = contest, template, contest.sample
        counts = np.bincount(self.sample.outcome, self.sample.counts, minlength=2)
        self.events_in_group = counts.min() / len(self.sample.by_group)

    def has_events(self, smoother: Smoother, per_column: int) -> bool:
        needed = per_column * basis_for(self.sample, smoother).model_size
        return bool(min(smoother.span or 1, 1) * self.events_in_group >= needed)

    def down_the_spans(self, smoother: Smoother, spans: tuple[float, ...]) -> list[Entry]:
        """Try `spans`, widest first, then narrower ones for as long as the narrowest is the best."""
        tried: list[Entry] = []
        for span in (*spans, *(span for span in (*SPANS, *NARROWER_SPANS) if span < spans[-1])):
            smoother = replace(smoother, span=span)
            if tried and not (
                self.has_events(smoother, EVENTS_TO_ENTER) and (span in spans or min(tried, key=by_score) is tried[-1])
            ):
                break
            if smoother.is_rival and span < 1:
                widest = WIDEST_RIVAL[len(smoother.terms) > 1] * typical_radius(self.sample, smoother)
                smoother = replace(smoother, widest=widest)
            entry = self.contest.enter(smoother)
            if tried and entry.is_staircase:
                break
            tried.append(entry)
        return tried

    def best_span(self, terms: tuple[int, ...], scale: tuple[float, ...], spans: tuple[float, ...]) -> Entry:
        return min(self.down_the_spans(replace(self.template, terms=terms, scale=scale), spans), key=by_score)

    def most_curved(self, terms: tuple[int, ...]) -> list[int]:
        """The terms along which the global model's residuals show the most pattern."""
        sample, probability = self.sample, expit(np.nan_to_num(self.contest.baseline.log_odds))
        residual, variance = sample.weights * [sample.outcome - probability, probability * (1 - probability)]

        def pattern(term: int) -> float:
            octile = (8 * shares_below(sample.points.columns[term], sample.counts)).astype(np.intp)
            return float((np.bincount(octile, residual) ** 2 / (np.bincount(octile, variance) + 1e-300)).sum())

        return sorted(terms, key=pattern, reverse=True)[:MAX_SCREENED_TERMS]

    def add_terms_in_turn(self, most: int) -> None:
        terms = self.template.terms
        screened = terms if len(terms) <= MAX_SCREENED_TERMS else self.most_curved(terms)
        spans: tuple[float, ...] = SPANS if len(screened) <= 3 else SCREENING_SPANS
        first, *others = sorted((self.best_span((term,), (1.0,), spans) for term in screened), key=by_score)
        best = self.best_span(first.smoother.terms, (1.0,), SPANS)
        for other in others[: min(most, MAX_CHOSEN_TERMS) - 1]:
            so_far, spans = best.smoother, _near(best.smoother, 0.5)
            together = (*so_far.terms, *other.smoother.terms)
            trials = [self.best_span(together, (*so_far.scale, scale), spans) for scale in (1.0, STRETCH)]
            if (better := min([best, *trials], key=by_score)) is best:
                break
            best = better

    def stretch_terms_in_turn(self) -> None:
        terms = self.template.terms
        best = self.best_span(terms, (1.0,) * len(terms), SPANS)
        for index in range(len(terms)):
            scale = (*best.smoother.scale[:index], STRETCH, *best.smoother.scale[index + 1 :])
            if min(scale) == 1:
                best = min(best, self.best_span(terms, scale, _near(best.smoother, 0.5)), key=by_score)

    def rival(self, local: list[Entry]) -> Smoother:
        """The roughest local quadratic that the data leave plausible. Its windows stay narrow where rows are sparse."""
        rough = self.contest.roughest(local, within=2).smoother
        quadratics = self.down_the_spans(rough.as_rival(), _near(rough, 0.55, 6))
        return self.contest.roughest(quadratics, within=1 if len(rough.terms) == 1 else 3).smoother


def _near(smoother: Smoother, least_share: float, count: int = 4) -> tuple[float, ...]:
    """A few spans, down to some share of the smoother's."""
    return tuple(span for span in (*SPANS, *NARROWER_SPANS) if span >= least_share * (smoother.span or 1))[-count:]


def choose_window(sample: Sample, template: Smoother, *, most_terms: int | None, by_cluster: bool = False) -> Choice:
    """Smooth up to `most_terms` of the template's terms, those that gain from it; or all of them if that is None."""
    contest = Contest(condensed(sample), template, by_cluster)
    search = _Search(contest, template)
    if most_terms is None:
        search.stretch_terms_in_turn()
    else:
        search.add_terms_in_turn(most_terms)
    local = [entry for entry in contest.entries.values() if entry is not contest.baseline]
    sound = [entry for entry in local if not entry.is_staircase]
    # The best of many useless terms gains about the log of their number, by luck.
    luck = 0.0 if most_terms is None else float(np.log(len(template.terms)))
    winner = contest.winner([entry for entry in sound if search.has_events(entry.smoother, EVENTS_TO_WIN)], luck)
    global_wins, best = winner is contest.baseline, min([contest.baseline, *local], key=by_score)

    def for_all_rows(smoother: Smoother) -> Smoother:
        """The best window for a random part of the rows is too wide for all of them."""
        shrink = (contest.sample.size / sample.size) ** (len(smoother.terms) / (len(smoother.terms) + 4))
        return replace(smoother, span=float(f"{(smoother.span or 1) * shrink:.3g}"))

    return Choice(
        [Scored(for_all_rows(one.smoother), one.score, contest.std_error(one, best), one.freedom) for one in local],
        contest.baseline.score,
        for_all_rows((min(local, key=by_score) if global_wins else winner).smoother),
        global_wins,
        for_all_rows(search.rival(sound or local)),
    )
