"""The pictures of a report, as SVG. They share one scoring, and none marks a single row."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from locallogit import progress
from locallogit.analyses.effects import Axis, Grid
from locallogit.analyses.evaluation import Groups
from locallogit.analyses.scoring import Scoring
from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.models.prediction import Predictions
from locallogit.plots import terms
from locallogit.plots.calibration import draw_calibration
from locallogit.plots.canvas import Drawing, Legend, Panels, paint
from locallogit.plots.decision import draw_decision
from locallogit.plots.effect import draw_curve
from locallogit.plots.grids import lay_across, needs_slant
from locallogit.plots.labels import column_label, equation, event_label, percent, wrap
from locallogit.plots.performance import Scored
from locallogit.plots.roc import draw_roc
from locallogit.schemas.evaluation import ReportRequest
from locallogit.schemas.plots import MAX_PANELS, PlotOptions
from locallogit.schemas.predictions import EffectsRequest

WIDTH, HALF_WIDTH = 700, 345  # of a printed page
MOST_EFFECTS = 5 * MAX_PANELS
POINTS = 60


@dataclass(frozen=True)
class Gallery:
    effects: list[bytes]
    not_drawn: list[str]  # why an effect has no picture
    held_at: list[str]  # the values of the other predictors, in pictures of the probability
    calibration: bytes
    roc: bytes
    decision: bytes
    calibration_by_group: bytes | None


def gallery(subject: Subject, scoring: Scoring, groups: Groups, request: ReportRequest) -> Gallery:
    model = subject.model
    wide = PlotOptions(width=WIDTH, conf_level=request.conf_level, subset=request.subset, threshold=request.threshold)
    half, whole = wide.model_copy(update={"width": HALF_WIDTH}), Scored.of(model, scoring, [], wide)
    by_group = None
    if 0 < len(groups) <= MAX_PANELS:
        parts = Scored.of(model, scoring, groups, wide.model_copy(update={"by": request.by}))
        by_group = _svg(draw_calibration(model, parts, wide, most_bins=5), wide)
    has_terms = getattr(model.first_fit, "terms", None)  # an additive model, or a local one that chose it
    return Gallery(
        *(_terms(subject, wide) if has_terms else _effects(subject, wide)),
        calibration=_svg(draw_calibration(model, whole, half, most_bins=10), half),
        roc=_svg(draw_roc(model, whole, half), half),
        decision=_svg(draw_decision(model, whole, wide), wide),
        calibration_by_group=by_group,
    )


def _svg(drawing: Drawing, options: PlotOptions) -> bytes:
    progress.checkpoint()
    return paint(drawing, options, "svg")


def _in_pages(names: list[str]) -> tuple[list[list[str]], list[str]]:
    shown, rest = names[:MOST_EFFECTS], len(names) - MOST_EFFECTS
    pages = [shown[start : start + MAX_PANELS] for start in range(0, len(shown), MAX_PANELS)]
    return pages, [f"Only the first {MOST_EFFECTS} of {len(names):,} are drawn."] * (rest > 0)


def _terms(subject: Subject, options: PlotOptions) -> tuple[list[bytes], list[str], list[str]]:
    pages, not_drawn = _in_pages(subject.model.drawable_terms())
    drawings = (terms.plot(subject, options.model_copy(update={"term": names})) for names in pages)
    return [_svg(drawing, options) for drawing in drawings], not_drawn, []


def _effects(subject: Subject, options: PlotOptions) -> tuple[list[bytes], list[str], list[str]]:
    model, inputs = subject.model, subject.model.encoding.inputs
    pages, not_drawn = _in_pages(list(inputs))
    pictures = []
    for names in pages:
        curves = []
        for name in names:
            request = EffectsRequest(vary=[name], points=POINTS, conf_level=options.conf_level)
            try:
                grid = Grid.plan(model.encoding, request, subject.limits)
                curves.append((grid.axes[0], grid.predict(model, request)[0]))
            except Refusal as refusal:
                not_drawn.append(f"{column_label(model, name)} is not drawn. {refusal.detail}")
        if curves:
            pictures.append(_svg(_side_by_side(subject, curves, options), options))
    held_at = [equation(column_label(model, name), column.typical) for name, column in inputs.items()]
    return pictures, not_drawn, held_at if len(inputs) > 1 else []


def _side_by_side(subject: Subject, curves: list[tuple[Axis, Predictions]], options: PlotOptions) -> Drawing:
    model = subject.model
    titles = [column_label(model, axis.column.name) for axis, _ in curves]
    layout = Panels(titles, options.width, aspect=0.45 if len(curves) == 1 else 0.7)
    highest = np.nanmax(np.concatenate([[1e-12], *(curve.conf_high for _, curve in curves)]))

    def draw(figure: Figure) -> Legend:
        for index, (title, (axis, curve)) in enumerate(zip(titles, curves, strict=True)):
            axes = figure.add_subplot(*layout.shape, index + 1)
            draw_curve(axes, axis, curve.probability, curve.conf_low, curve.conf_high, 0, 1)
            lay_across(axes, axis, layout.panel_width)
            axes.set(xlabel=wrap(title, layout.panel_width, lines=2), ylim=(0, min(1.1 * highest, 1)))
            axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
            if index % layout.shape[1]:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel("Probability")
        return []

    slanted = any(needs_slant(axis, layout.panel_width) for axis, _ in curves)
    caption = f"The probability of {event_label(model)}, with {percent(options.conf_level)} pointwise intervals."
    return Drawing(draw, layout.height + 50 * slanted * layout.shape[0], caption)
