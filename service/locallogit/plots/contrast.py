"""A dose-response curve: the risk difference, or the risk ratio, against a reference value."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from locallogit.analyses.contrasts import analyse, refuse_without_contrasts
from locallogit.analyses.effects import Axis, along, input_named
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.errors import Refusal
from locallogit.plots.canvas import GREY, Drawing, Legend, Panels, refuse_if_crowded
from locallogit.plots.effect import draw_curve
from locallogit.plots.grids import lay_across, needs_slant, ranges, varied
from locallogit.plots.labels import column_label, equation, event_label, percent, shorten
from locallogit.schemas.common import Cell
from locallogit.schemas.contrasts import ContrastsRequest, ContrastTable
from locallogit.schemas.plots import PlotOptions

POINTS = 50
FIELDS = {"difference": ("difference", "conf_low", "conf_high"), "ratio": ("ratio", "ratio_low", "ratio_high")}


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    model = subject.model
    refuse_without_contrasts(model)
    (name,) = varied(subject, options, dimensions=1)
    column, ends = input_named(model.encoding, name), ranges(model, options.range, [name])
    if ends.keys() - {name}:
        raise Refusal("invalid_request", f"`range` must be that of {name!r}, the column that varies.")
    axis = along(column, options.points or POINTS, ends.get(name))
    asked = options.model_dump(include={"by", "dataset_id", "subset", "conf_level"})
    reference = _default_reference(axis) if options.reference is None else options.reference
    answer = analyse(subject, ContrastsRequest(set={name: [reference, *axis.cells]}, **asked))

    by = column_label(model, options.by or "")
    tables = {equation(by, group.value): group for group in answer.groups} if answer.groups else {"": answer}
    refuse_if_crowded(options.by, len(tables))
    curves = [_curve(table, options.measure) for table in tables.values()]
    layout, is_ratio = Panels([""], options.width, aspect=0.6), options.measure == "ratio"

    def draw(figure: Figure) -> Legend:
        (axes,) = layout.add_to(figure, column_label(model, name), f"Risk {options.measure}: {event_label(model)}")
        axes.axhline(int(is_ratio), color=GREY, linewidth=0.8)
        handles = [draw_curve(axes, axis, *curve, index, len(curves)) for index, curve in enumerate(curves)]
        lay_across(axes, axis, layout.panel_width)
        if is_ratio:
            axes.set_yscale("log")
            low, high = axes.get_ylim()
            decades = LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,))
            axes.yaxis.set_major_locator(decades if high > 5 * low else MaxNLocator(6, steps=[1, 2, 5, 10]))
            axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.yaxis.set_minor_formatter(NullFormatter())
        return list(zip(handles, tables, strict=True)) if answer.groups else []

    against = equation(column_label(model, name), answer.risks[0].set[name])
    where = f" where {shorten(options.subset, 600)}" if options.subset else ""
    caption = f"Against {against}, averaged over {answer.rows:,} rows{where}."
    caption += f" {percent(options.conf_level)} pointwise intervals."
    caption += "".join(f" {notice.detail}" for notice in answer.warnings)
    return Drawing(draw, layout.height + 75 * needs_slant(axis, layout.panel_width), caption)


def _default_reference(axis: Axis) -> Cell:
    """A number's median, or else the first level."""
    return axis.column.cell(axis.column.quartiles[1]) if axis.is_continuous else axis.cells[0]


def _curve(table: ContrastTable, measure: str) -> tuple[Floats, Floats, Floats]:
    value, low, high = (np.array([getattr(one, name) for one in table.differences], float) for name in FIELDS[measure])
    return value, low, high
