"""Made-up rows, on which a model from a file is tried before anyone relies on it."""

import math
from collections.abc import Iterator
from contextlib import suppress

from locallogit.encoding.inputs import Input
from locallogit.errors import Refusal
from locallogit.model_files.layout import Example
from locallogit.models.base import Model
from locallogit.models.checks import require
from locallogit.models.prediction import Predictions, predict
from locallogit.schemas.common import Cell
from locallogit.schemas.predictions import PredictOptions

TOLERANCE = 1e-5  # another machine's arithmetic differs in the last digits

Row = dict[str, Cell]


def examples_of(model: Model) -> list[Example]:
    """The typical row, and one at each quartile, if the formula can be worked out there."""
    inputs = model.encoding.inputs
    rows = [{name: column.typical for name, column in inputs.items()}]
    rows += [{name: _one_of(column, place) for name, column in inputs.items()} for place in range(3)]
    examples = []
    for row in rows:
        with suppress(Refusal):
            examples.append(_example(model, row))
    return examples


def try_out(model: Model, examples: list[Example]) -> None:
    """Raises if the model misses its own examples, or fails at anything that a caller can ask of it."""
    for place, given in enumerate(examples, 1):
        found = _example(model, given.row)
        is_met = _agree(found.log_odds, given.log_odds) and _agree(found.log_odds_std_error, given.log_odds_std_error)
        require(is_met, f"example {place} should have the log-odds {given.log_odds}, and the model's answer differs")

    model.encoding.describe_inputs()
    for row in _awkward_rows(model):
        for interval in model.intervals:
            with suppress(Refusal):  # as for any query that the formula cannot take
                predictions = _ask(
                    model, row, PredictOptions(interval=interval, explain=interval == model.intervals[0])
                )
                predictions.records()
                predictions.to_arrow()
    if "terms" in model.fit.capabilities:
        for term in model.drawable_terms():
            model.term_shape(term)


def _one_of(column: Input, place: int) -> Cell:
    values = range(len(column.levels)) if column.has_levels else column.values or column.quartiles
    return column.cell(values[place % len(values)]) if values else None


def _awkward_rows(model: Model) -> Iterator[Row]:
    inputs = model.encoding.inputs
    for column in inputs.values():
        require(
            column.typical is not None or not (column.levels or column.quartiles), f"{column.name} has no `typical`"
        )
        column.reader.read(column.typical)
    yield {name: column.typical for name, column in inputs.items()}
    yield dict.fromkeys(inputs)
    for end in (0, 1):
        yield {
            name: column.cell(column.bounds[end]) if column.typical is not None else None
            for name, column in inputs.items()
        }


def _ask(model: Model, row: Row, options: PredictOptions) -> Predictions:
    return predict(model, model.encoding.queries(model.encoding.table_from_rows([row])), options)


def _example(model: Model, row: Row) -> Example:
    (answer,) = _ask(model, row, PredictOptions()).records()
    return Example(row=row, log_odds=answer["log_odds"], log_odds_std_error=answer["log_odds_std_error"])


def _agree(found: float | None, given: float | None) -> bool:
    if found is None or given is None:
        return found is given
    return math.isclose(found, given, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
