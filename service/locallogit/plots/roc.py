"""The ROC curve of each subgroup."""

import numpy as np
from matplotlib.figure import Figure

from locallogit.analyses.evaluation import confusion, roc
from locallogit.analyses.subject import Subject
from locallogit.models.base import Model
from locallogit.plots.canvas import COLOURS, INK, MARKERS, Drawing, Legend, refuse_if_crowded
from locallogit.plots.labels import event_label, percent, shorten
from locallogit.plots.performance import Scored, marked_threshold, square_with_diagonal, squares
from locallogit.schemas.evaluation import Accuracy
from locallogit.schemas.plots import PlotOptions


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    return draw_roc(subject.model, Scored.afresh(subject, options), options)


def draw_roc(model: Model, scored: Scored, options: PlotOptions) -> Drawing:
    forecasts, caption, marked = scored.forecasts, scored.caption, marked_threshold(model, options)
    refuse_if_crowded(options.by, len(forecasts))
    layout = squares([""], options.width)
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
        square_with_diagonal(axes, 1)
        lines = [axes.plot(*curve.reshape(-1, 2).T, color=COLOURS[index])[0] for index, curve in enumerate(curves)]
        for index, table in enumerate(tables):
            if len(curves[index]):
                point = table.fp / (table.fp + table.tn), table.tp / (table.tp + table.fn)
                axes.plot(*point, MARKERS[index], color=COLOURS[index], markeredgecolor=INK, markeredgewidth=0.6)
        return list(zip(lines, labels, strict=True))

    return Drawing(draw, layout.height, caption)


def _auc_label(name: str, accuracy: Accuracy) -> str:
    text = "only one outcome" if accuracy.auc is None else f"AUC {accuracy.auc:.3f}"
    if accuracy.auc_low is not None:
        text += f" ({accuracy.auc_low:.3f}, {accuracy.auc_high:.3f})"
    return f"{name}: {text}" if name else text
