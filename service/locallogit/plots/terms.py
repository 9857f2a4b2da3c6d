"""An additive model's terms: each curve with its band, and each pair as a surface, all on one scale of log-odds."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.encoding.inputs import FIRST_DAY, LAST_DAY
from locallogit.engine.bands import pointwise_critical_value
from locallogit.errors import Refusal
from locallogit.formula.cells import listing
from locallogit.models.base import TermAxis, TermShape
from locallogit.plots.canvas import COLOURS, GREY, Drawing, Legend, Panels
from locallogit.plots.grids import space_dates
from locallogit.plots.labels import column_label, event_label, percent, shorten, term_label, wrap
from locallogit.schemas.plots import MAX_PANELS, PlotOptions

NAMED_LEVELS = 12


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    model = subject.model
    names = model.drawable_terms()
    if unknown := [name for name in options.term if name not in names]:
        detail = f"The model has no term {shorten(unknown[0], 400)!r} of one or two columns."
        raise Refusal("invalid_request", detail, hint=f"It has {listing(names)}.")
    if not (shown := options.term or names[:MAX_PANELS]):
        raise Refusal("invalid_request", "The model has no term to draw.")
    shapes, layout = [model.term_shape(name) for name in shown], Panels(shown, options.width, aspect=0.8)
    shapes = [
        replace(one, axes=[replace(axis, name=column_label(model, axis.name)) for axis in one.axes]) for one in shapes
    ]
    critical = pointwise_critical_value(options.conf_level)
    heights = np.concatenate([np.append(shape.log_odds, shape.gap[0] if shape.gap else 0) for shape in shapes])
    margin = 0.15 * np.ptp(heights) + critical * np.median(np.concatenate([s.std_error.ravel() for s in shapes]))
    limits = heights.min() - margin - 1e-3, heights.max() + margin + 1e-3

    def draw(figure: Figure) -> Legend:
        for index, (name, shape) in enumerate(zip(shown, shapes, strict=True)):
            axes = figure.add_subplot(*layout.shape, index + 1)
            axes.set_title(wrap(term_label(model, name), 0.8 * layout.panel_width, lines=2))
            if len(shape.axes) == 2:
                _draw_surface(figure, axes, shape, layout.panel_width)
            else:
                _draw_curve(axes, shape, critical, layout.panel_width)
                axes.set_ylim(limits)
                axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
                axes.set_ylabel("Log-odds" if index % layout.shape[1] == 0 else "")
        return []

    caption = (
        f"What each term adds to the log-odds of {event_label(model)}, against its average over the training rows, "
        f"with {percent(options.conf_level)} intervals. A pair's surface adds to the curves of its two columns."
    )
    if len(shown) < len(names) and not options.term:
        caption += f" These are the {len(shown)} most important of {len(names)} terms."
    return Drawing(draw, layout.height + 30 * layout.shape[0], caption)


def _draw_curve(axes: Axes, shape: TermShape, critical: float, pixels: float) -> None:
    (axis,), log_odds, margin = shape.axes, shape.log_odds, critical * shape.std_error
    x, levels = _positions(axis), axis.levels
    axes.axhline(0, color=GREY, linewidth=0.6)
    if levels or len(x) <= 3:
        if len(levels) > NAMED_LEVELS:
            order = np.argsort(log_odds)
            log_odds, margin, levels = log_odds[order], margin[order], ()
            axes.set_xlabel(f"{len(order)} levels, by effect")
        axes.vlines(x, log_odds - margin, log_odds + margin, color=COLOURS[0], linewidth=min(1.6, 40 / len(x)))
        axes.plot(x, log_odds, "o", color=COLOURS[0], markersize=4 if len(x) <= NAMED_LEVELS else 1.5)
        axes.margins(x=0.5 / len(x))
    else:
        axes.fill_between(x, log_odds - margin, log_odds + margin, color=COLOURS[0], alpha=0.22, linewidth=0)
        axes.plot(x, log_odds, color=COLOURS[0])
    _mark(axes.xaxis, axis, pixels, is_named=bool(levels))
    if shape.gap:
        middle, reach, place = shape.gap[0], critical * shape.gap[1], axes.get_yaxis_transform()
        axes.plot([1.04] * 2, [middle - reach, middle + reach], color=COLOURS[1], transform=place, clip_on=False)
        axes.plot(1.04, middle, "s", color=COLOURS[1], markersize=4, transform=place, clip_on=False)
        axes.text(1.08, middle, "missing", color=COLOURS[1], size=7, rotation=90, va="center", transform=place)


def _draw_surface(figure: Figure, axes: Axes, shape: TermShape, pixels: float) -> None:
    across, up = shape.axes
    reach = max(float(np.abs(shape.log_odds).max()), 1e-3)
    mesh = axes.pcolormesh(
        _positions(across), _positions(up), shape.log_odds.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
    )
    figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.05, 1)), ticks=MaxNLocator(3, symmetric=True))
    axes.grid(visible=False)
    axes.set(xlabel=shorten(across.name, pixels), ylabel=shorten(up.name, 0.7 * pixels))
    _mark(axes.xaxis, across, pixels, is_named=len(across.levels) <= NAMED_LEVELS)
    _mark(axes.yaxis, up, pixels, is_named=len(up.levels) <= NAMED_LEVELS)


def _positions(axis: TermAxis) -> Floats:
    """matplotlib counts days from 1970, as tables do."""
    return axis.values.clip(FIRST_DAY + 1e5, LAST_DAY - 2e5) if axis.is_date else axis.values


def _mark(plot_axis: PlotAxis, axis: TermAxis, pixels: float, *, is_named: bool) -> None:
    if axis.levels:
        names = [shorten(level, 80) for level in axis.levels] if is_named else []
        plot_axis.set_ticks(range(len(names)), names)
        if plot_axis is plot_axis.axes.xaxis and sum(map(len, names)) * 10 > pixels:
            plot_axis.set_tick_params(labelrotation=60, labelsize=7)
    elif axis.is_date:
        space_dates(plot_axis, pixels)
    elif len(axis.values) <= 3:
        plot_axis.set_ticks(axis.values)
    else:
        plot_axis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
