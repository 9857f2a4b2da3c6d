"""The rows that a contrast averages over, and how much each counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from locallogit.analyses.scoring import read
from locallogit.analyses.subject import Subject
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.inputs import Input
from locallogit.encoding.observing import numbers_in
from locallogit.encoding.omissions import MISSING, WEIGHTLESS, Omission, any_of, describe_causes, gaps_by_column
from locallogit.encoding.subsets import rows_within
from locallogit.engine.scoring.metrics import totals_by
from locallogit.errors import Refusal
from locallogit.formula.design import is_gap
from locallogit.formula.expressions import Data
from locallogit.models.base import Model
from locallogit.models.doubts import population_notices
from locallogit.schemas.common import Notice
from locallogit.schemas.contrasts import ContrastsRequest
from locallogit.tables.table import Table

Setting = Mapping[str, float]  # a number, a day or a level's code, for each column that is set


@dataclass(frozen=True)
class Population:
    table: Table
    data: Data  # the model's inputs
    weights: Floats  # over the table's rows, and 0 for one that takes no part
    warnings: list[Notice]


def population_of(subject: Subject, request: ContrastsRequest, reference: Setting) -> Population:
    """The columns that are set need not be in the rows, and their gaps do not matter."""
    encoding = subject.model.encoding
    free = {name: column for name, column in encoding.inputs.items() if name not in reference}
    is_training = request.rows is None and subject.held_out is None
    table = _table_of(encoding, free, request.rows) if request.rows else subject.held_out or subject.training
    data = with_setting({name: column.conform(table) for name, column in free.items()}, reference, encoding, table.rows)
    within = rows_within(table, request.subset, subject.limits)
    if is_training:
        weights, warnings = _training_weights(subject.model, table, within), list[Notice]()
        within = weights > 0
    else:
        weights, warnings = _weights_in(table, encoding, within)
        warnings += population_notices(encoding, data, within)

    gaps = gaps_by_column(encoding.variables, data, table.rows)
    if np.isnan(weights).any():
        gaps["the weights"] = np.isnan(weights)
    complete = within & ~any_of(gaps.values(), table.rows)
    encoding.refuse_unknown_levels(table, data, np.flatnonzero(complete))
    gaps |= _unlearned_gaps(subject.model, data, complete, gaps)
    omissions = [Omission.of(MISSING, gaps, within), Omission(WEIGHTLESS, within & (weights == 0))]

    used = within & ~any_of((omission.rows for omission in omissions), table.rows)
    if not used.any():
        raise Refusal("invalid_value", f"No row is left to average over. There are {describe_causes(omissions)}.")
    if count := np.count_nonzero(within & ~used):
        detail = f"{count:,} of {within.sum():,} rows were left out of the average: {describe_causes(omissions)}."
        warnings.append(Notice(code="incomplete_rows", detail=detail))
    return Population(table, data, np.where(used, weights / weights[used].max(), 0), warnings)


def with_setting(data: Data, setting: Setting, encoding: Encoding, count: int) -> Data:
    return {
        name: np.full(count, setting[name], column.dtype) if name in setting else data[name]
        for name, column in encoding.inputs.items()
    }


def queries_at(encoding: Encoding, data: Data, rows: Integers) -> Queries:
    """For rows that are known to be complete."""
    groups = encoding.groups.codes(data, rows) if encoding.groups else None
    return Queries.all_complete(*encoding.matrix(data, len(rows), rows), groups)


def _table_of(encoding: Encoding, free: Mapping[str, Input], rows: list[dict[str, object]]) -> Table:
    options = encoding.options
    counting = filter(None, [options.weights.column if options.weights else None, options.trials])
    given = {name: Input(name, "number") for name in counting if any(name in row for row in rows)}
    columns = {name: own.column_from(rows, name in encoding.open_categories) for name, own in {**given, **free}.items()}
    return Table(columns, len(rows))


def _training_weights(model: Model, training: Table, within: Booleans) -> Floats:
    observations = read(model, training, rows_within(training, model.encoding.options.subset)).observations
    weights = within * totals_by(observations.source_rows, observations.weights, training.rows)
    if not weights.any():
        hint = "To average over other rows, give their `dataset_id`, even if it is the same dataset."
        raise Refusal("invalid_request", "None of the rows that the model was fitted to is in the subset.", hint=hint)
    return weights


def _weights_in(table: Table, encoding: Encoding, within: Booleans) -> tuple[Floats, list[Notice]]:
    """As in training, a row counts for its weight times its trials, if the table has them."""
    options, parts = encoding.options, encoding.outcome.parts
    factors: dict[str, Floats | None] = {}
    for name in filter(None, [options.weights.column if options.weights else None, options.trials]):
        factors[name] = numbers_in(table, name, encoding.scope) if name in table.columns else None
    if len(parts) == 2:  # cbind(successes, failures)
        factors[encoding.outcome.name] = None
        if all(name in table.columns for name in encoding.outcome.columns):
            data = {name: encoding.columns[name].conform(table) for name in encoding.outcome.columns}
            factors[encoding.outcome.name] = np.add(*encoding.outcome.values(data, within & False, encoding.columns))

    weights, warnings = np.ones(table.rows), []
    for name, values in factors.items():
        if values is None:
            detail = f"The training rows were weighted by {name}, which these rows lack, so they are not."
            warnings += [Notice(code="unweighted", detail=detail)] * (table.rows > 1)
        elif (wrong := within & ((values < 0) | np.isinf(values))).any():
            row = int(wrong.argmax()) + 1
            detail = f"{name} is {values[row - 1]:.15g} in row {row}, but must be 0 or more."
            raise Refusal("invalid_value", detail, column=name, row=row)
        else:
            weights *= values
    return weights, warnings


def _unlearned_gaps(model: Model, data: Data, complete: Booleans, known: Mapping[str, Booleans]) -> dict[str, Booleans]:
    """A model that reads gaps still has no answer for one in a column where training had almost none."""
    gaps = {name: is_gap(values) for name, values in data.items()}
    rows = np.flatnonzero(complete & any_of(gaps.values(), len(complete)))
    unanswered = np.zeros(len(complete), dtype=bool)
    if len(rows):
        unanswered[rows] = np.isnan(model.log_odds(queries_at(model.encoding, data, rows)))
    return {name: known.get(name, False) | (cells & unanswered) for name, cells in gaps.items()}
