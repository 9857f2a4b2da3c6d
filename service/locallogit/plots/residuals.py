"""Residuals row by row, and their means in bins, where a missed pattern can be seen."""

import numpy as np
from matplotlib.figure import Figure

from locallogit.analyses.effects import input_named
from locallogit.analyses.residuals import residuals
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.encoding.inputs import Input
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.plots.canvas import COLOURS, FAINT, GREY, Drawing, Legend
from locallogit.plots.grids import padded_range, positions, space_dates
from locallogit.plots.labels import column_label, event_label, wrap
from locallogit.schemas.plots import PlotOptions

SCATTER_CELLS = 90  # along each axis; one dot stands for all the rows in a cell
MOST_BINS = 40


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    column = _column(subject.model, options.vary)
    result = residuals(subject.model, subject.training, options.type)
    x = column.conform(subject.training)[result.source_rows] if options.vary else result.fitted
    known = np.isfinite(x + result.residual)
    if not known.any():
        raise Refusal("invalid_request", "The model has no answer for any training row.", hint="Widen the window.")
    dots = _distinct_dots(x[known], result.residual[known])

    observations = subject.observations
    rows = np.searchsorted(result.source_rows, observations.source_rows)
    sample, rows = observations.outcomes_alone().take(np.flatnonzero(known[rows])), rows[known[rows]]
    centres, means, reach = _binned(sample, x[rows], result.fitted[rows])

    is_wide = options.width >= 520
    width = options.width / (1 + is_wide) - 55

    def draw(figure: Figure) -> Legend:
        single, binned = figure.subplots(2 - is_wide, 1 + is_wide, sharex=True)
        size = 4 if len(dots[0]) <= 300 else 2.5
        single.plot(positions(column, dots[0]), dots[1], "o", color=COLOURS[0], markersize=size, alpha=0.55, mew=0)
        single.set(title="Each row", ylabel=f"{options.type.capitalize()} residual")
        at, outside = positions(column, centres), np.abs(means) > reach
        binned.fill_between(at, -reach, reach, color=FAINT, edgecolor="#cccccc", linewidth=0.5)
        binned.plot(at[~outside], means[~outside], "o", color=COLOURS[0], markersize=4)
        binned.plot(at[outside], means[outside], "D", color=COLOURS[1], markersize=4)
        binned.set(title="Means in bins", ylabel="Observed − fitted")
        for axes in (single, binned):
            axes.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
            axes.set_xlabel(wrap(column_label(subject.model, column.name), width, lines=2))
            axes.tick_params(labelbottom=True)
        if column.type == "date":
            single.set_xlim(*padded_range(column))
            space_dates(single.xaxis, width)
        return []

    caption = "If the model is right and the rows independent, 95% of the bins fall in the band. Diamonds do not."
    return Drawing(draw, (0.8 * width + 60) * (2 - is_wide), caption)


def _column(model: Model, vary: list[str]) -> Input:
    if not vary:
        return Input(f"Fitted probability of {event_label(model)}", "number")
    column = input_named(model.encoding, vary[0])
    if len(vary) > 1 or column.has_levels:
        raise Refusal("invalid_request", "Residuals are plotted against one number or date.", column=column.name)
    return column


def _distinct_dots(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """All of a small sample. Of a large one, a row from each cell that has any, so that no outlier is lost."""
    if len(x) <= 2000:
        return x, y
    across, up = (((v - v.min()) / (np.ptp(v) or 1) * SCATTER_CELLS).astype(np.intp) for v in (x, y))
    kept = np.unique(across * (SCATTER_CELLS + 1) + up, return_index=True)[1]
    return x[kept], y[kept]


def _binned(sample: Observations, x: Floats, fitted: Floats) -> Floats:
    """For bins of about equal count: the mean x, the mean residual, and how far from 0 chance could put it."""
    count = int(np.clip(np.sqrt(sample.size), 1, MOST_BINS))
    edges = np.quantile(x, np.arange(1, count) / count, weights=sample.repeats, method="inverted_cdf")
    bins, critical = np.searchsorted(edges, x), pointwise_critical_value(0.95)
    summaries = []
    for rows in (np.flatnonzero(bins == index) for index in np.unique(bins)):
        part, p = sample.take(rows), fitted[rows]
        error = np.sqrt(part.mean(p * (1 - p)) / part.effective_size)
        summaries.append((part.mean(x[rows]), part.mean(part.outcome - p), critical * error))
    return np.transpose(summaries)
