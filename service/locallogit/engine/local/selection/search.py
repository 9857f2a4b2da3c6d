"""The default choice of window: a search for the smoothed terms, their scales and the span, and then for the rival."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.selection.binning import condensed, shares_below
from locallogit.engine.local.selection.candidates import Candidate, Candidates
from locallogit.engine.local.selection.choice import Choice, Scored
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit

SPANS = (2.0, 1.0, 0.7, 0.45, 0.28, 0.17, 0.1)
NARROWER_SPANS = (0.06, 0.035, 0.02, 0.012)  # tried for as long as narrowing helps
SCREENING_SPANS = (1.0, 0.45, 0.17)
STRETCH = 2.5
MAX_SCREENED_TERMS = 8
MAX_CHOSEN_TERMS = 4
EVENTS_TO_WIN = 15  # in a window, for each of its columns: a common rule of thumb for a logistic regression
EVENTS_TO_TRY = 4  # with fewer, leave-one-out scores are mostly luck
WIDEST_RIVAL = (1.75, 1.2)  # times the typical radius, along one term and along several

by_score = attrgetter("score")


def choose_window(rows: Observations, template: Smoother, *, most_terms: int | None, by_cluster: bool) -> Choice:
    """Smooth up to `most_terms` of the template's terms, those that gain from it; or all of them if that is None."""
    candidates = Candidates(condensed(rows), template, by_cluster=by_cluster)
    if most_terms is None:
        _stretch_terms_in_turn(candidates, template)
    else:
        _add_terms_in_turn(candidates, template, most_terms)
    windows = candidates.windows
    sound = [one for one in windows if not one.is_inside_ties]
    eligible = [one for one in sound if _has_events(candidates.rows, one.smoother, EVENTS_TO_WIN)]
    # The best of many useless terms gains about the log of their number, by luck.
    winner = candidates.winner(eligible, charge=0.0 if most_terms is None else float(np.log(len(template.terms))))
    global_wins, best = winner is candidates.global_model, min([candidates.global_model, *windows], key=by_score)

    def for_all_rows(smoother: Smoother) -> Smoother:
        """The best window for a random part of the rows is too wide for all of them."""
        shrink = (candidates.rows.size / rows.size) ** (len(smoother.terms) / (len(smoother.terms) + 4))
        return replace(smoother, span=float(f"{(smoother.span or 1) * shrink:.3g}"))

    def scored(one: Candidate) -> Scored:
        return Scored(for_all_rows(one.smoother), one.score, candidates.std_error(one, best), one.effective_df)

    return Choice(
        [scored(one) for one in windows],
        candidates.global_model.score,
        for_all_rows((min(windows, key=by_score) if global_wins else winner).smoother),
        global_wins,
        for_all_rows(_rival(candidates, sound or windows)),
    )


def _add_terms_in_turn(candidates: Candidates, template: Smoother, most: int) -> None:
    """Try each term alone, and then add the others to the best, in order of merit, for as long as that helps."""

    def best_span(terms: tuple[int, ...], scale: tuple[float, ...], spans: tuple[float, ...]) -> Candidate:
        return _best_span(candidates, replace(template, terms=terms, scale=scale), spans)

    terms = template.terms
    screened = terms if len(terms) <= MAX_SCREENED_TERMS else _most_curved(candidates, terms)
    spans: tuple[float, ...] = SPANS if len(screened) <= 3 else SCREENING_SPANS
    first, *others = sorted((best_span((term,), (1.0,), spans) for term in screened), key=by_score)
    best = best_span(first.smoother.terms, (1.0,), SPANS)
    for other in others[: min(most, MAX_CHOSEN_TERMS) - 1]:
        so_far, spans = best.smoother, _spans_near(best.smoother, 0.5)
        together = (*so_far.terms, *other.smoother.terms)
        trials = [best_span(together, (*so_far.scale, scale), spans) for scale in (1.0, STRETCH)]
        if (better := min([best, *trials], key=by_score)) is best:
            break
        best = better


def _stretch_terms_in_turn(candidates: Candidates, template: Smoother) -> None:
    best = _best_span(candidates, template, SPANS)
    for index in range(len(template.terms)):
        scale = (*best.smoother.scale[:index], STRETCH, *best.smoother.scale[index + 1 :])
        if min(scale) == 1:
            stretched = _best_span(candidates, replace(template, scale=scale), _spans_near(best.smoother, 0.5))
            best = min(best, stretched, key=by_score)


def _rival(candidates: Candidates, windows: list[Candidate]) -> Smoother:
    """The roughest local quadratic that the data leave plausible."""
    rough = candidates.roughest(windows, within=2).smoother
    quadratics = _down_the_spans(candidates, rough.as_rival(), _spans_near(rough, 0.55, 6))
    return candidates.roughest(quadratics, within=1 if len(rough.terms) == 1 else 3).smoother


def _best_span(candidates: Candidates, smoother: Smoother, spans: tuple[float, ...]) -> Candidate:
    return min(_down_the_spans(candidates, smoother, spans), key=by_score)


def _down_the_spans(candidates: Candidates, smoother: Smoother, spans: tuple[float, ...]) -> list[Candidate]:
    """Try `spans`, widest first, then narrower ones for as long as the narrowest is the best."""
    tried: list[Candidate] = []
    for span in (*spans, *(span for span in (*SPANS, *NARROWER_SPANS) if span < spans[-1])):
        smoother = replace(smoother, span=span)
        if tried and not _has_events(candidates.rows, smoother, EVENTS_TO_TRY):
            break
        if span not in spans and min(tried, key=by_score) is not tried[-1]:
            break
        if smoother.is_rival and span < 1:  # its windows must stay narrow where rows are sparse
            widest = WIDEST_RIVAL[len(smoother.terms) > 1] * typical_radius(candidates.rows, smoother)
            smoother = replace(smoother, widest=widest)
        candidate = candidates.score(smoother)
        if tried and candidate.is_inside_ties:
            break
        tried.append(candidate)
    return tried


def _spans_near(smoother: Smoother, least_share: float, count: int = 4) -> tuple[float, ...]:
    """A few spans, down to some share of the smoother's."""
    return tuple(span for span in (*SPANS, *NARROWER_SPANS) if span >= least_share * (smoother.span or 1))[-count:]


def _has_events(rows: Observations, smoother: Smoother, per_column: int) -> bool:
    """Whether a typical window holds so many of the rarer outcome."""
    groups = 1 if rows.groups is None else np.count_nonzero(np.bincount(rows.groups))
    events = np.bincount(rows.outcome, rows.counts, minlength=2).min() / groups
    return bool(min(smoother.span or 1, 1) * events >= per_column * basis_for(rows, smoother).model_size)


def _most_curved(candidates: Candidates, terms: tuple[int, ...]) -> list[int]:
    """The terms along which the global model's residuals show the most pattern."""
    rows, probability = candidates.rows, expit(np.nan_to_num(candidates.global_model.log_odds))
    residual, variance = rows.weights * [rows.outcome - probability, probability * (1 - probability)]

    def pattern(term: int) -> float:
        octile = (8 * shares_below(rows.matrix[:, term], rows.counts)).astype(np.intp)
        return float((np.bincount(octile, residual) ** 2 / (np.bincount(octile, variance) + 1e-300)).sum())

    return sorted(terms, key=pattern, reverse=True)[:MAX_SCREENED_TERMS]
