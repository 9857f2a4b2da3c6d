"""Observed shares against predicted risks."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locallogit.analyses.evaluation import calibration
from locallogit.analyses.scoring import Forecast
from locallogit.analyses.subject import Subject
from locallogit.models.base import Model
from locallogit.plots.canvas import COLOURS, Drawing, Legend
from locallogit.plots.labels import event_label, percent
from locallogit.plots.performance import Scored, square_with_diagonal, squares
from locallogit.schemas.evaluation import Calibration
from locallogit.schemas.plots import PlotOptions

LEAST_BIN = 10  # rows


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    return draw_calibration(subject.model, Scored.afresh(subject, options), options)


def draw_calibration(model: Model, scored: Scored, options: PlotOptions, most_bins: int | None = None) -> Drawing:
    """With `most_bins`, the bins hold about equally many rows, so that none stands for a single one."""
    forecasts, caption = scored.forecasts, scored.caption
    layout = squares(list(forecasts), options.width)
    # A rare outcome would put every row in the first tenth, so the ten bins cover only the risks that were given.
    highest = max(float(forecast.probability.max()) for forecast in forecasts.values())
    top = next(end for end in (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if highest <= end)
    edges = options.bins or [top * tenth / 10 for tenth in range(11)]
    results = [
        calibration(forecast, _equal_bins(forecast, most_bins) if most_bins else edges, options.conf_level)
        for forecast in forecasts.values()
    ]
    largest_bin = max(bin_.n for result in results for bin_ in result.bins)
    reach = min(max(top, *(1.1 * bin_.observed for result in results for bin_ in result.bins)), 1)

    def draw(figure: Figure) -> Legend:
        panels = layout.add_to(figure, f"Predicted probability of {event_label(model)}", "Observed share")
        for axes, result in zip(panels, results, strict=True):
            square_with_diagonal(axes, reach)
            curve = np.array([(point.predicted, point.observed) for point in result.curve]).reshape(-1, 2)
            axes.plot(*curve.T, color=COLOURS[1])
            bins = [(bin_.predicted, bin_.observed, bin_.conf_low, bin_.conf_high, bin_.n) for bin_ in result.bins]
            predicted, observed, low, high, n = np.transpose(bins)
            axes.vlines(predicted, low, high, color=COLOURS[0], linewidth=0.9)
            areas = 14 + min(layout.panel_width / 3, 130) * n / largest_bin
            axes.scatter(predicted, observed, areas, COLOURS[0], edgecolors="white", linewidths=0.5, zorder=3)
            backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
            axes.text(0.04, 0.97, _in_figures(result), transform=axes.transAxes, va="top", size=7.5, bbox=backing)
        return [
            (Line2D([], [], color=COLOURS[0], marker="o", linestyle=""), "Bins, sized by count"),
            (Line2D([], [], color=COLOURS[1]), "Smooth curve"),
            (panels[0].lines[0], "Perfect calibration"),
        ]

    return Drawing(draw, layout.height, f"{caption} Bars are {percent(options.conf_level)} Wilson intervals.")


def _equal_bins(forecast: Forecast, most: int) -> list[float]:
    """Tied risks stay together, and an edge that would leave few rows on either side of it is left out."""
    risks = np.sort(forecast.probability[0])
    edges: list[float] = []
    start = 0
    for edge in np.quantile(risks, np.arange(1, most) / most, method="lower").tolist():
        end = int(np.searchsorted(risks, edge, side="right"))
        if min(end - start, len(risks) - end) >= LEAST_BIN:
            edges, start = [*edges, edge], end
    return edges


def _in_figures(result: Calibration) -> str:
    figures = {"Slope": (result.slope, 2), "Intercept": (result.intercept, 2), "ICI": (result.ici, 3)}
    lines = [f"{name} {value:z.{digits}f}" for name, (value, digits) in figures.items() if value is not None]
    return "\n".join(lines).replace("-", "−")
