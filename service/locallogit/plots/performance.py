"""What the calibration, ROC and decision plots share: the scored rows, and square panels."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from locallogit.analyses.evaluation import Groups, score_in_groups
from locallogit.analyses.scoring import Forecast, Scoring
from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.plots.canvas import GREY, Panels
from locallogit.plots.labels import column_label, equation, shorten
from locallogit.schemas.plots import PlotOptions

LARGEST_SQUARE = 420


@dataclass(frozen=True)
class Scored:
    """The forecast of each subgroup that has scored rows, by its label, and a sentence on how they were made."""

    forecasts: dict[str, Forecast]
    caption: str

    @classmethod
    def afresh(cls, subject: Subject, options: PlotOptions) -> "Scored":
        return cls.of(subject.model, *score_in_groups(subject, options, options.by), options)

    @classmethod
    def of(cls, model: Model, scoring: Scoring, groups: Groups, options: PlotOptions) -> "Scored":
        (forecast,), header = scoring.forecasts, scoring.header
        if not len(scoring.source_rows):
            raise Refusal("invalid_request", f"There is nothing to plot: {header.warnings[0].detail}")
        forecasts = {"": forecast}
        if options.by is not None:
            by = column_label(model, options.by)
            cases = {equation(by, value): np.flatnonzero(rows[scoring.source_rows]) for value, rows in groups}
            forecasts = {label: forecast.take(rows) for label, rows in cases.items() if len(rows)}

        basis = {
            "cross_validation": f"{header.folds}-fold cross-validation"
            + f", {header.repeats} times," * ((header.repeats or 1) > 1),
            "held_out": "Held-out scores",
            "in_sample": "In-sample scores",
        }[header.basis]
        scored, asked = int(scoring.scored_rows.sum()), int(scoring.within.sum())
        where = f" where {shorten(options.subset, 600)}" if options.subset else ""
        return cls(forecasts, f"{basis} on {scored:,}" + f" of {asked:,}" * (scored < asked) + f" rows{where}.")


def marked_threshold(model: Model, options: PlotOptions) -> float | None:
    return model.fit.threshold if options.threshold is None else options.threshold


def squares(titles: list[str], width: int) -> Panels:
    return Panels(titles, width, aspect=min(1, LARGEST_SQUARE / (width - 55)) if len(titles) == 1 else 1)


def square_with_diagonal(axes: Axes, end: float) -> None:
    axes.plot([0, end], [0, end], color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.03 * end, 1.03 * end), ylim=(-0.03 * end, 1.03 * end))
    axes.set_box_aspect(1)
