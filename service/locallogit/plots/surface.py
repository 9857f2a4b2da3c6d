"""The probability over two columns, shown only where training rows support it."""

from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import QuadContourSet
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import binary_dilation, distance_transform_edt

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.metrics import expit
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.models.effects import Grid, preview
from locallogit.models.encoding import Queries
from locallogit.models.observations import Observations
from locallogit.plots.canvas import INK, Drawing, Legend, Panels, Subject
from locallogit.plots.grids import group_labels, held_note, mark_axis, positions, training_values, windows
from locallogit.plots.labels import event_label, wrap

MASK_CELLS = 160  # along each axis
MOST_DOTS = 3000  # in the whole figure
COLOUR_BAR_WIDTH = 75


def plot(subject: Subject) -> Drawing:
    model, options = subject.model, subject.options
    asked = windows(subject, dimensions=2, points=50)
    grid = Grid.plan(model.encoding, asked[0].request, subject.limits)
    for axis in grid.axes:
        if not axis.is_continuous:
            detail = f"A surface needs two numeric columns, and {axis.column.name!r} takes only separate values."
            raise Refusal(
                "invalid_request", detail, hint="Give it as `by` in the effect plot.", column=axis.column.name
            )
    titles = [", ".join(filter(None, (window.title, label))) for window in asked for label in group_labels(grid)]
    layout = Panels(titles, options.width - COLOUR_BAR_WIDTH, aspect=0.8 if len(titles) == 1 else 1)

    observations = model.encoding.observe(subject.training)
    rows = np.array([training_values(subject, observations, axis.column) for axis in grid.axes])
    members = [rows[:, mask & ~np.isnan(rows).any(axis=0)] for mask in _members(subject, observations, grid)]
    remoteness = [_remoteness(grid, own) for own in members]
    surfaces = []
    for index, window in enumerate(asked):
        with progress.part(index, len(asked)):
            previewed = preview(model, window.request)
            surfaces += [_surface(previewed, grid, curve, remoteness[curve]) for curve in range(grid.curves)]

    supported = [np.where(_on_grid(grid, far) <= 1, z, np.nan) for z, far in zip(surfaces, cycle(remoteness))]
    if np.isnan(supported).all():
        raise Refusal("invalid_request", "The model has no answer anywhere on this grid.", hint="Widen the window.")
    low, high = np.nanmin(supported), np.nanmax(supported)
    levels = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(low * (1 - 1e-4), min(high * (1 + 1e-4), 1))

    def draw(figure: Figure) -> Legend:
        panels = layout.add_to(figure, *(axis.column.name for axis in grid.axes))
        for axes, surface, far, own in zip(panels, surfaces, cycle(remoteness), cycle(members)):
            filled = _draw_surface(axes, grid, np.clip(surface, low, high), np.asarray(levels), far)
            if options.rug:
                dots = _thinned(grid, own, MOST_DOTS // len(panels))
                x, y = (positions(axis.column, values) for axis, values in zip(grid.axes, dots, strict=True))
                axes.plot(
                    x, y, "o", markersize=1.7, color="white", markeredgecolor=INK, markeredgewidth=0.25, alpha=0.6
                )
            for plot_axis, axis in zip((axes.xaxis, axes.yaxis), grid.axes, strict=True):
                mark_axis(plot_axis, axis, layout.panel_width)
        bar = figure.colorbar(filled, ax=panels, fraction=0.05, pad=0.025, aspect=figure.bbox.height / 15)
        bar.set_label(wrap(f"Probability of {event_label(model)}", figure.bbox.height - 40, lines=2))
        bar.outline.set_linewidth(0)
        return []

    caption = "Blank: too far from the training rows." + " Dots show where they lie." * options.rug + held_note(grid)
    return Drawing(draw, layout.height, caption)


def _members(subject: Subject, observations: Observations, grid: Grid) -> list[Booleans]:
    """The rows that support each surface: those with its value of `by`, or nearest to it."""
    if grid.by is None:
        return [np.ones(len(observations.outcome), dtype=bool)]
    midpoints = (grid.by.values[1:] + grid.by.values[:-1]) / 2
    nearest = np.searchsorted(midpoints, training_values(subject, observations, grid.by.column))
    return [nearest == curve for curve in range(grid.curves)]


def _cells(grid: Grid, rows: Floats) -> Integers:
    low, high = np.array([axis.column.bounds for axis in grid.axes]).T[:, :, None]
    cells: Integers = ((rows - low) / (high - low) * (MASK_CELLS - 1)).round().astype(np.intp)
    return cells


def _remoteness(grid: Grid, rows: Floats) -> Floats:
    """On a fine mesh, the distance to the nearest row, in units of how far a row's support reaches."""
    if not rows.size:
        return np.full((MASK_CELLS, MASK_CELLS), 9.0)
    x, y = cells = _cells(grid, rows)
    empty = np.ones((MASK_CELLS, MASK_CELLS), dtype=bool)
    empty[y, x] = False
    # Further in sparse data, and far enough to bridge the steps of a column of whole numbers.
    reach = MASK_CELLS * float(np.clip(1.4 / np.sqrt(len(x)), 0.04, 0.2))
    steps = [np.diff(np.unique(own)) for own in cells[::-1]]
    reaches = [max(reach, 0.7 * np.median(step)) if len(step) > 1 else reach for step in steps]
    return np.asarray(distance_transform_edt(empty, sampling=1 / np.array(reaches)), dtype=float)


def _on_grid(grid: Grid, mesh: Floats) -> Floats:
    x, y = (np.linspace(0, MASK_CELLS - 1, len(axis.values)).round().astype(np.intp) for axis in grid.axes)
    return mesh[y[:, None], x]


def _surface(model: Model, grid: Grid, curve: int, remoteness: Floats) -> Floats:
    """Probabilities, as far as the edge of the mask needs them; NaN beyond, and where the model has no answer."""
    needed = binary_dilation(_on_grid(grid, remoteness) <= 1.2, np.ones((3, 3)))
    queries = grid.queries(model.encoding, curve)
    surface = np.full(needed.shape, np.nan)
    if queries.complete.all() and len(rows := np.flatnonzero(needed)):
        offset, groups = (None if values is None else values[rows] for values in (queries.offset, queries.groups))
        near = Queries(queries.matrix[rows], offset, groups, queries.complete[rows], queries.extrapolated[rows])
        surface[needed] = expit(model.log_odds(near))
    return surface


def _draw_surface(axes: Axes, grid: Grid, surface: Floats, levels: Floats, remoteness: Floats) -> QuadContourSet:
    x, y = (positions(axis.column, axis.values) for axis in grid.axes)
    filled = axes.contourf(x, y, surface, levels, cmap="viridis")
    axes.contour(x, y, surface, levels, colors="white", linewidths=0.4, alpha=0.6, zorder=1.1)
    fine = (positions(axis.column, np.linspace(*axis.column.bounds, MASK_CELLS)) for axis in grid.axes)
    axes.contourf(*fine, remoteness, [1, remoteness.max() + 2], colors="white", zorder=1.2)
    axes.grid(False)
    return filled


def _thinned(grid: Grid, rows: Floats, most: int) -> Floats:
    """At most `most` rows that do not overprint. Lone rows are kept first, since each explains an island."""
    x, y = _cells(grid, rows)
    first = np.unique(x * MASK_CELLS + y, return_index=True)[1]
    neighbourhood = np.unique(x[first] // 6 * MASK_CELLS + y[first] // 6, return_inverse=True)[1]
    crowding = np.bincount(neighbourhood)[neighbourhood] ** 0.5 * np.random.default_rng(0).random(len(first))
    return rows[:, first[np.argsort(crowding)[:most]]]
