"""From a table and the options of a fit to an encoding, and the rows to train on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from locallogit.encoding.bins import with_bins
from locallogit.encoding.dropped import dropped_notices
from locallogit.encoding.encoding import Encoding, RowOptions
from locallogit.encoding.identifiers import find_identifiers
from locallogit.encoding.inputs import Input
from locallogit.encoding.observing import (
    UsedRows,
    choose_rows,
    numbers_in,
    observations_of,
    refuse_if_empty,
    survey_design,
)
from locallogit.encoding.outcome import Outcome
from locallogit.encoding.subsets import rows_within
from locallogit.encoding.unusual import learn_summaries
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.formula.design import Design, compile_variables, domain_of, learn_levels
from locallogit.formula.expressions import Expression, Scope, invalid, reference, unknown_column
from locallogit.formula.functions import AS_CATEGORY
from locallogit.formula.syntax import Formula, Node, name_node, parse
from locallogit.formula.terms import Terms, expand
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.shared import FitOptions, Labels
from locallogit.tables.table import Table

Chosen = TypeVar("Chosen", bound=FitOptions)

MAX_MATCHED_VALUES = 100  # of a numeric column


@dataclass(frozen=True)
class TrainingSet(Generic[Chosen]):
    table: Table
    encoding: Encoding
    observations: Observations  # from all of the table, or from some folds of it
    options: Chosen
    limits: Limits
    warnings: Sequence[Notice] = ()
    rows_dropped: int = 0  # of those in the subset

    @property
    def rows_used(self) -> int:
        return int(np.count_nonzero(np.diff(self.observations.source_rows))) + 1

    def fit_fields(self, *warnings: Notice) -> dict[str, Any]:
        """The fields that the answers of all kinds share."""
        return {name: getattr(self.options, name) for name in FitOptions.model_fields} | {
            "outcome": self.encoding.outcome.name,
            "event": self.encoding.event,
            "rows_used": self.rows_used,
            "event_rate": float(self.observations.mean(self.observations.outcome)),
            "rows_dropped": self.rows_dropped,
            "warnings": [*self.warnings, *warnings],
        }


def learn(
    table: Table,
    chosen: Chosen,
    limits: Limits,
    encoding_class: type[Encoding],
    refuse_design: Callable[[Design, Limits], None],
) -> TrainingSet[Chosen]:
    options = RowOptions(**dict(chosen))
    formula = parse(options.formula, limits)
    dot, dot_notices = _dot(table, formula, options)
    terms = expand(formula.predictors, dot, limits.max_design_columns)
    _check_columns(table, formula, terms, options)
    refuse_stray_labels(options.labels, table)

    data = {name: column.values for name, column in table.columns.items()}
    is_frequency = options.weights and options.weights.type == "frequency"
    counts = numbers_in(table, options.weights.column) if options.weights and is_frequency else None
    within = rows_within(table, options.subset, limits)
    # Knots and cut points come from the subset alone, so that the other rows can serve as held-out data.
    seen = slice(None) if options.subset is None else within
    learned_from = {name: values[seen] for name, values in data.items()}
    scope = Scope(table.columns, {}, limits.max_design_columns, learned_from, None if counts is None else counts[seen])
    outcome = Outcome.compile(formula.outcome, scope, options.trials)
    variables = compile_variables(terms, scope)
    matched = [reference(name_node(name), scope) for name in options.match or ()]
    names = list(dict.fromkeys(name for variable in [*variables.values(), *matched] for name in variable.columns))
    data = {name: data[name] for name in [*outcome.columns, *names]}

    required = [*encoding_class.required(variables, terms), *matched]
    used = choose_rows(table, data, scope, required, outcome, options, within)
    refuse_if_empty(used, table, outcome)
    event, non_event = outcome.choose_event(used.outcome, used.failures, options.event)
    levels = learn_levels(variables, data, used.count, used.rows, limits.max_design_columns)
    columns = {name: Input.of_outcome(table.columns[name]) for name in outcome.columns}
    for name in filter(None, [options.weights.column if options.weights else None, options.trials]):
        if table.columns[name].type == "number":
            columns[name] = Input.of_outcome(table.columns[name])  # so that held-out ones are read as these were
    columns |= _learn_inputs(table, names, used, terms, options.match or [], variables)
    document = {
        "options": options.model_dump(mode="json"),
        "dot": dot,
        "event": event,
        "non_event": non_event,
        "inputs": names,
        "columns": [column.to_document() for column in columns.values()],
        "learned": scope.learned,
        "levels": levels,
        "groups": [],
        "summaries": learn_summaries([columns[name] for name in names], table, used.count, used.rows),
        **limits.model_dump(include={"max_design_columns", "max_design_bytes"}),
    }
    encoding = encoding_class(document, (formula, terms))
    refuse_design(encoding.design, limits)
    survey = survey_design(table, options, within, is_training=True)
    observations = observations_of(encoding, table, encoding.conform(table), used, survey)
    if encoding.groups:
        document["groups"] = [keys.tolist() for keys in encoding.groups.seen]
    warnings = [*dropped_notices(encoding, table, used), *dot_notices]
    return TrainingSet(table, encoding, observations, chosen, limits, warnings, int(within.sum()) - used.count)


def _dot(table: Table, formula: Formula, options: RowOptions) -> tuple[list[str], list[Notice]]:
    """The columns that `.` stands for. One that the user names is never taken for an identifier."""
    if not any(node.kind == "dot" for node in formula.predictors.walk()):
        return [], []
    not_dot = {*_names_in(formula.outcome), *options.roles}
    named = {*not_dot, *_names_in(formula.predictors), *(options.match or ())}
    is_counted = options.weights is not None and options.weights.type == "frequency"
    is_tallied = options.trials is not None or (formula.outcome.kind == "call" and formula.outcome.value == "cbind")
    unnamed = (column for name, column in table.columns.items() if name not in named)
    identifiers, notices = find_identifiers(unnamed, rows_are_groups=is_counted or is_tallied)
    return [name for name in table.columns if name not in not_dot and name not in identifiers], notices


def _names_in(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.kind == "name"]


def _check_columns(table: Table, formula: Formula, terms: Terms, options: RowOptions) -> None:
    for name in [*options.roles, *(options.match or ())]:
        if name not in table.columns:
            raise unknown_column(name, table.columns)
    if formula.outcome.label in {node.label for node in [*terms.used, *map(name_node, options.match or ())]}:
        raise invalid(f"{formula.outcome.label} is the outcome, so it cannot be a predictor too.")
    if options.weights and options.weights.type == "frequency" and options.strata and not options.cluster:
        raise Refusal("invalid_request", "With frequency weights, `strata` needs `cluster` to say what was sampled.")

    # Digit codes such as 0012 could be numbers or labels, which is no matter where they are said to be labels.
    labels = [name for name in (options.cluster, options.strata, *(options.match or ())) if name is not None]
    uses = [(name, name in labels) for name in [*options.roles, *labels]]
    for node in [formula.outcome, *terms.used]:
        uses += [(name, node.kind == "call" and node.value in AS_CATEGORY) for name in _names_in(node)]
    for name, is_label in uses:
        if column := table.columns.get(name):
            column.refuse_if_faulty(as_labels=is_label)


def refuse_stray_labels(labels: Labels | None, table: Table) -> None:
    for name in labels.columns if labels else ():
        if name not in table.columns:
            raise unknown_column(name, table.columns)


def _learn_inputs(
    table: Table, names: list[str], used: UsedRows, terms: Terms, match: list[str], variables: dict[str, Expression]
) -> dict[str, Input]:
    calls = (node for variable in terms.used for node in variable.walk() if node.kind == "call")
    subjects = [call.children[0] for call in calls if call.value in AS_CATEGORY and call.children]
    discrete = {*match, *(subject.value for subject in subjects if subject.kind == "name")}
    weights = used.total_weights
    inputs = {
        name: Input.learn(table.columns[name], used.rows, weights, name in discrete, domain_of(name, variables))
        for name in names
    }
    for name in match:
        if (count := len(inputs[name].values)) > MAX_MATCHED_VALUES:
            detail = f"{name} takes {count:,} values, and a number in `match` may take {MAX_MATCHED_VALUES} at most."
            raise Refusal("invalid_request", detail, hint="Put it in the formula, to be smoothed.", column=name)
    return with_bins(inputs, table, used.rows, weights)
