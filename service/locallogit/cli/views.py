"""Datasets, models and predictions as tables for people."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from locallogit.cli.layout import between, p_value, percent, show, show_records
from locallogit.cli.terminal import Figure, figure, note, say, table
from locallogit.schemas.aliases import Alias
from locallogit.schemas.datasets import ColumnSummary, Dataset
from locallogit.schemas.inference import CoefficientTable
from locallogit.schemas.kinds.global_ import FitSummary
from locallogit.schemas.kinds.local import Candidate, Selection
from locallogit.schemas.kinds.recalibrated import FittedLine
from locallogit.schemas.kinds.shared import Ridge, Weights
from locallogit.schemas.models import FittedModel, InputColumn, ModelSchema
from locallogit.schemas.predictions import Prediction, PredictionList

Listing = tuple[list[str], list[list[str]]]  # headings and rows

ROWS_ON_A_TERMINAL = 50
BYTES_PARSED = 2**21
LEVELS_SHOWN = 6
OWN_HEADINGS = ("row", "class", "neighbors", "notes", "causes")
SETTINGS = (
    "parent_id threshold trials weights cluster strata subset penalty "
    "kernel degree smooth match bandwidth span scale tolerance"
)
MEANINGS = {
    "missing_input": "a value that the model needs is missing",
    "insufficient_data": "too few training rows are near this one",
    "invalid_value": "a value could not be read, or the formula has no result for it",
    "unknown_level": "a category has a level that the training data did not",
    "missing_value": "a value is missing, and the model has learned what that means",
    "unseen_level": "a level is new, and was given the average effect",
    "extrapolated": "a value lies outside the range of the training data",
    "penalized": "the rows that it rests on are separated, so this is Firth's estimate",
    "reduced": "the nearby rows could support only a simpler fit",
    "few_events": "it rests on fewer than 5 events or non-events",
    "unusual": "the training data have almost no rows with values like these together",
}


@show.register
def show_dataset(dataset: Dataset) -> None:
    label = f" ({dataset.name})" if dataset.name else ""
    say(f"Dataset {dataset.id}{label}: {dataset.rows:,} rows, {len(dataset.columns):,} columns", "")
    rows = [[column.name, column.type, figure(column.missing), _values(column)] for column in dataset.columns]
    table(["column", "type", "missing", "values"], rows)


@show.register
def show_alias(alias: Alias) -> None:
    say(f"{alias.name} now names {alias.model_id}.")


@show.register
def show_model(model: FittedModel) -> None:
    label = f" ({model.name})" if model.name else ""
    say(f"Model {model.id}{label}: {model.kind}, {model.formula}")
    event = "" if model.trials or model.outcome.startswith("cbind(") else f" = {model.event}"
    source = f"of {model.dataset_id}" if model.dataset_id else "that are not on this service"
    say(f"Probability of {model.outcome}{event}, from {model.rows_used:,} rows {source}")
    settings = {name: _setting(getattr(model, name, None)) for name in SETTINGS.split()}
    settings["typical half-width"] = "" if settings["bandwidth"] else _setting(getattr(model, "typical_window", None))
    if getattr(getattr(model, "selection", None), "winner", None) == "additive":
        settings["kernel"] = settings["degree"] = ""  # of a window, which gives no estimate here
    if shown := [f"{label} {text}" for label, text in settings.items() if text]:
        say(f"With {'; '.join(shown)}")
    for name, show_section in SECTIONS.items():  # each kind has some of them
        if section := getattr(model, name, None):
            say("")
            show_section(section)


def _setting(value: object) -> str:
    match value:
        case None | "auto" | "none":
            return ""
        case Ridge():
            return f"ridge {value.ridge:g}"
        case Weights():
            return f"{value.column} ({value.type})"
        case dict():
            return _by_term(value)
        case list():
            return ", ".join(value)
    return str(value)


def _show_summary(summary: FitSummary) -> None:
    say(
        f"Deviance {figure(summary.deviance, 5)} on {figure(summary.df_residual)} degrees of freedom "
        f"(null {figure(summary.null_deviance, 5)} on {figure(summary.df_null)}); "
        f"AIC {figure(summary.aic, 5)}; BIC {figure(summary.bic, 5)}",
    )


def _window(candidate: Candidate) -> str:
    if candidate.bandwidth:
        return f"bandwidth {_by_term(candidate.bandwidth)}"
    scale = f" ({_by_term(candidate.scale)})" if candidate.scale else ""
    return "global" if candidate.span is None else f"span {candidate.span:g}{scale}"


def _show_selection(selection: Selection) -> None:
    chosen = next((each for each in selection.candidates if each.chosen), None)
    scores = f"{figure(selection.global_score, 5)} for the global fit"
    if chosen and _window(chosen) != "global":
        scores = f"{figure(chosen.score, 5)}, against {scores}"
    say(
        f"Chose {_window(chosen) if chosen else 'global'} among {len(selection.candidates)} candidates, "
        "which `locallogit show` lists",
        f"Cross-validated {selection.criterion} {scores}",
    )


def show_candidates(selection: Selection) -> None:
    say("")
    rows = [[_window(each), figure(each.score, 5), "chosen" * each.chosen] for each in selection.candidates]
    if all(row[0] != "global" for row in rows):
        rows.append(["global", figure(selection.global_score, 5), "" if any(row[2] for row in rows) else "chosen"])
    table(["window", selection.criterion, ""], rows)


def _show_recalibration(line: FittedLine) -> None:
    say("Log-odds = intercept + slope × the parent's")
    table(
        ["", "estimate", "std_error"],
        [
            ["intercept", figure(line.intercept), figure(line.intercept_std_error)],
            ["slope", figure(line.slope), figure(line.slope_std_error)],
        ],
    )


SECTIONS: dict[str, Callable[[Any], None]] = {
    "recalibration": _show_recalibration,
    "coefficients": show_records,
    "terms": show_records,
    "summary": _show_summary,
    "selection": _show_selection,
}


def show_inputs(schema: ModelSchema) -> None:
    say("")
    table(["input", "type", "values"], [[column.name, column.type, _values(column)] for column in schema.columns])


@show.register
def show_coefficients(answer: CoefficientTable) -> None:
    table(
        ["term", "estimate", "std_error", "p_value", "odds_ratio", f"{percent(answer.conf_level)} ({answer.method})"],
        [
            [
                *(row.term, figure(row.estimate), figure(row.std_error), p_value(row.p_value)),
                *(_ratio(row.odds_ratio), between(row.odds_ratio_low, row.odds_ratio_high, _ratio)),
            ]
            for row in answer.coefficients
        ],
    )


def show_predictions(content: bytes) -> None:
    answer = _first_rows(content) if sys.stdout.isatty() else PredictionList.model_validate_json(content)
    predictions = answer.predictions
    notes = [[*([] if each.status == "ok" else [each.status]), *each.flags] for each in predictions]
    columns: dict[str, list[str]] = {
        "row": [figure(row) for row in range(1, len(predictions) + 1)],
        **_kept_columns(predictions),
        f"P({answer.event})": [_probability(each.probability) for each in predictions],
        f"{percent(answer.conf_level)} interval": [
            between(each.conf_low, each.conf_high, _probability) for each in predictions
        ],
        "class": ["-" if each.predicted_class is None else str(each.predicted_class) for each in predictions],
    }
    if any(each.neighbors is not None for each in predictions):
        columns["neighbors"] = [figure(each.neighbors) for each in predictions]
    if any(notes):
        columns["notes"] = [" ".join(words) for words in notes]
    if any(each.causes for each in predictions):
        columns["causes"] = [", ".join(each.causes) for each in predictions]
    table(list(columns), zip(*columns.values(), strict=True))
    if terms := [
        [figure(row), term.term, _ratio(term.odds_ratio), between(term.odds_ratio_low, term.odds_ratio_high, _ratio)]
        for row, each in enumerate(predictions, 1)
        for term in (each.explanation.terms if each.explanation else ())
    ]:
        say("")
        table(["row", "term", "odds_ratio", f"{percent(answer.conf_level)} interval"], terms)
    if parts := [
        [figure(row), term, Figure(f"{value:+.4f}")]
        for row, each in enumerate(predictions, 1)
        for term, value in _contributions(each)
    ]:
        say("")
        table(["row", "contribution", "log_odds"], parts)
    for word in dict.fromkeys(word for words in notes for word in words):
        note(f"{word}: {MEANINGS[word]}.")
    if (total := content.count(b'"predicted_class":')) > len(predictions):
        note(f"The first {len(predictions)} of {total:,} rows. For all, add --output FILE.csv.")


def _kept_columns(predictions: list[Prediction]) -> dict[str, list[str]]:
    rows = [each.inputs or {} for each in predictions]
    headings = {name: f"inputs.{name}" if name in OWN_HEADINGS else name for row in rows[:1] for name in row}
    return {headings[name]: ["-" if row[name] is None else str(row[name]) for row in rows] for name in headings}


def _contributions(prediction: Prediction) -> list[tuple[str, float]]:
    if not (explanation := prediction.explanation) or explanation.baseline is None:
        return []
    parts = [(each.term, each.log_odds) for each in explanation.contributions or ()]
    return [("(baseline)", explanation.baseline), *parts]


def _first_rows(content: bytes) -> PredictionList:
    """Parsing a million rows to show fifty would take seconds and gigabytes."""
    document = from_json(content[:BYTES_PARSED], allow_partial=True)
    whole = document["predictions"][:-1] if len(content) > BYTES_PARSED else document["predictions"]
    return PredictionList.model_validate(document | {"predictions": whole[:ROWS_ON_A_TERMINAL]})


def listing(what: str, items: list[Any], aliases: Callable[[], list[Alias]]) -> Listing:
    match what:
        case "datasets":
            return ["id", "created", "rows", "columns", "name"], [
                [each.id, _time(each.created_at), figure(each.rows), figure(len(each.columns)), each.name or ""]
                for each in items
            ]
        case "aliases":
            return ["alias", "model", "updated"], [[each.name, each.model_id, _time(each.updated_at)] for each in items]
        case "jobs":
            return ["id", "created", "kind", "status", "done"], [
                [each.id, _time(each.created_at), each.kind, each.status, Figure(f"{each.progress:.0%}")]
                for each in items
            ]
    names: dict[str, list[str]] = {}
    for alias in aliases():
        names.setdefault(alias.model_id, []).append(alias.name)
    return ["id", "kind", "rows", "aliases", "formula"], [
        [each.id, each.kind, figure(each.rows_used), ", ".join(names.get(each.id, ())), each.formula] for each in items
    ]


def _probability(value: float | None) -> Figure:
    """Rounding must not turn a small risk into 0, or a large one into certainty."""
    if value is None:
        return Figure("-")
    return Figure(f"{value:.1e}" if value < 0.0001 else ">0.9999" if value > 0.9999 else f"{value:.4f}")


def _ratio(value: float | None) -> Figure:
    """Per minute or per dollar, an odds ratio is close to 1, and the news is in how far it is from 1."""
    zeros = int(-math.log10(abs(value - 1))) if value and 0 < abs(value - 1) < 0.01 else 0
    return figure(value, min(4 + zeros, 12))


def _values(column: ColumnSummary | InputColumn) -> str:
    if column.levels:
        count = isinstance(column, ColumnSummary) and column.level_count
        more = (count or len(column.levels)) - LEVELS_SHOWN
        return ", ".join(column.levels[:LEVELS_SHOWN]) + f" and {more:,} more" * (more > 0)
    bounds: Iterable[float | str] = (bound for bound in (column.min, column.max) if bound is not None)
    return " to ".join(bound if isinstance(bound, str) else f"{bound:.10g}" for bound in bounds)


def _by_term(values: Mapping[str, float] | None) -> str:
    return ",".join(f"{term}:{value:.4g}" for term, value in (values or {}).items())


def _time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
