"""A logistic regression fitted afresh around each query."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.observing import Observations
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.contest import global_smoother
from locallogit.engine.local.intervals import Effect
from locallogit.engine.local.neighbours import MIN_ROWS, typical_radius
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.sample import Points
from locallogit.engine.local.selection import Choice
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import Surface
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.local.window import Axes, describe_choice, resolve_window, template_of, within_limits
from locallogit.schemas.common import Notice
from locallogit.schemas.models import Bandwidth, Fit, FitOptions, SurfaceSummary
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table

QUICK_ROWS = 16


@dataclass
class LocalModel(Model):
    options: FitOptions
    encoding: Encoding
    fit: Fit
    axes: Axes
    predictor: Predictor

    intervals = ("bias_corrected", "sandwich", "information", "quasibinomial")

    @classmethod
    def train(cls, encoding: Encoding, observations: Observations, options: FitOptions, limits: Limits) -> Self:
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
        fit = Fit(
            **encoding.fit_fields(options, observations),
            penalty=options.penalty,
            warnings=observations.warnings,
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
        return cls(options, encoding, fit, axes, predictor)._with_window_described()

    def _with_window_described(self) -> Self:
        sample, smoother = self.predictor.sample, self.predictor.smoother
        window: dict[str, Any] = {"bandwidth": None, "span": None, "scale": None, **self.axes.describe(smoother)}
        window["smooth"] = self.axes.names(smoother)
        window["typical_window"] = self.axes.in_own_units(smoother, typical_radius(sample, smoother))
        return replace(self, fit=self.fit.model_copy(update=window))

    def with_window(self, bandwidth: Bandwidth | None, span: float | None, limits: Limits) -> Self:
        sample, smoother = self.predictor.sample, self.predictor.smoother
        if not smoother.terms:
            smoother = template_of(self.axes, sample, self.options)
        if bandwidth is not None:
            smoother = self.axes.with_bandwidth(smoother, bandwidth, terms_are_fixed=False)
        elif span is not None:
            smoother = replace(smoother, span=span) if smoother.span else self.axes.with_span(smoother, span)
        if smoother == self.predictor.smoother:
            return self
        predictor = Predictor(sample, within_limits(smoother, self.axes, limits))
        return replace(self, predictor=predictor)._with_window_described()

    def log_odds(self, queries: Queries) -> Floats:
        return self.predictor.log_odds(self.axes.points(queries.matrix, queries.offset, queries.groups))

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        points = self.axes.points(queries.matrix, queries.offset, queries.groups)
        interval = options.interval or self.intervals[0]
        effects = None if queries.contrasts is None else self._effects(queries, queries.contrasts)
        estimates = self.predictor.estimate(
            points, interval, options.conf_level, effects=effects, simultaneous=simultaneous
        )
        if estimates.half_widths is not None:
            estimates.half_widths *= self.axes.spread[list(self.predictor.smoother.terms)]
        return estimates

    def _effects(self, queries: Queries, contrasts: Contrasts) -> list[Effect]:
        def end(matrices: Floats, effect: int, side: int) -> Points:
            groups = None if contrasts.groups is None else contrasts.groups[:, effect, side]
            return self.axes.points(matrices[:, effect], queries.offset, groups)

        return [
            Effect(end(contrasts.before, effect, 0), end(contrasts.after, effect, 1), divisor)
            for effect, divisor in enumerate(contrasts.divisor.T)
        ]

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        return bool(self.predictor.surfaces) and len(queries.matrix) <= QUICK_ROWS

    def state(self) -> ModelState:
        document = {
            "kind": "local",
            "options": self.options.model_dump(mode="json"),
            "encoding": self.encoding.to_document(),
            "fit": self.fit.model_dump(mode="json"),
            "smoothers": [asdict(smoother) for smoother in self.predictor.smoothers],
        }
        arrays: dict[str, Any] = {"centre": self.axes.centre, "spread": self.axes.spread}
        for index, surface in enumerate(self.predictor.surfaces.values()):
            arrays |= surface.to_arrays(f"surface{index}")
        return ModelState(document, arrays)

    @classmethod
    def restore(cls, state: ModelState, table: Table) -> Self:
        document, arrays = state.document, state.arrays
        options, encoding = FitOptions.model_validate(document["options"]), Encoding.from_document(document["encoding"])
        axes = Axes(encoding.design, arrays["centre"], arrays["spread"])
        smoother, *rivals = (
            Smoother(**{**fields, "terms": tuple(fields["terms"]), "scale": tuple(fields["scale"])})
            for fields in document["smoothers"]
        )
        surfaces = {
            one: Surface.from_arrays(one, arrays, f"surface{index}")
            for index, one in enumerate([smoother, *rivals] if options.tolerance else [])
        }
        sample = axes.sample(encoding.observe(table)).with_ties_counted()
        predictor = Predictor(sample, smoother, rivals[0] if rivals else None, surfaces)
        return cls(options, encoding, Fit.model_validate(document["fit"]), axes, predictor)

    @property
    def nbytes(self) -> int:
        sample = self.predictor.sample
        copies = 1 if sample.points.groups is None else 2
        stored = sum(array.nbytes for array in self.state().arrays.values())
        return 50_000 + 2 * stored + copies * 8 * len(sample) * (len(self.axes.centre) + 2)
