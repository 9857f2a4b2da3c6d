"""The decision curve: the net benefit of acting on the model, beside that of treating everyone or no one."""

import numpy as np
from matplotlib.figure import Figure

from locallogit.analyses.subject import Subject
from locallogit.analyses.thresholds import classes_at, default_thresholds
from locallogit.models.base import Model
from locallogit.plots.canvas import COLOURS, GREY, INK, Drawing, Legend, Panels
from locallogit.plots.labels import event_label
from locallogit.plots.performance import Scored, marked_threshold
from locallogit.schemas.plots import PlotOptions

POINTS = 100


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    return draw_decision(subject.model, Scored.afresh(subject, options), options)


def draw_decision(model: Model, scored: Scored, options: PlotOptions) -> Drawing:
    forecasts, marked = list(scored.forecasts.values()), marked_threshold(model, options)
    end = min(max(*default_thresholds([model], forecasts), 1.1 * (marked or 0)), 0.99)
    thresholds = np.linspace(0, end, POINTS).tolist()
    curves = [classes_at(forecast, thresholds) for forecast in forecasts]
    top = max(curve.net_benefit_all[0] for curve in curves) or 1
    layout = Panels(list(scored.forecasts), options.width, aspect=0.5 if len(curves) == 1 else 0.85)

    def draw(figure: Figure) -> Legend:
        panels = layout.add_to(figure, f"Threshold probability of {event_label(model)}", "Net benefit")
        for axes, curve in zip(panels, curves, strict=True):
            axes.plot(thresholds, curve.net_benefit, color=COLOURS[0], zorder=3)
            axes.plot(thresholds, curve.net_benefit_all, color=COLOURS[1], linestyle="--", linewidth=1.2)
            axes.axhline(0, color=INK, linewidth=0.8)
            if marked is not None:
                axes.axvline(marked, color=GREY, linewidth=1, linestyle=":")
        panels[0].set(xlim=(0, end), ylim=(-0.15 * top, 1.05 * top))  # treating all falls without end
        names = ["Treat by the model", "Treat all", "Treat none", f"Threshold {marked or 0:g}"]
        return list(zip(panels[0].lines, names, strict=False))

    meaning = "The model helps at the thresholds where its curve is the highest of the three."
    return Drawing(draw, layout.height, f"{scored.caption} {meaning}")
