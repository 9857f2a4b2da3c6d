"""From training rows and a window, given or chosen, to a model and its answer."""

from collections.abc import Callable
from dataclasses import asdict, replace

from locallogit.encoding.learning import TrainingSet
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.selection.choice import Choice
from locallogit.engine.local.selection.k_fold import cross_validate_windows
from locallogit.engine.local.selection.search import SPANS, choose_window
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface.building import build_surface
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal, refuse_if_over
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.local.model import LocalModel
from locallogit.models.local.window import Axes, template_of, within_limits
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.local import Bandwidth, Candidate, LocalFit, LocalOptions, Selection, SurfaceSummary

Chooser = Callable[[Axes, Observations, Smoother], Smoother | Choice]

WHY_IT_WON = {
    "global": "Nothing beat the global model by more than chance, among the candidates that `selection` does not bar.",
    "additive": "No window that `selection` does not bar predicted clearly better.",
}


def refuse_if_unfit(has_constant: bool, rows: Observations) -> None:
    if not has_constant:
        detail = "A local model fits its own level at each query, so it cannot go without an intercept."
        raise Refusal("invalid_formula", detail, hint="Remove `0 +` or `- 1`.")
    if rows.size < MIN_ROWS:
        raise Refusal("invalid_request", f"A local model needs {MIN_ROWS} rows, and there are {rows.size:g}.")


def fit_windows(
    training: TrainingSet[LocalOptions], design: Design, observations: Observations, choose: Chooser
) -> LocalModel:
    options, axes = training.options, Axes.of(design, observations)
    rows = axes.standardised(observations)
    template = template_of(axes, rows, options)
    window = choose(axes, rows, template)
    smoother, rival = (window.best_local, window.rival) if isinstance(window, Choice) else (window, None)
    fit = LocalFit(
        **training.fit_fields(),
        penalty=options.penalty,
        kernel=smoother.kernel,
        degree=smoother.degree,
        smoothable=axes.in_own_units(template)
        | axes.in_own_units(replace(smoother, scale=(1.0,) * len(smoother.terms))),
        match=options.match,
        selection=_describe_choice(window, axes, options) if isinstance(window, Choice) else None,
    )
    winner = window.winner if isinstance(window, Choice) else "window"
    if not smoother.terms and winner != "additive":
        detail = "There is no numeric term to smooth, so the estimates are the global model's."
        fit.warnings.append(Notice(code="nothing_to_smooth", detail=detail))
    elif isinstance(window, Choice) and winner != "window":
        smoother = smoother.as_global()
        detail = f"The estimates are the {winner} model's. {window.not_searched or WHY_IT_WON[winner]}"
        fit.warnings.append(Notice(code=f"{winner}_model_chosen", detail=detail))
    return LocalModel(options, training.encoding, fit, axes, Predictor(rows, smoother, rival)).with_window_described()


def resolve_window(
    options: LocalOptions, limits: Limits, axes: Axes, rows: Observations, template: Smoother
) -> Smoother | Choice:
    """The window that was asked for, or the outcome of choosing one."""
    is_fixed, by_cluster = options.smooth is not None, options.cluster is not None

    def of_bandwidth(bandwidth: Bandwidth) -> Smoother:
        return within_limits(axes.with_bandwidth(template, bandwidth, terms_are_fixed=is_fixed), axes, limits)

    def of_span(span: float) -> Smoother:
        return within_limits(axes.with_span(template, span, options.scale), axes, limits)

    if options.bandwidth is not None:
        return of_bandwidth(options.bandwidth)
    if options.span is not None:
        return of_span(options.span)
    if asked := options.selection:
        given = [*map(of_bandwidth, asked.bandwidths or []), *map(of_span, asked.spans or [])]
        plan = asked.criterion, asked.folds, asked.repeats, asked.seed
        candidates = given or [*map(of_span, SPANS)]
        refits, hint = asked.folds * asked.repeats * len(candidates), "Use fewer folds, repeats or candidates."
        refuse_if_over(limits.max_refits, refits, f"The selection needs {refits:,} fits", hint)
        return cross_validate_windows(rows, candidates, *plan, by_cluster=by_cluster, may_be_global=not given)
    if not template.terms:
        return template
    if is_fixed:
        return choose_window(rows, within_limits(template, axes, limits), most_terms=None, by_cluster=by_cluster)
    return choose_window(rows, template, most_terms=limits.max_smoothed_terms, by_cluster=by_cluster)


def _describe_choice(choice: Choice, axes: Axes, options: LocalOptions) -> Selection:
    candidates = [
        Candidate(
            **axes.describe(scored.smoother),
            score=scored.score,
            std_error=scored.std_error,
            effective_df=scored.effective_df,
            chosen=scored.smoother == choice.best_local and choice.winner == "window",
            barred=scored.barred,
        )
        for scored in choice.candidates
    ]
    return Selection(
        criterion=options.selection.criterion if options.selection else "log_loss",
        method="k_fold" if options.selection or options.cluster else "leave_one_out",
        winner=choice.winner,
        candidates=candidates,
        global_score=choice.global_score,
        additive_score=choice.additive_score,
        not_searched=choice.not_searched,
    )


def with_surface(model: LocalModel, tolerance: float) -> LocalModel:
    surface, check = build_surface(model.predictor, tolerance)
    model.fit.tolerance, model.fit.surface = tolerance, SurfaceSummary(**asdict(check))
    if check.max_error is not None and check.max_error > tolerance:
        detail = f"The surface missed by {check.max_error:.2g} at a fresh point, so every answer is exact."
        surface, model.fit.surface.share_covered = None, 0.0
        model.fit.warnings.append(Notice(code="no_surface", detail=detail))
    elif surface is None:
        detail = "No surface can hold the tolerance for this window and these data, so every answer is exact."
        model.fit.warnings.append(Notice(code="no_surface", detail=detail))
    return replace(model, surface=surface)
