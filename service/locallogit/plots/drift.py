"""Each column's spread among the rows that were scored, beside its spread in training."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.plots.canvas import COLOURS, Drawing, Legend, Panels
from locallogit.plots.labels import column_label, shorten
from locallogit.schemas.monitor import ColumnDrift, Monitoring
from locallogit.schemas.plots import MAX_PANELS, PlotOptions

TRAINING, STEADY, DRIFTED = "#cccccc", COLOURS[0], COLOURS[1]
MOST_BARS = 12


def plot(monitoring: Monitoring, subject: Subject, options: PlotOptions) -> Drawing:
    if not monitoring.columns:
        reason = monitoring.warnings[0].detail if monitoring.warnings else "The model has no inputs."
        raise Refusal("invalid_request", f"There is no column to compare. {reason}")
    columns = sorted(monitoring.columns, key=lambda column: (not column.drifted, -(column.psi or 0)))[:MAX_PANELS]
    layout = Panels([column.name for column in columns], options.width, aspect=0.45)

    def draw(figure: Figure) -> Legend:
        for index, column in enumerate(columns):
            axes = figure.add_subplot(*layout.shape, index + 1)
            name = shorten(column_label(subject.model, column.name), layout.panel_width)
            verdict = "no rows" if column.psi is None else f"PSI {column.psi:.2f}" + ", drifted" * column.drifted
            axes.set_title(f"{name}\n{verdict}")
            _draw_bars(axes, column)
        legend: Legend = [(Patch(color=TRAINING), "Training"), (Patch(color=STEADY), "Scored")]
        return [*legend, (Patch(color=DRIFTED), "Scored, and drifted")] if columns[0].drifted else legend

    period = "today" if monitoring.days == 1 else f"in the last {monitoring.days} days"
    caption = f"Share of rows in each bin. Rows scored {period}: {monitoring.predictions:,}."
    caption += " PSI is the population stability index."
    if len(columns) < len(monitoring.columns):
        caption += f" These are the {len(columns)} of {len(monitoring.columns)} columns that moved most."
    if any(len(column.bins) > MOST_BARS for column in columns):
        caption += f" Of many levels, the {MOST_BARS} that moved most are shown."
    return Drawing(draw, layout.height + 55 * layout.shape[0], caption)


def _draw_bars(axes: Axes, column: ColumnDrift) -> None:
    moves = [abs((each.share or 0) - each.training_share) for each in column.bins]
    bins = [column.bins[place] for place in np.sort(np.argsort(moves)[-MOST_BARS:])]
    places = np.arange(len(bins))
    axes.bar(places, [each.training_share for each in bins], 0.85, color=TRAINING)
    axes.bar(places, [each.share or 0 for each in bins], 0.45, color=DRIFTED if column.drifted else STEADY)
    # A range of dates is too long to write out, and its start is the end of the one before.
    labels = [shorten(f"to {each.high}" if isinstance(each.high, str) else each.label, 110) for each in bins]
    axes.set_xticks(places, labels, rotation=60, ha="right", rotation_mode="anchor", size=7)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(axis="x", visible=False)
