"""The probability over two columns, shown only where training rows support it."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import binary_dilation, gaussian_filter

from locallogit import progress
from locallogit.analyses.effects import Grid, preview
from locallogit.analyses.subject import Subject
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.plots.canvas import INK, Drawing, Legend, Panels
from locallogit.plots.grids import group_labels, held_note, mark_axis, positions, training_values, windows
from locallogit.plots.labels import column_label, event_label, wrap
from locallogit.schemas.plots import PlotOptions

MASK_CELLS = 160  # along each axis
LEAST_SUPPORT = 2.0  # rows nearby, so that a stray row or two support nothing
MOST_DOTS = 2000  # in the whole figure
COLOUR_BAR_WIDTH = 75


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    model = subject.model
    asked = windows(subject, options, dimensions=2, points=50)
    grid = Grid.plan(model.encoding, asked[0].request, subject.limits)
    for axis in grid.axes:
        if not axis.is_continuous:
            detail = f"A surface needs two numeric columns, and {axis.column.name!r} takes only separate values."
            raise Refusal(
                "invalid_request", detail, hint="Give it as `by` in the effect plot.", column=axis.column.name
            )
    titles = [
        ", ".join(filter(None, (window.title, label)))
        for window in asked
        for label in group_labels(subject.model, grid)
    ]
    layout = Panels(titles, options.width - COLOUR_BAR_WIDTH, aspect=0.8 if len(titles) == 1 else 1)

    rows = np.array([training_values(subject, axis.column) for axis in grid.axes])
    least, most = np.array([axis.ends for axis in grid.axes]).T[:, :, None]
    members = [mask & ((rows >= least) & (rows <= most)).all(axis=0) for mask in _members(subject, grid)]
    counts = subject.observations.repeats
    nearby = [_rows_nearby(grid, rows[:, mask], counts[mask]) for mask in members]
    dots = [_thinned(grid, rows[:, mask], MOST_DOTS // len(titles)) for mask in members]
    surfaces = []
    for index, window in enumerate(asked):
        with progress.part(index, len(asked)):
            previewed = preview(model, window.request, subject.limits)
            surfaces += [_surface(previewed, grid, curve, nearby[curve]) for curve in range(grid.curves)]

    supported = [np.where(_on_grid(grid, n) >= LEAST_SUPPORT, z, np.nan) for z, n in zip(surfaces, cycle(nearby))]
    if np.isnan(supported).all():
        raise Refusal("invalid_request", "The model has no answer anywhere on this grid.", hint="Widen the window.")
    low, high = np.nanmin(supported), np.nanmax(supported)
    levels = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(low * (1 - 1e-4), min(high * (1 + 1e-4), 1))

    def draw(figure: Figure) -> Legend:
        panels = layout.add_to(figure, *(column_label(subject.model, axis.column.name) for axis in grid.axes))
        for axes, surface, support, own in zip(panels, surfaces, cycle(nearby), cycle(dots)):
            filled = _draw_surface(axes, grid, np.clip(surface, low, high), np.asarray(levels), support)
            if options.rug:
                x, y = (positions(axis.column, values) for axis, values in zip(grid.axes, own, strict=True))
                size = np.clip(layout.panel_width / 12 / np.sqrt(len(x) + 1), 1.8, 3.5)
                axes.plot(x, y, "o", markersize=size, color="white", mec=INK, mew=0.3, alpha=size / 5, clip_on=False)
            for plot_axis, axis in zip((axes.xaxis, axes.yaxis), grid.axes, strict=True):
                mark_axis(plot_axis, axis, layout.panel_width)
        bar = figure.colorbar(filled, ax=panels, fraction=0.05, pad=0.025, aspect=figure.bbox.height / 15)
        bar.set_label(wrap(f"Probability of {event_label(model)}", figure.bbox.height - 40, lines=2))
        bar.outline.set_linewidth(0)
        return []

    caption = "Blank: too few training rows nearby." + " Dots mark rows." * options.rug + held_note(subject.model, grid)
    return Drawing(draw, layout.height, caption)


def _members(subject: Subject, grid: Grid) -> list[Booleans]:
    """The rows that support each surface: those with its value of `by`, or nearest to it."""
    if grid.by is None:
        return [np.ones(len(subject.observations), dtype=bool)]
    midpoints = (grid.by.values[1:] + grid.by.values[:-1]) / 2
    nearest = np.searchsorted(midpoints, training_values(subject, grid.by.column))
    return [nearest == curve for curve in range(grid.curves)]


def _cells(grid: Grid, rows: Floats) -> Integers:
    low, high = np.array([axis.ends for axis in grid.axes]).T[:, :, None]
    cells: Integers = ((rows - low) / (high - low) * (MASK_CELLS - 1)).round().astype(np.intp)
    return cells


def _rows_nearby(grid: Grid, rows: Floats, counts: Floats) -> Floats:
    """On a fine mesh, the number of rows around each point, a row counting less the further off it is."""
    x, y = cells = _cells(grid, rows)
    mesh = np.bincount(y * MASK_CELLS + x, counts, MASK_CELLS**2).reshape(MASK_CELLS, MASK_CELLS).astype(float)
    # Wider in sparse data, and wide enough to bridge the steps of a column of whole numbers.
    spread = MASK_CELLS * float(np.clip(1.2 / np.sqrt(len(x) + 1), 0.03, 0.5))
    steps = [np.diff(np.unique(own)) for own in cells[::-1]]
    spreads = [max(spread, 0.4 * float(np.median(step))) if len(step) > 1 else spread for step in steps]
    nearby: Floats = gaussian_filter(mesh, spreads, mode="constant") * (2 * np.pi * np.prod(spreads))
    return nearby


def _on_grid(grid: Grid, mesh: Floats) -> Floats:
    x, y = (np.linspace(0, MASK_CELLS - 1, len(axis.values)).round().astype(np.intp) for axis in grid.axes)
    return mesh[y[:, None], x]


def _surface(model: Model, grid: Grid, curve: int, nearby: Floats) -> Floats:
    """Probabilities, as far as the edge of the mask needs them; NaN beyond, and where the model has no answer."""
    needed = binary_dilation(_on_grid(grid, nearby) >= LEAST_SUPPORT / 2, np.ones((3, 3), dtype=bool))
    surface = np.full(needed.shape, np.nan)
    surface[needed] = grid.probabilities(model, curve, np.flatnonzero(needed))
    return surface


def _draw_surface(axes: Axes, grid: Grid, surface: Floats, levels: Floats, nearby: Floats) -> QuadContourSet:
    x, y = (positions(axis.column, axis.values) for axis in grid.axes)
    filled = axes.contourf(x, y, surface, levels, cmap="viridis")
    axes.contour(x, y, surface, levels, colors="white", linewidths=0.4, alpha=0.6, zorder=1.1)
    fine = (positions(axis.column, np.linspace(*axis.ends, MASK_CELLS)) for axis in grid.axes)
    axes.contourf(*fine, nearby, [-1, LEAST_SUPPORT], colors="white", zorder=1.2)
    axes.grid(False)
    return filled


def _thinned(grid: Grid, rows: Floats, most: int) -> Floats:
    """At most `most` rows that do not overprint. Those in sparse regions are kept first."""
    x, y = _cells(grid, rows)
    first = np.unique(x * MASK_CELLS + y, return_index=True)[1]
    neighbourhood = np.unique(x[first] // 6 * MASK_CELLS + y[first] // 6, return_inverse=True)[1]
    crowding = np.bincount(neighbourhood)[neighbourhood] ** 0.5 * np.random.default_rng(0).random(len(first))
    return rows[:, first[np.argsort(crowding)[:most]]]
