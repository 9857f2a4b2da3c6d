"""The default choice, in which an additive model competes with the windows and the global model."""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.encoding.learning import TrainingSet
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.selection.candidates import Outsider
from locallogit.engine.local.selection.choice import Choice
from locallogit.engine.local.selection.left_out import without_own_outcome
from locallogit.engine.local.selection.search import challenge, choose_window
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import log_losses
from locallogit.errors import Refusal
from locallogit.models.additive.encoding import AdditiveEncoding
from locallogit.models.additive.kind import AdditiveKind
from locallogit.models.additive.model import AdditiveModel
from locallogit.models.local.chosen import ChosenModel
from locallogit.models.local.expansion import Expansion
from locallogit.models.local.fitting import fit_windows, refuse_if_unfit, with_surface
from locallogit.models.local.model import LocalModel
from locallogit.models.local.window import Axes, refuse_wide_local_design
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.additive import AdditiveOptions
from locallogit.schemas.kinds.local import LocalFit, LocalOptions, Selection
from locallogit.schemas.kinds.shared import FitOptions

# Up to these, a table is narrow, and gets the whole search.
NARROW_NUMBERS, NARROW_VARIABLES, NARROW_COLUMNS = 3, 5, 12
MOST_SEARCHED_COLUMNS = 30  # past this, the other columns cost a window more than its bends can gain
MOST_PREVIEW_CELLS = 2**22  # that the levels of a wider design may take, since it would serve only previews
MOST_SCORED_ROWS = 100_000


def train_with_additive(training: TrainingSet[LocalOptions]) -> ChosenModel:
    encoding, rows, options = training.encoding, training.observations, training.options
    assert isinstance(encoding, AdditiveEncoding)
    refuse_if_unfit(encoding.design.formula.has_intercept or any(encoding.design.levels), rows)
    has_few = len(encoding.design.levels) <= NARROW_VARIABLES
    share = 0.1 if has_few else 0.6  # of the time, that the additive model is likely to take
    with progress.between(0, share):
        shared = {name: getattr(options, name) for name in FitOptions.model_fields.keys() - {"kind"}}
        additive = AdditiveKind().train(replace(training, options=AdditiveOptions(**shared)))  # type: ignore[arg-type]

    with progress.between(share, searched := (share + 0.15 if options.tolerance else 1)):
        try:
            window = _fit_windows(training, encoding, additive)
            fit = window.fit
        except Refusal as refusal:
            window, fit = None, _without_windows(training, additive, refusal.detail)
    additive_wins = fit.selection is not None and fit.selection.winner == "additive"
    if additive_wins:
        fit.terms, fit.warnings = additive.fit.terms, [*additive.fit.warnings, *fit.warnings[len(training.warnings) :]]
    elif window and (incomplete := rows.size - window.predictor.rows.size):
        detail = f"{incomplete:,.0f} rows have a gap. They train only the additive model, which answers such rows."
        fit.warnings.append(Notice(code="gaps_answered_apart", detail=detail))

    fit.tolerance = options.tolerance
    if window and options.tolerance and (answering := window.rival if additive_wins else window):
        with progress.between(searched, 1):
            window = replace(window, surface=with_surface(answering, options.tolerance).surface)
    return ChosenModel(options, encoding, fit, additive, window, additive_wins, (rows.size, rows.effective_size))


def _fit_windows(
    training: TrainingSet[LocalOptions], encoding: AdditiveEncoding, additive: AdditiveModel
) -> LocalModel:
    """On the complete rows. A refusal says why they can have no window."""
    expansion, everyone = Expansion(encoding), training.observations
    width, options, limits = len(expansion.column_names), training.options, training.limits
    refuse_wide_local_design(width, expansion, limits)
    too_wide = f"With {width} columns in the design, no window was tried."
    if width > MOST_SEARCHED_COLUMNS and (width - encoding.design.width) * len(everyone) > MOST_PREVIEW_CELLS:
        raise expansion.too_large(too_wide, "")
    if 8 * width * len(everyone) > limits.max_design_bytes:
        raise Refusal("limit_exceeded", "The local design would be over the limit of `max_design_bytes`.")
    complete = expansion.observations(everyone)
    if complete.size < MIN_ROWS or not complete.has_both_outcomes:
        raise Refusal("invalid_request", "Too few rows are without a gap.")
    freedom = 1 + sum(term.effective_df for term in additive.fit.terms)
    outsider = Outsider(lambda rows: _left_out(additive, everyone, rows), freedom)

    def choose(axes: Axes, rows: Observations, template: Smoother) -> Choice:
        most, by_cluster = limits.max_smoothed_terms, options.cluster is not None
        if width > MOST_SEARCHED_COLUMNS:
            return Choice([], None, template, "additive", None, _score(additive, everyone), too_wide)
        has_few = len(encoding.design.levels) <= NARROW_VARIABLES and width <= NARROW_COLUMNS
        if has_few and len(template.terms) <= NARROW_NUMBERS:
            return choose_window(rows, template, most_terms=most, by_cluster=by_cluster, outsider=outsider)
        terms = _by_importance(axes, additive, template.terms)
        return challenge(rows, replace(template, terms=terms), outsider, most_terms=most, by_cluster=by_cluster)

    return fit_windows(training, expansion, complete, choose)


def _without_windows(training: TrainingSet[LocalOptions], additive: AdditiveModel, reason: str) -> LocalFit:
    selection = Selection(
        criterion="log_loss",
        method="leave_one_out",
        winner="additive",
        candidates=[],
        global_score=None,
        additive_score=_score(additive, training.observations),
        not_searched=reason,
    )
    notice = Notice(code="additive_model_chosen", detail=f"The estimates are an additive model's. {reason}")
    return LocalFit(**training.fit_fields(notice), penalty="auto", smooth=[], smoothable={}, selection=selection)


def _left_out(additive: AdditiveModel, everyone: Observations, rows: Observations) -> Floats:
    """The log-odds of `rows`, had each been left out of `everyone`. A merged row is read where one of its own lay.

    Under clusters or weights the variance is the design's, so the allowance for a row's own outcome is too.
    """
    own = everyone.take(np.searchsorted(everyone.source_rows, rows.source_rows))
    log_odds, std_error = additive.readings(own.matrix, own.offset)
    return without_own_outcome(log_odds, std_error**2, rows.outcome)[0]


def _score(additive: AdditiveModel, everyone: Observations) -> float:
    rows = everyone.take(slice(None, None, len(everyone) // MOST_SCORED_ROWS | 1))
    return rows.mean(log_losses(rows.outcome, _left_out(additive, everyone, rows)))


def _by_importance(axes: Axes, additive: AdditiveModel, columns: tuple[int, ...]) -> tuple[int, ...]:
    """The numbers that the additive model makes the most of, alone or in pairs, first."""
    design, squares = additive.encoding.design, dict.fromkeys(columns, 0.0)
    importance = {term.term: term.importance for term in additive.fit.terms}
    for variables in additive.terms:
        for variable in variables:
            if (column := axes.numeric.get(design.column_names[variable])) in squares:
                squares[column] += importance[design.name_of(variables)] ** 2
    return tuple(sorted(columns, key=squares.__getitem__, reverse=True))
