"""What the effect and surface plots share: the grid that the options describe, its axes, and the rows behind it."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from pydantic import ValidationError

from locallogit.analyses.effects import Axis, Grid, is_continuous
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.encoding.inputs import FIRST_DAY, LAST_DAY, Input
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.plots.labels import PIXELS_A_LETTER, column_label, equation, shorten, show
from locallogit.schemas.common import Cell
from locallogit.schemas.plots import PlotOptions
from locallogit.schemas.predictions import EffectsRequest
from locallogit.tables.summary import MILLISECONDS_A_DAY


@dataclass(frozen=True)
class Window:
    title: str
    request: EffectsRequest


def windows(subject: Subject, options: PlotOptions, dimensions: int, points: int) -> list[Window]:
    """A request for each window to preview, or just one for the model as it stands."""
    shared = options.model_dump(include={"by", "conf_level", "interval", "simultaneous"})
    vary, at = varied(subject, options, dimensions), held_values(subject.model, options.at)
    shared |= {
        "vary": vary,
        "at": at,
        "range": ranges(subject.model, options.range, vary),
        "points": options.points or points,
    }
    asked = [_of_bandwidth(text, shared) for text in options.bandwidth]
    asked += [Window(f"Span {span:g}", EffectsRequest(**shared, span=span)) for span in options.span]
    return asked or [Window("", EffectsRequest(**shared))]


def smoothed_columns(model: Model) -> set[str]:
    terms = [term for term in model.encoding.design.terms if term.label in model.smoothed_terms]
    return {name for term in terms for name in term.variables}


def held_note(model: Model, grid: Grid) -> str:
    held = [equation(column_label(model, axis.column.name), axis.cells[0]) for axis in grid.held]
    if len(held) > 8:
        held[8:] = [f"and {len(held) - 8} more"]
    return f" Held at {', '.join(held)}." if held else ""


def group_labels(model: Model, grid: Grid) -> list[str]:
    if grid.by is None:
        return [""]
    return [equation(column_label(model, grid.by.column.name), cell) for cell in grid.by.cells]


def training_values(subject: Subject, column: Input) -> Floats:
    values: Floats = column.conform(subject.training)[subject.observations.source_rows]
    return values


def positions(column: Input, values: Floats) -> NDArray[Any]:
    """Where numbers or days lie on a matplotlib axis."""
    return (values * MILLISECONDS_A_DAY).astype("datetime64[ms]") if column.type == "date" else values


def padded_range(column: Input, bounds: tuple[float, float] | None = None) -> NDArray[Any]:
    """A little more than the range, but no date that matplotlib lacks: 9999-12-31 often stands for never."""
    low, high = bounds or column.bounds
    ends = np.array([low, high]) + 0.02 * ((high - low) or abs(low) or 1) * np.array([-1, 1])
    return positions(column, ends.clip(FIRST_DAY, LAST_DAY) if column.type == "date" else ends)


def mark_axis(plot_axis: PlotAxis, axis: Axis, pixels: float) -> None:
    """Name the levels of a discrete axis, which lie at 0, 1, 2…, or space the ticks of a continuous one."""
    if not axis.is_continuous:
        every = -(-len(axis.values) // max(int(pixels / 16), 1))
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        names = [shorten(show(cell), 120) for cell in axis.cells[::every]]
        plot_axis.set_ticks(range(0, len(axis.values), every), names, **(slant if needs_slant(axis, pixels) else {}))
    elif axis.column.type == "date":
        space_dates(plot_axis, pixels)
    else:
        plot_axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))


def lay_across(axes: Axes, axis: Axis, pixels: float) -> None:
    mark_axis(axes.xaxis, axis, pixels)
    axes.set_xlim(*padded_range(axis.column, axis.ends) if axis.is_continuous else (-0.5, len(axis.values) - 0.5))


def space_dates(plot_axis: PlotAxis, pixels: float) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=max(int(pixels / 60), 5))  # type: ignore[no-untyped-call]
    plot_axis.set_major_locator(locator)
    plot_axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def needs_slant(axis: Axis, pixels: float) -> bool:
    """Whether the names of a discrete axis's levels would run into each other."""
    longest = 0 if axis.is_continuous else max(len(show(cell)) for cell in axis.cells)
    return (longest + 1) * PIXELS_A_LETTER > pixels / len(axis.values) and longest > 2


def varied(subject: Subject, options: PlotOptions, dimensions: int) -> list[str]:
    """The columns asked for, completed from the model's own: smoothed ones first, then other numbers."""
    smoothed = smoothed_columns(subject.model)
    taken = {*options.vary, options.by, *held_values(subject.model, options.at)}
    free = [column for name, column in subject.model.encoding.inputs.items() if name not in taken]
    free.sort(key=lambda column: (column.name not in smoothed, not is_continuous(column)))
    if len(options.vary) > dimensions:
        raise Refusal("invalid_request", "This plot takes one `vary`.", hint="Use `by`, or the surface plot.")
    if len(options.vary) + len(free) < dimensions:
        raise Refusal("invalid_request", f"This plot varies {dimensions} of the model's inputs, and too few are free.")
    return [*options.vary, *(column.name for column in free)][:dimensions]


def held_values(model: Model, texts: list[str]) -> dict[str, str]:
    held = {}
    for text in texts:
        if ":" not in text:
            raise Refusal("invalid_request", f"`at` is {shorten(text, 400)!r}.", hint="Write it as `name:value`.")
        name, value = _name_and_value(model, text)
        held[name] = value
    return held


def ranges(model: Model, texts: list[str], vary: list[str]) -> dict[str, list[Cell]]:
    """From `name:low,high`, or a text for each end. Without a name, they are those of the first axis."""
    ends: dict[str, list[Cell]] = {}
    for text in texts:
        is_named = ":" in text and not re.match(r"\d{4}-\d\d-\d\d", text)  # a time holds colons too
        name, values = _name_and_value(model, text) if is_named else (vary[0], text)
        ends.setdefault(name, []).extend(values.split(","))
    return ends


def _name_and_value(model: Model, text: str) -> tuple[str, str]:
    """A name may hold a colon, and so may a value."""
    known = [name for name in model.encoding.inputs if text.startswith(f"{name}:")]
    name = max(known, key=len, default=text.partition(":")[0])
    return name, text[len(name) + 1 :]


def _of_bandwidth(text: str, shared: dict[str, Any]) -> Window:
    # A term may hold commas and colons of its own, so only a `:number` ends one.
    *pairs, rest = re.split(r": *([-+.0-9eE]{1,40}) *(?:,|$)", text)
    terms = dict(zip(map(str.strip, pairs[::2]), pairs[1::2], strict=True))
    try:
        request = EffectsRequest.model_validate({**shared, "bandwidth": text if rest or not terms else terms})
    except ValidationError:
        detail = f"`bandwidth` is {shorten(text, 400)!r}, which is not a positive number, or one for each term."
        raise Refusal("invalid_request", detail, hint="Write it as `200`, or as `age:10,bmi:5`.") from None
    return Window(f"Bandwidth {', '.join(map(' '.join, terms.items())) or text}", request)
