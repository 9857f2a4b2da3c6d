"""The default choice of window: a search for the smoothed terms, their scales and the span, and then for the rival."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.selection.binning import condensed, shares_below
from locallogit.engine.local.selection.candidates import Candidate, Candidates, Outsider
from locallogit.engine.local.selection.choice import Choice, Scored
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit

SPANS = (2.0, 1.0, 0.7, 0.45, 0.28, 0.17, 0.1)
NARROWER_SPANS = (0.06, 0.035, 0.02, 0.012)  # tried for as long as narrowing helps
SCREENING_SPANS = (1.0, 0.45, 0.17)
TRIAL_TERMS, TRIAL_SPANS = 3, (0.7, 0.28, 0.1)
ALL_BUT_CERTAIN = 6.0  # in log-odds
STRETCH = 2.5
MAX_SCREENED_TERMS = 8
MAX_CHOSEN_TERMS = 4
EVENTS_TO_WIN = 15  # in a window, for each of its columns: a common rule of thumb for a logistic regression
EVENTS_TO_TRY = 4  # with fewer, leave-one-out scores are mostly luck
WIDEST_RIVAL = (1.75, 1.2)  # times the typical radius, along one term and along several

by_score = attrgetter("score")


def choose_window(
    rows: Observations,
    template: Smoother,
    *,
    most_terms: int | None,
    by_cluster: bool,
    outsider: Outsider | None = None,
) -> Choice:
    """Smooth up to `most_terms` of the template's terms, those that gain from it; or all of them if that is None."""
    with progress.between(0, 0.7):
        candidates = Candidates(condensed(rows), template, by_cluster=by_cluster)
        additive = candidates.score_outsider(outsider) if outsider else None
        if most_terms is None:
            _stretch_terms_in_turn(candidates, template)
        elif template.terms:
            _add_terms_in_turn(candidates, template, most_terms)
    charge = 0.0 if most_terms is None else _luck(template)
    winner = candidates.winner([*_eligible(candidates), *filter(None, [additive])], charge)
    return _choice(candidates, rows, template, winner, additive, _rival(candidates))


def challenge(
    rows: Observations, template: Smoother, outsider: Outsider, *, most_terms: int, by_cluster: bool
) -> Choice:
    """Among many columns, the outsider stands unless a window clearly beats it. The likeliest terms come first."""
    candidates = Candidates(condensed(rows), template, by_cluster=by_cluster)
    additive, charge = candidates.score_outsider(outsider), _luck(template)
    likeliest = tuple(sorted(template.terms[: min(most_terms, TRIAL_TERMS)]))
    trial = replace(template, terms=likeliest, scale=(1.0,) * len(likeliest))
    if reason := _why_hopeless(candidates, additive, trial, charge):
        return replace(_choice(candidates, rows, template, additive, additive, None), not_searched=reason)

    _add_terms_in_turn(candidates, replace(template, terms=template.terms[:MAX_CHOSEN_TERMS]), most_terms)
    winner = candidates.winner(_eligible(candidates), charge)
    if winner is candidates.global_model or not candidates.beats(winner, additive, charge, errors=2):
        return _choice(candidates, rows, template, additive, additive, None)
    return _choice(candidates, rows, template, winner, additive, _rival(candidates))


def _why_hopeless(candidates: Candidates, additive: Candidate, trial: Smoother, charge: float) -> str | None:
    """Why a search cannot beat the additive model. The cheapest signs are read first."""
    log_odds = np.nan_to_num(additive.log_odds)
    if candidates.rows.mean(np.abs(log_odds) > ALL_BUT_CERTAIN) > 0.1:
        return "Many outcomes are all but certain, so windows would be separated, and none was tried."
    pattern, cells = _pattern(candidates.rows, log_odds, trial.terms, bins=4)
    if not trial.terms or pattern < cells + 2 * np.sqrt(2 * cells):
        return "Its residuals show no pattern in the most important numbers, so no window was tried."
    for span in TRIAL_SPANS:
        smoother = replace(trial, span=span)
        if _has_events(candidates.rows, smoother, EVENTS_TO_WIN) and candidates.beats(
            candidates.score(smoother), additive, charge, errors=1
        ):
            return None
    return "No trial window in the most important numbers clearly beat it, so no more were tried."


def _luck(template: Smoother) -> float:
    """The best of many useless terms gains about the log of their number, in log-likelihood."""
    return float(np.log(max(len(template.terms), 1)))


def _why_barred(candidates: Candidates, window: Candidate) -> str | None:
    if window.is_inside_ties:
        return "most of its windows lie within one tied value"
    if not _has_events(candidates.rows, window.smoother, EVENTS_TO_WIN):
        return f"its windows hold under {EVENTS_TO_WIN} of the rarer outcome for each coefficient"
    return None


def _eligible(candidates: Candidates) -> list[Candidate]:
    return [window for window in candidates.windows if not _why_barred(candidates, window)]


def _choice(
    candidates: Candidates,
    rows: Observations,
    template: Smoother,
    winner: Candidate,
    additive: Candidate | None,
    rival: Smoother | None,
) -> Choice:
    windows = [one for one in candidates.windows if not one.smoother.is_rival]
    best = min([candidates.global_model, *windows, *filter(None, [additive])], key=by_score)
    best_local = winner if winner.smoother.terms else min(windows, key=by_score, default=None)

    def for_all_rows(smoother: Smoother) -> Smoother:
        """The best window for a random part of the rows is too wide for all of them."""
        shrink = (candidates.rows.size / rows.size) ** (len(smoother.terms) / (len(smoother.terms) + 4))
        return replace(smoother, span=float(f"{(smoother.span or 1) * shrink:.3g}"))

    def scored(one: Candidate) -> Scored:
        error, barred = candidates.std_error(one, best), _why_barred(candidates, one)
        return Scored(for_all_rows(one.smoother), one.score, error, one.effective_df, barred)

    return Choice(
        [scored(one) for one in windows],
        candidates.global_model.score,
        for_all_rows(best_local.smoother) if best_local else template,
        "window" if winner.smoother.terms else "additive" if winner is additive else "global",
        for_all_rows(rival) if rival else None,
        additive.score if additive else None,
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


def _rival(candidates: Candidates) -> Smoother | None:
    """The roughest local quadratic that the data leave plausible."""
    if not (windows := candidates.windows):
        return None
    rough = candidates.roughest([one for one in windows if not one.is_inside_ties] or windows, within=2).smoother
    with progress.between(0.7, 1):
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
            with progress.between(0, 0):  # the scoring is what counts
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
    rows, log_odds = candidates.rows, np.nan_to_num(candidates.global_model.log_odds)
    return sorted(terms, key=lambda term: _pattern(rows, log_odds, (term,), bins=8)[0], reverse=True)[
        :MAX_SCREENED_TERMS
    ]


def _pattern(rows: Observations, log_odds: Floats, terms: tuple[int, ...], bins: int) -> tuple[float, int]:
    """The chi-squared statistic of the residuals over a grid of the terms' quantiles, and its number of cells."""
    probability, cell = expit(log_odds), np.zeros(len(rows), dtype=np.intp)
    for term in terms:
        cell = bins * cell + (bins * shares_below(rows.matrix[:, term], rows.counts)).astype(np.intp)
    residual, variance = rows.weights * [rows.outcome - probability, probability * (1 - probability)]
    totals, variances = np.bincount(cell, residual), np.bincount(cell, variance)
    return float((totals**2 / (variances + 1e-300)).sum()), int(np.count_nonzero(variances))
