"""The forest plot of a global model's odds ratios."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from locallogit.analyses.coefficients import analyse
from locallogit.analyses.subject import Subject
from locallogit.arrays import Floats
from locallogit.errors import Refusal
from locallogit.plots.canvas import COLOURS, GREY, Drawing, Legend
from locallogit.plots.labels import event_label, percent, wrap
from locallogit.schemas.inference import CoefficientInterval, CoefficientsRequest
from locallogit.schemas.plots import PlotOptions

MAX_TERMS = 60
NOTES = {
    "ratio_of_odds_ratios": " A term with × is a ratio of odds ratios.",
    "part_of_curve": " The pieces of a curve have no meaning alone.",
    "odds": " A level with no reference shows its odds.",
}
FURTHEST = np.log(1e12)  # beyond this odds ratio the axis stops, and the numbers beside it tell the rest


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    table = analyse(subject, CoefficientsRequest(conf_level=options.conf_level, method=options.method))
    terms = [term for term in table.coefficients if term.term != "(Intercept)"]
    if not terms:
        raise Refusal("invalid_request", "This model has only an intercept, so it has no odds ratios to plot.")
    method = "profile-likelihood" if table.method == "profile" else "Wald"
    caption = f"{percent(table.conf_level)} {method} intervals. Ratios are per unit, or against the reference level."
    caption += "".join(note for measure, note in NOTES.items() if any(term.measure == measure for term in terms))
    if len(terms) > MAX_TERMS:
        caption += f" Only the first {MAX_TERMS} of {len(terms)} coefficients are shown."
        terms = terms[:MAX_TERMS]

    values = np.array([[term.estimate, term.conf_low, term.conf_high] for term in terms], dtype=float).T
    shown = np.clip(np.append(values[np.isfinite(values)], 0), -FURTHEST, FURTHEST)
    padding = 0.06 * np.ptp(shown) or 0.1
    left, right = shown.min() - padding, shown.max() + padding
    estimate, low, high = values
    has_numbers = options.width >= 480
    names = [wrap(term.label, options.width * 0.4, lines=3) for term in terms]
    row_height = 9 + 13 * max(name.count("\n") + 1 for name in names)

    def draw(figure: Figure) -> Legend:
        axes, rows = figure.add_subplot(), np.arange(len(terms))
        axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
        found = np.isfinite(estimate)  # a limit that does not exist runs to the edge
        axes.hlines(rows[found], np.fmax(low, left)[found], np.fmin(high, right)[found], color=COLOURS[0])
        axes.plot(estimate, rows, "s", color=COLOURS[0], markersize=4.5)
        axes.set(xlim=(left, right), ylim=(len(terms) - 0.4, -0.6))
        ratios = _round_ratios(left, right, max(options.width // 110, 3))
        axes.set_xticks(np.log(ratios), [f"{ratio:.12g}" for ratio in ratios])
        axes.set_yticks(rows, names)
        axes.set_xlabel(wrap(f"Odds ratio of {event_label(subject.model)}", options.width * 0.5, lines=3))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        if has_numbers:
            numbers = axes.secondary_yaxis("right")
            numbers.set_yticks(rows, [_in_figures(term) for term in terms])
            numbers.tick_params(length=0)
            numbers.spines["right"].set_visible(False)
        return []

    return Drawing(draw, max(row_height * len(terms) + 60, 120), caption)


def _round_ratios(left: float, right: float, most: int) -> Floats:
    """Round odds ratios whose logarithms lie between `left` and `right`, 1 among them."""
    choices: list[Floats] = [np.outer(10.0 ** np.arange(-14, 15), (1, 2, 5)).ravel()]
    choices += [10.0 ** (step * np.arange(-14, 15)) for step in (1, 2, 3, 6, 12)]
    if right - left < np.log(5):
        choices = [1 + np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(*np.expm1([left, right])))]
    inside: list[Floats] = [ratios[(ratios >= np.exp(left)) & (ratios <= np.exp(right))] for ratios in choices]
    return next((ratios for ratios in inside if len(ratios) <= most + 1), inside[-1])


def _in_figures(term: CoefficientInterval) -> str:
    if term.estimate is None:
        return "aliased"
    low = 0.0 if term.odds_ratio_low is None else term.odds_ratio_low
    ratio, high = (np.inf if value is None else value for value in (term.odds_ratio, term.odds_ratio_high))
    # An odds ratio per year or per dollar is close to 1, and needs more decimals to tell its limits apart.
    decimals = int(np.clip(np.ceil(0.5 - np.log10(high - low)), 2, 9)) if low < high < np.inf else 2
    return "{} ({}, {})".format(*(_ratio_text(value, decimals) for value in (ratio, low, high)))


def _ratio_text(ratio: float, decimals: int) -> str:
    if 0.1 <= ratio < 1e6:
        return f"{ratio:.{decimals if ratio < 100 else 0}f}"
    return f"{ratio:.{decimals}g}".replace("inf", "∞")
