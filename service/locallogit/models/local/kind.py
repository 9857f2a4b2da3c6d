"""How a local model is trained: its window is chosen, and its surfaces are built."""

from dataclasses import replace

from locallogit.encoding.learning import TrainingSet
from locallogit.engine.local.contest import global_smoother
from locallogit.engine.local.neighbours import MIN_ROWS
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.selection import Choice
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.local.model import LocalModel
from locallogit.models.local.window import Axes, describe_choice, refuse_wide_local_design, resolve_window, template_of
from locallogit.models.training import Kind
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.local import LocalFit, LocalOptions, SurfaceSummary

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
        sample = axes.sample(observations).with_ties_counted()
        if sample.size < MIN_ROWS:
            raise Refusal("invalid_request", f"A local model needs {MIN_ROWS} rows, and there are {sample.size:g}.")
        template = template_of(axes, sample, options)
        window = resolve_window(axes, sample, template, options, limits)
        smoother, rival = (window.best_local, window.rival) if isinstance(window, Choice) else (window, None)
        fit = LocalFit(
            **training.fit_fields(),
            penalty=options.penalty,
            kernel=smoother.kernel,
            degree=smoother.degree,
            smoothable=axes.in_own_units(template)
            | axes.in_own_units(replace(smoother, scale=(1.0,) * len(smoother.terms))),
            match=options.match,
            selection=describe_choice(window, axes, options) if isinstance(window, Choice) else None,
        )
        if isinstance(window, Choice) and window.global_wins:
            smoother = global_smoother(smoother)
            detail = (
                "No window predicted clearly better than the global model, so the estimates are the global model's."
            )
            fit.warnings.append(Notice(code="global_model_chosen", detail=detail))
        elif not smoother.terms:
            detail = "There is no numeric term to smooth, so the estimates are the global model's."
            fit.warnings.append(Notice(code="nothing_to_smooth", detail=detail))
        predictor = Predictor(sample, smoother, rival)
        if options.tolerance is not None:
            predictor, verdicts = predictor.with_surfaces(options.tolerance)
            fit.tolerance = options.tolerance
            fit.surface = SurfaceSummary(
                vertices=sum(verdict.vertices for verdict in verdicts),
                checked_points=sum(verdict.checked_points for verdict in verdicts),
                max_error=max(verdict.max_error for verdict in verdicts),
                share_covered=min(1.0, *(verdict.covered_share for verdict in verdicts)),
            )
        return LocalModel(options, encoding, fit, axes, predictor).with_window_described()
