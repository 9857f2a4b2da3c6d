"""A logistic regression fitted afresh around each query."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.observing import observe
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.intervals import Effect
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.sample import Points
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import Surface
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.local.window import Axes, template_of, within_limits
from locallogit.schemas.kinds.local import Bandwidth, LocalFit, LocalOptions, Selection
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table


@dataclass
class LocalModel(Model):
    options: LocalOptions
    encoding: Encoding
    fit: LocalFit
    axes: Axes
    predictor: Predictor

    intervals = ("bias_corrected", "sandwich", "information", "quasibinomial")

    @property
    def smoothed_terms(self) -> list[str]:
        return self.fit.smooth or []

    @property
    def selection(self) -> Selection | None:
        return self.fit.selection

    def with_window_described(self) -> Self:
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
        return replace(self, predictor=predictor).with_window_described()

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
        return False  # even with a surface, any row may need an exact fit

    def state(self) -> ModelState:
        document = {"smoothers": [asdict(smoother) for smoother in self.predictor.smoothers]}
        arrays: dict[str, Any] = {"centre": self.axes.centre, "spread": self.axes.spread}
        for index, surface in enumerate(self.predictor.surfaces.values()):
            arrays |= surface.to_arrays(f"surface{index}")
        return ModelState.of(self, document, arrays)

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        document, arrays = state.document, state.arrays
        options, encoding, fit = state.shared(LocalOptions, LocalFit)
        axes = Axes(encoding.design, arrays["centre"], arrays["spread"])
        smoother, *rivals = (
            Smoother(**{**fields, "terms": tuple(fields["terms"]), "scale": tuple(fields["scale"])})
            for fields in document["smoothers"]
        )
        surfaces = {
            one: Surface.from_arrays(one, arrays, f"surface{index}")
            for index, one in enumerate([smoother, *rivals] if options.tolerance else [])
        }
        sample = axes.sample(observe(encoding, load_table())).with_ties_counted()
        predictor = Predictor(sample, smoother, rivals[0] if rivals else None, surfaces)
        return cls(options, encoding, fit, axes, predictor)

    @property
    def nbytes(self) -> int:
        sample = self.predictor.sample
        copies = 1 if sample.points.groups is None else 2
        stored = sum(array.nbytes for array in self.state().arrays.values())
        return 50_000 + 2 * stored + copies * 8 * len(sample) * (len(self.axes.centre) + 2)
