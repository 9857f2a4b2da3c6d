"""A logistic regression fitted afresh around each query."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.estimates import Estimates
from locallogit.engine.local import intervals
from locallogit.engine.local.neighbours import MIN_ROWS, typical_radius
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.selection import Choice, global_smoother
from locallogit.engine.local.smoother import Smoother
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.encoding import Encoding, Queries
from locallogit.models.local_window import Axes, describe_choice, resolve_window, template_of, within_limits
from locallogit.models.observations import Observations
from locallogit.schemas.common import Notice
from locallogit.schemas.models import Bandwidth, Fit, FitOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table


@dataclass
class LocalModel(Model):
    options: FitOptions
    encoding: Encoding
    fit: Fit
    axes: Axes
    sample: Sample
    smoother: Smoother
    runner_up: Smoother | None = None  # the best window, if the global model beat it

    intervals = ("bias_corrected", "sandwich", "information", "quasibinomial")

    @classmethod
    def train(cls, encoding: Encoding, observations: Observations, options: FitOptions, limits: Limits) -> Self:
        axes = Axes.of(encoding.design, observations)
        sample = axes.sample(observations).with_ties_counted()
        if sample.size < MIN_ROWS:
            raise Refusal("invalid_request", f"A local model needs {MIN_ROWS} rows, and there are {sample.size:g}.")
        window = resolve_window(axes, sample, options, limits)
        smoother, runner_up = window.best_local if isinstance(window, Choice) else window, None
        fit = Fit(
            **encoding.fit_fields(options, observations),
            penalty=options.penalty,
            warnings=observations.warnings,
            kernel=smoother.kernel,
            degree=smoother.degree,
            match=options.match,
            selection=describe_choice(window, axes, options) if isinstance(window, Choice) else None,
        )
        if isinstance(window, Choice) and window.global_wins:
            smoother, runner_up = global_smoother(smoother), smoother
            detail = (
                "No window predicted clearly better than the global model, so the estimates are the global model's."
            )
            fit.warnings.append(Notice(code="global_model_chosen", detail=detail))
        elif not smoother.terms:
            detail = "There is no numeric term to smooth, so the estimates are the global model's."
            fit.warnings.append(Notice(code="nothing_to_smooth", detail=detail))
        return cls(options, encoding, fit, axes, sample, smoother, runner_up)._described()

    def _described(self) -> Self:
        window: dict[str, Any] = {"bandwidth": None, "span": None, "scale": None, **self.axes.describe(self.smoother)}
        window["smooth"] = self.axes.names(self.smoother)
        window["typical_window"] = self.axes.in_own_units(self.smoother, typical_radius(self.sample, self.smoother))
        return replace(self, fit=self.fit.model_copy(update=window))

    def with_window(self, bandwidth: Bandwidth | None, span: float | None) -> Self:
        smoother = self.smoother
        if not smoother.terms or (isinstance(bandwidth, dict) and self.options.smooth is None):
            smoother = template_of(self.axes, self.sample, self.options) if self.runner_up is None else self.runner_up
        if bandwidth is not None and span is not None:
            raise Refusal("invalid_request", "Give bandwidth or span, not both.")
        if bandwidth is not None:
            smoother = self.axes.with_bandwidth(smoother, bandwidth, terms_are_fixed=False)
        elif span is not None:
            smoother = replace(smoother, span=span) if smoother.span else self.axes.with_span(smoother, span)
        return replace(self, smoother=within_limits(smoother, self.axes, Limits()), runner_up=None)._described()

    def log_odds(self, queries: Queries) -> Floats:
        points = self.axes.points(queries.matrix, queries.offset, queries.groups)
        return intervals.estimate(self.sample, self.smoother, points, "information", 0.0).log_odds

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        points = self.axes.points(queries.matrix, queries.offset, queries.groups)
        interval = options.interval or self.intervals[0]
        runner_up = self.runner_up if interval == "bias_corrected" else None
        critical = pointwise_critical_value(options.conf_level)
        if simultaneous and len(points):
            roughest = runner_up or self.smoother
            critical = intervals.band_critical_value(self.sample, roughest, points, interval, options.conf_level)
        estimates = intervals.estimate(self.sample, self.smoother, points, interval, critical, explain=options.explain)
        if runner_up:
            # A curve too weak to win can still be there.
            other = intervals.estimate(self.sample, runner_up, points, interval, critical, explain=options.explain)
            intervals.widen(estimates, other)
        if estimates.slopes is not None and estimates.half_widths is not None:
            intercept = np.full((len(points), self.encoding.design.has_intercept, 3), np.nan)
            estimates.slopes = np.hstack([intercept, estimates.slopes / self.axes.spread[:, None]])
            estimates.half_widths *= self.axes.spread[list(self.smoother.terms)]
        return estimates

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        return False

    def state(self) -> ModelState:
        document = {
            "kind": "local",
            "options": self.options.model_dump(mode="json"),
            "encoding": self.encoding.to_document(),
            "fit": self.fit.model_dump(mode="json"),
            "smoother": asdict(self.smoother),
            "runner_up": self.runner_up and asdict(self.runner_up),
        }
        return ModelState(document, {"centre": self.axes.centre, "spread": self.axes.spread})

    @classmethod
    def restore(cls, state: ModelState, table: Table) -> Self:
        def smoother_from(fields: dict[str, Any]) -> Smoother:
            return Smoother(**{**fields, "terms": tuple(fields["terms"]), "scale": tuple(fields["scale"])})

        document = state.document
        encoding = Encoding.from_document(document["encoding"])
        axes = Axes(encoding.design, state.arrays["centre"], state.arrays["spread"])
        return cls(
            FitOptions.model_validate(document["options"]),
            encoding,
            Fit.model_validate(document["fit"]),
            axes,
            axes.sample(encoding.observe(table)).with_ties_counted(),
            smoother_from(document["smoother"]),
            document["runner_up"] and smoother_from(document["runner_up"]),
        )

    @property
    def nbytes(self) -> int:
        copies = 1 if self.sample.points.groups is None else 2
        return 50_000 + copies * 8 * len(self.sample) * (len(self.axes.centre) + 2)
