"""Users' names and values as labels that are safe in a file and fit their space."""

import textwrap
import unicodedata

from locallogit.models.base import Model
from locallogit.schemas.common import Cell

PIXELS_A_LETTER = 6.4
UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")  # XML forbids some of these, and the rest would break the line


def shorten(text: str, pixels: float) -> str:
    """One line. The middle goes first, since long names often differ only at one end."""
    letters = max(int(pixels / PIXELS_A_LETTER), 5)
    if len(text) > letters:
        text = f"{text[: letters // 2]}…{text[-((letters - 1) // 2) :]}"
    return "".join(" " if unicodedata.category(letter) in UNPRINTABLE else letter for letter in text)


def wrap(text: str, pixels: float, *, lines: int) -> str:
    letters = max(int(pixels / PIXELS_A_LETTER), 5)
    return "\n".join(textwrap.wrap(shorten(text, pixels * lines * 0.9), letters, max_lines=lines, placeholder="…"))


def show(value: Cell) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.10g}" if value % 1 == 0 else f"{value:.7g}"
    return "missing" if value is None else str(value)


def equation(name: str, value: Cell) -> str:
    return f"{shorten(name, 200)} = {shorten(show(value), 200)}"


def event_label(model: Model) -> str:
    fit = model.fit
    if fit.labels and fit.labels.event:
        return shorten(fit.labels.event, 400)
    outcome = column_label(model, fit.outcome)
    return shorten(outcome, 200) if fit.trials or fit.outcome.startswith("cbind(") else equation(outcome, fit.event)


def column_label(model: Model, name: str) -> str:
    """The column's label and unit if the model has them, and otherwise its name."""
    return model.fit.labels.of_column(name) if model.fit.labels else name


def term_label(model: Model, term: str) -> str:
    """Labels for a column, a level such as `sexmale`, or a product of those. A transform keeps its formula."""
    if not (labels := model.fit.labels):
        return term
    inputs = {name: column for name, column in model.encoding.inputs.items() if name in labels.columns}
    known = {name + level: f"{labels.of_column(name)}: {level}" for name in inputs for level in inputs[name].levels}
    known |= {name: labels.of_column(name) for name in inputs}
    parts = [term] if term in known or "(" in term else term.split(":")
    return " × ".join(known.get(part, part) for part in parts) if known.keys() & parts else term


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"
