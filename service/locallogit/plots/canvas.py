"""What every plot shares: the style, the frame around the panels, and the one place where a figure is made and saved.

A plot does its statistics first and returns a `Drawing`, so that nothing slow runs while matplotlib is locked.
"""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from locallogit.errors import Refusal, refuse_if_over
from locallogit.plots.labels import shorten, wrap
from locallogit.schemas.plots import MAX_PANELS, PlotFormat, PlotOptions

PIXELS_AN_INCH = 96
MARGIN = 6
MAX_DOTS = 40_000_000
INK, DARK_GREY, GREY, FAINT = "#222222", "#4d4d4d", "#666666", "#e8e8e8"
# Okabe and Ito's colours, which stay apart under every kind of colour blindness. Markers repeat the distinction.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "osD^vPX*"

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",  # text stays text, which can be searched, read aloud and shown in any script
    "svg.hashsalt": "locallogit",  # the same request gives the same bytes
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "text.color": INK,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or every tick is measured, to keep the title clear of it
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 7),
    "grid.color": FAINT,
    "grid.linewidth": 0.5,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.4,
}

_matplotlib_lock = threading.Lock()  # its style is global to the process

Legend = list[tuple[Artist, str]]


@dataclass(frozen=True)
class Drawing:
    draw: Callable[[Figure], Legend]
    height: float  # of the panels, in pixels, unless the caller sets the figure's
    caption: str


@dataclass(frozen=True)
class Panels:
    """Panels that share both axes, in as many columns as the width allows."""

    titles: Sequence[str]
    width: int
    aspect: float

    def __post_init__(self) -> None:
        refuse_if_over(MAX_PANELS, len(self.titles), f"This plot needs {len(self.titles)} panels")

    @property
    def shape(self) -> tuple[int, int]:
        rows = -(-len(self.titles) // max(self.width // 200, 1))
        return rows, -(-len(self.titles) // rows)

    @property
    def panel_width(self) -> float:
        return (self.width - 55) / self.shape[1]

    @property
    def height(self) -> float:
        least, title = (150, 18) if any(self.titles) else (200, 0)
        return self.shape[0] * (max(self.panel_width * self.aspect, least) + title) + 45

    def add_to(self, figure: Figure, x_label: str, y_label: str) -> list[Axes]:
        rows, columns = self.shape
        panels: list[Axes] = []
        for index, title in enumerate(self.titles):
            first = panels[0] if panels else None
            axes = figure.add_subplot(rows, columns, index + 1, sharex=first, sharey=first)
            at_bottom, at_left = index + columns >= len(self.titles), index % columns == 0
            axes.tick_params(labelbottom=at_bottom, labelleft=at_left)
            axes.set_title(wrap(title, self.panel_width, lines=2))
            axes.set_xlabel(wrap(x_label, self.panel_width, lines=2) * at_bottom)
            axes.set_ylabel(wrap(y_label, figure.bbox.height / rows - 45, lines=2) * at_left)
            panels.append(axes)
        return panels


def refuse_if_crowded(by: str | None, curves: int) -> None:
    if curves > len(COLOURS):
        detail = f"`{by}` has {curves} values, and one panel can tell only {len(COLOURS)} curves apart."
        raise Refusal("limit_exceeded", detail, hint="Plot one value at a time, or fetch the numbers.", column=by)


def paint(drawing: Drawing, options: PlotOptions, format: PlotFormat) -> bytes:
    with _matplotlib_lock, rc_context(STYLE):
        # The first names a letter of the user's data, and neither tells the operator anything that can be mended.
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied", UserWarning)
        size = options.width / PIXELS_AN_INCH, (options.height or drawing.height) / PIXELS_AN_INCH
        figure = Figure(size, dpi=PIXELS_AN_INCH, layout="constrained")
        FigureCanvasAgg(figure)
        _frame(figure, drawing.draw(figure), drawing.caption, options)
        dots = figure.bbox.width * figure.bbox.height * (options.dpi / PIXELS_AN_INCH) ** 2
        if format == "png":
            refuse_if_over(MAX_DOTS, dots, f"This PNG would have {dots:,.0f} dots", "Lower `dpi`, or ask for the SVG.")
        file = io.BytesIO()
        figure.savefig(file, format=format, dpi=options.dpi, metadata={"Date": None})
        figure.clear()
    return file.getvalue()


def _frame(figure: Figure, legend: Legend, caption: str, options: PlotOptions) -> None:
    """Put the title and the legend above the panels and the caption below, each in a strip of its own."""
    room = options.width - 2 * MARGIN
    above: list[Any] = []
    if options.title:
        above.append(figure.text(0, 0, wrap(options.title, room / 1.35, lines=2), size=10, weight="bold", va="top"))
    if legend:
        labels = [shorten(label, room - 40) for _, label in legend]
        for columns in range(len(labels), 0, -1):
            key = figure.legend([handle for handle, _ in legend], labels, loc="upper left", ncols=columns)
            if columns == 1 or key.get_window_extent().width <= room:
                break
            key.remove()
        above.append(key)
    below = figure.text(
        0, 0, wrap(caption, room * 1.05, lines=12), size=8, color=DARK_GREY, va="bottom", linespacing=1.4
    )

    strips = [artist.get_window_extent().height + MARGIN for artist in above]
    foot = below.get_window_extent().height + MARGIN
    height = options.height or figure.bbox.height + sum(strips) + foot
    figure.set_figheight(round(height) / PIXELS_AN_INCH)
    left, top = MARGIN / options.width, 1 - MARGIN / height
    below.set_position((left, MARGIN / height))
    for artist, strip in zip(above, strips, strict=True):
        place = artist.set_bbox_to_anchor if artist in figure.legends else artist.set_position
        place((left, top))
        top -= strip / height
    panels = (0, foot / height, 1, max(top - foot / height, 0.1))
    ConstrainedLayoutEngine(rect=panels, w_pad=MARGIN / PIXELS_AN_INCH, compress=True).execute(figure)
    figure.set_layout_engine(None)  # or saving would lay it out again, and draw it twice
