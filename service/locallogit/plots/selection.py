"""How a local model's window was chosen: the score of each candidate, beside the global model's."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from locallogit.analyses.subject import Subject
from locallogit.errors import Refusal
from locallogit.plots.canvas import COLOURS, GREY, INK, MARKERS, Drawing, Legend
from locallogit.plots.labels import shorten, wrap
from locallogit.schemas.kinds.local import Candidate, LocalFit
from locallogit.schemas.plots import PlotOptions

CRITERIA = {
    "log_loss": "log loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "auc": "AUC (higher is better)",
}


def plot(subject: Subject, options: PlotOptions) -> Drawing:
    fit, width = subject.model.fit, options.width
    selection = fit.selection if isinstance(fit, LocalFit) else None
    if selection is None:
        raise Refusal(
            "invalid_request",
            "No window was chosen for this model, so it has no selection curve.",
            hint="Fit a local model with neither `bandwidth` nor `span`.",
        )
    candidates = [candidate for candidate in selection.candidates if candidate.span or candidate.bandwidth]
    series: dict[str, list[Candidate]] = {}
    for candidate in sorted(candidates, key=lambda candidate: not candidate.chosen):
        series.setdefault(_shape(candidate), []).append(candidate)
    sizes = np.unique([_size(candidate) for candidate in candidates])
    bandwidth = candidates[0].bandwidth if candidates and not candidates[0].span else None
    x_label = f"Bandwidth of {next(iter(bandwidth))}" if bandwidth else "Span (share of the rows in each window)"
    method = "Leave-one-out" if selection.method == "leave_one_out" else "Cross-validated"
    global_won = selection.winner != "additive" and not any(candidate.chosen for candidate in candidates)

    def draw(figure: Figure) -> Legend:
        axes = figure.add_subplot()
        legend: Legend = []
        for index, (shape, members) in enumerate(series.items()):
            points = sorted(members, key=_size)
            x, y, error = np.array([(_size(c), c.score, c.std_error) for c in points], dtype=float).T
            is_named = index < len(COLOURS) - 1  # the rest share the last colour, which is grey
            colour, marker = (COLOURS[index], MARKERS[index]) if is_named else (COLOURS[-1], ".")
            (line,) = axes.plot(x, y, color=colour, marker=marker, markersize=4, linewidth=1.2, zorder=2 + (index == 0))
            if index == 0:
                axes.vlines(x, y - error, y + error, color=colour, linewidth=0.8)
            if index < len(COLOURS):
                legend.append((line, "Local fit" if len(series) == 1 else shape if is_named else "Others"))
        if selection.global_score is not None:
            line = axes.axhline(selection.global_score, color=GREY, linewidth=1.1, linestyle="--")
            legend.append((line, "Global fit" + ", chosen" * global_won))
        if selection.additive_score is not None:
            line = axes.axhline(selection.additive_score, color=INK, linewidth=1.1, linestyle=":")
            legend.append((line, "Additive fit" + ", chosen" * (selection.winner == "additive")))
        for x, y in ((_size(c), c.score) for c in candidates if c.chosen and c.score is not None):
            ring = Line2D([x], [y], marker="o", markersize=11, mfc="none", color=INK, ls="")
            legend.append((axes.add_line(ring), "Chosen"))
        axes.set_xscale("log")
        axes.minorticks_off()
        ticks = _spaced(sizes.tolist(), (width - 80) / 42)
        axes.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set_xlabel(wrap(x_label, width - 70, lines=2))
        axes.set_ylabel(wrap(f"{method} {CRITERIA[selection.criterion]}", figure.bbox.height - 40, lines=2))
        return legend

    has_errors = any(candidate.std_error for candidate in candidates)
    caption = "Bars are one standard error of the difference from the best score." * has_errors
    caption += " Each curve smooths the terms named, and × stretches the window along one." * (len(series) > 1)
    caption += f" {selection.not_searched}" if selection.not_searched else ""
    return Drawing(draw, max(0.55 * width, 240), caption)


def _size(candidate: Candidate) -> float:
    return candidate.span or next(iter((candidate.bandwidth or {}).values()))


def _shape(candidate: Candidate) -> str:
    """What sets a candidate apart besides its size: which terms it smooths, and in what proportion."""
    widths = (candidate.scale if candidate.span else candidate.bandwidth) or {}
    unit = 1 if candidate.span else _size(candidate)
    return ", ".join(shorten(term, 120) + f" ×{width / unit:.3g}" * (width != unit) for term, width in widths.items())


def _spaced(sizes: list[float], most: float) -> list[float]:
    """Those sizes whose labels do not collide on a log axis."""
    kept = sizes[:1]
    for size in sizes[1:]:
        if np.log(size / kept[-1]) >= np.log(sizes[-1] / sizes[0]) / most:
            kept.append(size)
    return kept
