"""One row's risk, built up from the baseline a column at a time."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit, logit

from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.models.contributions import OFFSET
from locallogit.models.prediction import NO_CONTRIBUTIONS, STATUSES, predict
from locallogit.plots.canvas import COLOURS, GREY, INK, Drawing, Legend
from locallogit.plots.grids import held_values
from locallogit.plots.labels import column_label, event_label, percent, shorten, wrap
from locallogit.schemas.plots import PlotOptions
from locallogit.schemas.predictions import PredictOptions

NO_SUM = "A window is no sum of terms. Only a global or an additive model has contributions."
MOST_BARS = 15
ROUND_RISKS = np.array([0.5, 0.1, 0.9, 0.01, 0.99, 0.2, 0.8, 0.05, 0.95, 0.3, 0.7, 0.02, 0.98, 0.4, 0.6])
MORE_RISKS = np.concatenate([np.outer(10.0 ** -np.arange(3, 7), (1, 5, 2)).ravel(), np.arange(1, 100) / 100, [0.999]])


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    model, row = subject.model, held_values(subject.model, options.at)
    _require_whole_row(model, row)
    queries = model.encoding.queries(model.encoding.table_from_rows([row]))
    answer = predict(model, queries, PredictOptions(explain=True, conf_level=options.conf_level))
    if (parts := answer.contributions) is None:
        raise Refusal("invalid_request", NO_SUM if model.has_windows else NO_CONTRIBUTIONS)
    (record,) = answer.records(details=False)
    if answer.status[0]:
        detail = f"This row has no risk to explain: {STATUSES[answer.status[0]]}, in {', '.join(record['causes'])}."
        raise Refusal("invalid_request", detail)

    order = np.argsort(-np.abs(parts.log_odds[0]), kind="stable")
    labels, steps = [_label(model, parts.terms[place], row) for place in order], parts.log_odds[0, order]
    if len(steps) > MOST_BARS:
        labels[MOST_BARS - 1 :] = [f"{len(steps) - MOST_BARS + 1} others"]
        steps = np.append(steps[: MOST_BARS - 1], steps[MOST_BARS - 1 :].sum())
    path = parts.baseline + np.append(0, steps.cumsum())
    low, high = answer.estimates.low[0], answer.estimates.high[0]
    padding = 0.05 * np.ptp([*path, low, high]) or 0.5
    left, right = min(path.min(), low) - padding, max(path.max(), high) + padding

    def draw(figure: Figure) -> Legend:
        axes, last = figure.add_subplot(), len(steps) + 1
        rows = np.arange(1, last)
        axes.barh(rows, steps, 0.62, path[:-1], color=[COLOURS[int(step > 0)] for step in steps])
        axes.vlines(path, np.arange(last), np.arange(last) + 1, color=GREY, linewidth=0.7, zorder=0.9)
        axes.hlines(last, low, high, color=INK)
        axes.plot(path[[0, -1]], [0, last], "o", color=INK, markersize=5)
        axes.set(xlim=(left, right), ylim=(last + 0.6, -0.6))
        risks = _round_risks(left, right, max(options.width // 80, 3))
        axes.set_xticks(logit(risks), [percent(risk) for risk in risks])
        names = ["Baseline", *labels, "This row"]
        axes.set_yticks(range(last + 1), [shorten(name, options.width * 0.4) for name in names])
        axes.set_xlabel(wrap(f"Probability of {event_label(model)}", options.width * 0.5, lines=3))
        axes.grid(False, axis="y")
        numbers = axes.secondary_yaxis("right")
        figures = [_risk(expit(path[0])), *(f"{step:+.2f}".replace("-", "−") for step in steps), _risk(expit(path[-1]))]
        numbers.set_yticks(range(last + 1), figures)
        for side, own in (("left", axes), ("right", numbers)):
            own.tick_params(axis="y", length=0)
            own.spines[side].set_visible(False)
        return []

    caption = (
        f"Each bar adds its log-odds, against the training rows' average. The line is the {percent(options.conf_level)}"
        f" interval, {_risk(answer.conf_low[0])} to {_risk(answer.conf_high[0])}."
    )
    if record["flags"]:
        caption += f" Flags: {', '.join(record['flags'])}."
    return Drawing(draw, 22 * len(steps) + 100, caption)


def _require_whole_row(model: Model, row: dict[str, str]) -> None:
    inputs = model.encoding.inputs
    for name in [*row, *inputs]:
        if (name in row) != (name in inputs):
            fault = f"The model does not use {name!r}." if name in row else f"The row to explain lacks {name!r}."
            hint = f"Give `at` once for each of {', '.join(inputs)}, as `name:value`."
            raise Refusal("unknown_column" if name in row else "missing_column", fault, hint=hint, column=name)


def _label(model: Model, term: str, row: dict[str, str]) -> str:
    if term in row:
        return f"{column_label(model, term)} = {row[term] or 'missing'}"
    return "Offset" if term == OFFSET else " × ".join(column_label(model, name) for name in term.split(":"))


def _risk(probability: float) -> str:
    return ">99.9%" if probability > 0.999 else f"{100 * probability:.3g}%"


def _round_risks(left: float, right: float, most: int) -> Floats:
    """The roundest that lie in this range of log-odds, and far enough apart to be read."""
    chosen: list[float] = []
    for risk in np.concatenate([ROUND_RISKS, MORE_RISKS]):
        if (
            left <= logit(risk) <= right
            and (np.abs(logit(np.array(chosen)) - logit(risk)) > (right - left) / most).all()
        ):
            chosen.append(risk)
    return np.sort(chosen)
