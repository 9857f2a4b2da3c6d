"""The probability along one column, with its interval."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from locallogit import progress
from locallogit.analyses.effects import Axis, Grid, preview
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.engine.scoring.metrics import totals_by
from locallogit.errors import Refusal
from locallogit.models.kinds import fit_baseline
from locallogit.models.prediction import Predictions
from locallogit.plots.canvas import COLOURS, GREY, MARKERS, Drawing, Legend, Panels, refuse_if_crowded
from locallogit.plots.grids import (
    group_labels,
    held_note,
    lay_across,
    needs_slant,
    positions,
    smoothed_columns,
    training_values,
    windows,
)
from locallogit.plots.labels import column_label, event_label, percent, shorten
from locallogit.schemas.plots import PlotOptions

RUG_HEIGHT = 0.06  # of the panel
RUG_MARKS = 300


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    model = subject.model
    asked = windows(subject, options, dimensions=1, points=100)
    layout = Panels([window.title for window in asked], options.width, aspect=0.6 if len(asked) == 1 else 0.85)
    grid = Grid.plan(model.encoding, asked[0].request, subject.limits)
    refuse_if_crowded(options.by, grid.curves)
    curves: list[list[Predictions]] = []
    smoothed: set[str] = set()
    for index, window in enumerate(asked):
        with progress.part(index, len(asked)):
            previewed = preview(model, window.request, subject.limits)
            curves.append(grid.predict(previewed, window.request))
            smoothed |= smoothed_columns(previewed)

    (axis,), labels = grid.axes, group_labels(subject.model, grid)
    has_curves = "curves" in model.fit.capabilities
    has_rug, has_overlay = options.rug and axis.is_continuous and subject.has_rows, options.overlay and has_curves
    rug = _rug(subject, axis) if has_rug else []
    overlay = _global_fit(subject, grid) if has_overlay else []
    top = _top([curve for panel in curves for curve in panel], overlay, shows_all=len(asked) == 1)
    name, dashes = f"{model.fit.kind.capitalize()} fit", "--" if axis.is_continuous else "x"

    def draw(figure: Figure) -> Legend:
        panels = layout.add_to(figure, column_label(model, axis.column.name), f"Probability of {event_label(model)}")
        for axes, panel in zip(panels, curves, strict=True):
            handles = [
                draw_curve(axes, axis, curve.probability, curve.conf_low, curve.conf_high, index, grid.curves)
                for index, curve in enumerate(panel)
            ]
            for index, probability in enumerate(overlay):
                x, colour = _places(axis, index, grid.curves), GREY if grid.by is None else COLOURS[index]
                axes.plot(x, probability, dashes, color=colour, linewidth=1.1)
            for values, start, end in rug:
                x = positions(axis.column, values)
                axes.vlines(x, start, end, color=GREY, linewidth=0.7, transform=axes.get_xaxis_transform())
            lay_across(axes, axis, layout.panel_width)
        gap = top * (0.02 + 1.2 * RUG_HEIGHT * has_rug)
        ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top))
        panels[0].set_yticks(ticks[ticks <= top])
        panels[0].set_ylim(-gap, top + gap)
        legend: Legend = [(handle, label or name) for handle, label in zip(handles, labels, strict=True)]
        if overlay:
            legend.append((panels[0].plot([], [], dashes, color=GREY, linewidth=1.1)[0], "Global fit"))
        return legend if overlay or grid.by else []

    kind = "simultaneous" if options.simultaneous else "pointwise"
    interval = curves[0][0].interval.replace("_", "-").replace("wald", "Wald")
    caption = f"{percent(options.conf_level)} {kind} {interval} intervals.{held_note(subject.model, grid)}"
    if has_curves and axis.is_continuous and axis.column.name not in smoothed:
        caption += f" {shorten(column_label(model, axis.column.name), 200)} is not smoothed."
    if has_rug:
        caption += " Marks count the training rows: events above, the others below."
    if any(np.isnan(curve.probability).any() for panel in curves for curve in panel):
        caption += " Gaps: too little data for an answer."
    return Drawing(draw, layout.height + 75 * needs_slant(axis, layout.panel_width), caption)


def _top(curves: list[Predictions], overlay: list[Floats], *, shows_all: bool) -> float:
    """The end of the y axis. Among several windows, the wild limits of the narrowest must not flatten the rest."""
    lines = np.concatenate([*overlay, *(curve.probability for curve in curves)])
    limits = np.concatenate([curve.conf_high for curve in curves])
    if np.isnan(limits).all():
        return 1.0
    top = max(np.nanmax(lines), np.nanquantile(limits, 1 if shows_all else 0.95))
    return 1.0 if top > 0.75 else max(float(top), 1e-12)


def _places(axis: Axis, curve: int, curves: int) -> Floats:
    """Along a discrete axis, the groups stand side by side."""
    if axis.is_continuous:
        return positions(axis.column, axis.values)
    return np.arange(len(axis.values)) + (curve - (curves - 1) / 2) * min(0.16, 0.7 / curves)


def draw_curve(axes: Axes, axis: Axis, value: Floats, low: Floats, high: Floats, index: int, curves: int) -> Artist:
    x, colour, marker = _places(axis, index, curves), COLOURS[index], MARKERS[index]
    if not axis.is_continuous:
        axes.vlines(x, low, high, color=colour)
        return axes.plot(x, value, marker, color=colour, markersize=5)[0]
    axes.fill_between(x, low, high, color=colour, alpha=0.22 / curves**0.4, linewidth=0)
    every = max(len(x) // 5, 1)  # a few markers tell the groups apart in grey print
    marker, marked = marker if curves > 1 else "", (every * (index + 1) // (curves + 1), every)
    return axes.plot(x, value, color=colour, marker=marker, markevery=marked, markersize=4, zorder=3)[0]


def _rug(subject: Subject, axis: Axis) -> list[tuple[Floats, float, Floats]]:
    """For each outcome: where marks stand, and their two ends. Rows that would overprint make one taller mark."""
    values = training_values(subject, axis.column)
    counts, outcome = subject.observations.repeats, subject.observations.outcome
    marks: list[tuple[Floats, float, Floats]] = []
    for rows, edge, direction in ((~outcome, 0, 1), (outcome, 1, -1)):
        low, high = axis.ends
        rows = rows & (values >= low) & (values <= high)
        cell = ((values[rows] - low) / (high - low) * RUG_MARKS).astype(np.intp)
        totals, moments = totals_by(cell, counts[rows]), totals_by(cell, counts[rows] * values[rows])
        moments, totals = moments[totals > 0], totals[totals > 0]
        heights = RUG_HEIGHT * (0.2 + 0.8 * totals / totals.max(initial=4))
        marks.append((moments / totals, float(edge), edge + direction * heights))
    return marks


def _global_fit(subject: Subject, grid: Grid) -> list[Floats]:
    """The curves of the same formula fitted globally, or none if it cannot be."""
    try:
        fitted = fit_baseline(subject.model, subject.training, subject.limits)
        return [grid.probabilities(fitted, curve) for curve in range(grid.curves)]
    except Refusal:
        return []
