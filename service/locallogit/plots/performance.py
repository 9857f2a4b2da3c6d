"""The calibration and ROC plots, which draw an evaluation."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locallogit.analyses.evaluation import Groups, calibration, confusion, roc, score_in_groups
from locallogit.analyses.scoring import Forecast, Scoring
from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.plots.canvas import COLOURS, GREY, INK, MARKERS, Drawing, Legend, Panels, refuse_if_crowded
from locallogit.plots.labels import column_label, equation, event_label, percent, shorten
from locallogit.schemas.evaluation import Accuracy, Calibration
from locallogit.schemas.plots import PlotOptions

LARGEST_SQUARE = 420
LEAST_BIN = 10  # rows


@dataclass(frozen=True)
class Scored:
    """The forecast of each subgroup that has scored rows, by its label, and a sentence on how they were made."""

    forecasts: dict[str, Forecast]
    caption: str

    @classmethod
    def afresh(cls, subject: Subject, options: PlotOptions) -> "Scored":
        return cls.of(subject.model, *score_in_groups(subject, options, options.by), options)

    @classmethod
    def of(cls, model: Model, scoring: Scoring, groups: Groups, options: PlotOptions) -> "Scored":
        (forecast,), header = scoring.forecasts, scoring.header
        if not len(scoring.source_rows):
            raise Refusal("invalid_request", f"There is nothing to plot: {header.warnings[0].detail}")
        forecasts = {"": forecast}
        if options.by is not None:
            by = column_label(model, options.by)
            cases = {equation(by, value): np.flatnonzero(rows[scoring.source_rows]) for value, rows in groups}
            forecasts = {label: forecast.take(rows) for label, rows in cases.items() if len(rows)}

        basis = {
            "cross_validation": f"{header.folds}-fold cross-validation"
            + f", {header.repeats} times," * ((header.repeats or 1) > 1),
            "held_out": "Held-out scores",
            "in_sample": "In-sample scores",
        }[header.basis]
        scored, asked = int(scoring.scored_rows.sum()), int(scoring.within.sum())
        where = f" where {shorten(options.subset, 600)}" if options.subset else ""
        return cls(forecasts, f"{basis} on {scored:,}" + f" of {asked:,}" * (scored < asked) + f" rows{where}.")


def plot_calibration(subject: Subject, options: PlotOptions) -> Drawing:
    return draw_calibration(subject.model, Scored.afresh(subject, options), options)


def draw_calibration(model: Model, scored: Scored, options: PlotOptions, most_bins: int | None = None) -> Drawing:
    """With `most_bins`, the bins hold about equally many rows, so that none stands for a single one."""
    forecasts, caption = scored.forecasts, scored.caption
    layout = _squares(list(forecasts), options.width)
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
            _square_with_diagonal(axes, reach)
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


def plot_roc(subject: Subject, options: PlotOptions) -> Drawing:
    return draw_roc(subject.model, Scored.afresh(subject, options), options)


def draw_roc(model: Model, scored: Scored, options: PlotOptions) -> Drawing:
    forecasts, caption, marked = scored.forecasts, scored.caption, marked_threshold(model, options)
    refuse_if_crowded(options.by, len(forecasts))
    layout = _squares([""], options.width)
    curves = [np.array([(1 - point.specificity, point.sensitivity) for point in roc(f)]) for f in forecasts.values()]
    labels = [
        _auc_label(shorten(name, options.width - 230), forecast.accuracy(options.conf_level))
        for name, forecast in forecasts.items()
    ]
    caption = f"Event: {event_label(model)}. {caption} In brackets: the {percent(options.conf_level)} interval."
    tables = [] if marked is None else [confusion(f, marked) for f in forecasts.values()]
    if tables:
        caption += f" A marker shows the threshold {marked:g}."

    def draw(figure: Figure) -> Legend:
        (axes,) = layout.add_to(figure, "False positive rate (1 − specificity)", "True positive rate (sensitivity)")
        _square_with_diagonal(axes, 1)
        lines = [axes.plot(*curve.reshape(-1, 2).T, color=COLOURS[index])[0] for index, curve in enumerate(curves)]
        for index, table in enumerate(tables):
            if len(curves[index]):
                point = table.fp / (table.fp + table.tn), table.tp / (table.tp + table.fn)
                axes.plot(*point, MARKERS[index], color=COLOURS[index], markeredgecolor=INK, markeredgewidth=0.6)
        return list(zip(lines, labels, strict=True))

    return Drawing(draw, layout.height, caption)


def marked_threshold(model: Model, options: PlotOptions) -> float | None:
    return model.fit.threshold if options.threshold is None else options.threshold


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


def _squares(titles: list[str], width: int) -> Panels:
    return Panels(titles, width, aspect=min(1, LARGEST_SQUARE / (width - 55)) if len(titles) == 1 else 1)


def _square_with_diagonal(axes: Axes, end: float) -> None:
    axes.plot([0, end], [0, end], color=GREY, linewidth=0.8, linestyle="--")
    axes.set(xlim=(-0.03 * end, 1.03 * end), ylim=(-0.03 * end, 1.03 * end))
    axes.set_box_aspect(1)


def _in_figures(result: Calibration) -> str:
    figures = {"Slope": (result.slope, 2), "Intercept": (result.intercept, 2), "ICI": (result.ici, 3)}
    lines = [f"{name} {value:z.{digits}f}" for name, (value, digits) in figures.items() if value is not None]
    return "\n".join(lines).replace("-", "−")


def _auc_label(name: str, accuracy: Accuracy) -> str:
    text = "only one outcome" if accuracy.auc is None else f"AUC {accuracy.auc:.3f}"
    if accuracy.auc_low is not None:
        text += f" ({accuracy.auc_low:.3f}, {accuracy.auc_high:.3f})"
    return f"{name}: {text}" if name else text
