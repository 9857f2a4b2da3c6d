"""A logistic regression fitted afresh around each query."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.observing import observe
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.intervals import Effect
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface.patches import Surface
from locallogit.engine.observations import Observations
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.checks import require, require_array
from locallogit.models.local.checks import check_smoother, check_surface
from locallogit.models.local.cost import seconds_to_fit_windows
from locallogit.models.local.window import Axes, template_of, within_limits
from locallogit.schemas.kinds.local import Bandwidth, LocalFit, LocalOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table

QUICK_ROWS = 16


@dataclass
class LocalModel(Model):
    options: LocalOptions
    encoding: Encoding
    fit: LocalFit
    axes: Axes
    predictor: Predictor
    surface: Surface | None = None

    intervals = ("bias_corrected", "sandwich", "information", "quasibinomial")

    @property
    def smoothed_terms(self) -> list[str]:
        return self.fit.smooth or []

    def with_window_described(self) -> Self:
        rows, smoother = self.predictor.rows, self.predictor.smoother
        window: dict[str, Any] = {"bandwidth": None, "span": None, "scale": None, **self.axes.describe(smoother)}
        window["smooth"] = self.axes.names(smoother)
        window["typical_window"] = self.axes.in_own_units(smoother, typical_radius(rows, smoother))
        return replace(self, fit=self.fit.model_copy(update=window))

    def with_window(self, bandwidth: Bandwidth | None, span: float | None, limits: Limits) -> Self:
        rows, smoother = self.predictor.rows, self.predictor.smoother
        if not smoother.terms:
            smoother = replace(template_of(self.axes, rows, self.options), max_variance=smoother.max_variance)
        if bandwidth is not None:
            smoother = self.axes.with_bandwidth(smoother, bandwidth, terms_are_fixed=False)
        elif span is not None:
            smoother = replace(smoother, span=span) if smoother.span else self.axes.with_span(smoother, span)
        if smoother == self.predictor.smoother:
            return self
        predictor = Predictor(rows, within_limits(smoother, self.axes, limits))
        return replace(self, predictor=predictor, surface=None).with_window_described()

    def log_odds(self, queries: Queries) -> Floats:
        if self.surface:
            return self.estimate(queries, PredictOptions(interval="sandwich")).log_odds
        return self.predictor.log_odds(self._points(queries))

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        points, interval, level = self._points(queries), options.interval or self.intervals[0], options.conf_level
        if not simultaneous and (surface := self._surface_for(options)):
            estimates = surface.estimate(self.predictor, points, interval, level)
        else:
            effects = None if queries.contrasts is None else self._effects(queries, queries.contrasts)
            estimates = self.predictor.estimate(points, interval, level, effects=effects, simultaneous=simultaneous)
        if estimates.half_widths is not None:
            estimates.half_widths *= self.axes.spread[list(self.predictor.smoother.terms)]
        if estimates.causes is not None and queries.groups is not None:
            estimates.causes[queries.groups < 0] = False  # no term is to blame where the `match` has no rows
        if estimates.causes is not None and self.axes.design.has_intercept:
            estimates.causes = np.hstack([np.zeros((len(points), 1), dtype=bool), estimates.causes])
        return estimates

    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        has_surface = self._surface_for(options) if options else self.surface
        covered = self.fit.surface.share_covered if has_surface and self.fit.surface else 0.0
        is_checked = options is not None and options.interval in (None, "bias_corrected")
        return (1 - covered) * seconds_to_fit_windows(self.predictor, self._points(queries), is_checked)

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        surface = self._surface_for(options)
        return bool(surface and len(queries.matrix) <= QUICK_ROWS and surface.covers(self._points(queries)).all())

    def _surface_for(self, options: PredictOptions) -> Surface | None:
        is_held = Surface.serves(options.interval or self.intervals[0], options.conf_level) and not options.explain
        return self.surface if is_held else None

    def _points(self, queries: Queries) -> Points:
        return self.axes.points(queries.matrix, queries.offset, queries.groups)

    def _effects(self, queries: Queries, contrasts: Contrasts) -> list[Effect]:
        def end(matrices: Floats, effect: int, side: int) -> Points:
            groups = None if contrasts.groups is None else contrasts.groups[:, effect, side]
            return self.axes.points(matrices[:, effect], queries.offset, groups)

        return [
            Effect(end(contrasts.before, effect, 0), end(contrasts.after, effect, 1), divisor)
            for effect, divisor in enumerate(contrasts.divisor.T)
        ]

    @cached_property
    def rival(self) -> Self | None:
        """The rival as a model by itself. Where the additive model has won, any surface is the rival's."""
        rows, rival = self.predictor.rows, self.predictor.rival
        return None if rival is None else replace(self, predictor=Predictor(rows, rival))

    def state(self) -> ModelState:
        return ModelState.of(self, *self.window_state())

    def window_state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        document = {"smoothers": [asdict(smoother) for smoother in self.predictor.smoothers]}
        arrays = {
            "centre": self.axes.centre,
            "spread": self.axes.spread,
            **(self.surface.arrays() if self.surface else {}),
        }
        return document, arrays

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        options, encoding, fit = state.shared(LocalOptions, LocalFit, Encoding)
        return cls.on_rows(state, options, encoding, fit, encoding.design, observe(encoding, load_table()))

    @classmethod
    def on_rows(
        cls,
        state: ModelState,
        options: LocalOptions,
        encoding: Encoding,
        fit: LocalFit,
        design: Design,
        rows: Observations,
    ) -> Self:
        document, arrays = state.document, state.arrays
        axes = Axes(design, arrays["centre"], arrays["spread"])
        smoother, *rivals = (
            Smoother(**{**fields, "terms": tuple(fields["terms"]), "scale": tuple(fields["scale"])})
            for fields in document["smoothers"]
        )
        predictor = Predictor(axes.standardised(rows), smoother, *rivals)
        return cls(options, encoding, fit, axes, predictor, Surface.from_arrays(arrays))

    def check(self, limits: Limits) -> None:
        super().check(limits)
        design, axes = self.axes.design, self.axes
        columns = len(design.column_names) - design.has_intercept
        require_array("centre", axes.centre, columns)
        require_array("spread", axes.spread, columns)
        require((axes.spread > 0).all(), "`spread` must be positive")
        require(self.predictor.rows.outcome.any() and not self.predictor.rows.outcome.all(), "its rows lack an outcome")
        for smoother in self.predictor.smoothers:
            check_smoother(smoother, columns)
        within_limits(self.predictor.smoother, axes, limits)
        require(self.smoothed_terms == axes.names(self.predictor.smoother), "`smooth` is not what its window smooths")
        if self.surface:
            check_surface(self.surface, columns, len(self.encoding.groups.seen[-1]) if self.encoding.groups else 1)

    @property
    def nbytes(self) -> int:
        stored = sum(array.nbytes for array in self.window_state()[1].values())
        return 50_000 + stored + 8 * len(self.predictor.rows) * (len(self.axes.centre) + 3)
