"""How a local model is trained: its window is chosen, and any surface is built."""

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
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.local.model import LocalModel
from locallogit.models.local.window import Axes, refuse_wide_local_design, template_of, within_limits
from locallogit.models.training import Kind
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.local import Bandwidth, Candidate, LocalFit, LocalOptions, Selection, SurfaceSummary

ROWS_WORTH_A_SURFACE = 100_000


class LocalKind(Kind[LocalModel, LocalOptions]):
    model = LocalModel

    def refuse_design(self, design: Design, limits: Limits) -> None:
        refuse_wide_local_design(len(design.column_names), limits)

    def refit(self, model: LocalModel, training: TrainingSet[LocalOptions]) -> LocalModel:
        if len(training.observations) < ROWS_WORTH_A_SURFACE:  # it would cost more than the exact answers
            training = replace(training, options=training.options.model_copy(update={"tolerance": None}))
        return self.train(training)

    def train(self, training: TrainingSet[LocalOptions]) -> LocalModel:
        encoding, observations = training.encoding, training.observations
        options, limits = training.options, training.limits
        if not encoding.design.has_intercept and all(term.is_numeric for term in encoding.design.terms):
            detail = "A local model fits its own level at each query, so it cannot go without an intercept."
            raise Refusal("invalid_formula", detail, hint="Remove `0 +` or `- 1`.")
        axes = Axes.of(encoding.design, observations)
        rows = axes.standardised(observations)
        if rows.size < MIN_ROWS:
            raise Refusal("invalid_request", f"A local model needs {MIN_ROWS} rows, and there are {rows.size:g}.")
        template = template_of(axes, rows, options)
        window = _resolve_window(axes, rows, template, options, limits)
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
        if isinstance(window, Choice) and window.global_wins:
            smoother = smoother.as_global()
            detail = (
                "No window predicted clearly better than the global model, so the estimates are the global model's."
            )
            fit.warnings.append(Notice(code="global_model_chosen", detail=detail))
        elif not smoother.terms:
            detail = "There is no numeric term to smooth, so the estimates are the global model's."
            fit.warnings.append(Notice(code="nothing_to_smooth", detail=detail))
        model = LocalModel(options, encoding, fit, axes, Predictor(rows, smoother, rival)).with_window_described()
        return model if options.tolerance is None else _with_surface(model, options.tolerance)


def _resolve_window(
    axes: Axes, rows: Observations, template: Smoother, options: LocalOptions, limits: Limits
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
        if (refits := asked.folds * asked.repeats * len(candidates)) > limits.max_refits:
            detail = f"The selection needs {refits:,} fits, and the limit is {limits.max_refits:,}."
            raise Refusal("limit_exceeded", detail, hint="Use fewer folds, repeats or candidates.")
        return cross_validate_windows(rows, candidates, *plan, by_cluster=by_cluster, may_be_global=not given)
    if not template.terms:
        return template
    if is_fixed:
        return choose_window(rows, within_limits(template, axes, limits), most_terms=None, by_cluster=by_cluster)
    return choose_window(rows, template, most_terms=limits.max_smoothed_terms, by_cluster=by_cluster)


def _describe_choice(choice: Choice, axes: Axes, options: LocalOptions) -> Selection:
    candidates = [
        Candidate.model_validate(
            {
                **axes.describe(scored.smoother),
                "score": scored.score,
                "std_error": scored.std_error,
                "effective_df": scored.effective_df,
                "chosen": scored.smoother == choice.best_local and not choice.global_wins,
            }
        )
        for scored in choice.candidates
    ]
    return Selection(
        criterion=options.selection.criterion if options.selection else "log_loss",
        method="k_fold" if options.selection or options.cluster else "leave_one_out",
        candidates=candidates,
        global_score=choice.global_score,
    )


def _with_surface(model: LocalModel, tolerance: float) -> LocalModel:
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
