"""All that a model learned about turning rows into numbers, stored as plain data and replayed on new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.contrasts import Contrasts, Explainer
from locallogit.encoding.identifiers import find_identifiers
from locallogit.encoding.inputs import Groups, Input
from locallogit.encoding.observing import Observations, UsedRows, choose_rows, numbers_in, survey_design
from locallogit.encoding.outcome import Outcome
from locallogit.encoding.unusual import learn_summaries, read_summaries
from locallogit.errors import Refusal
from locallogit.formula.cells import UNKNOWN_CODE
from locallogit.formula.design import Design, compile_variables, learn_levels, missing_rows
from locallogit.formula.expressions import Data, Scope, invalid, reference, unknown_column
from locallogit.formula.functions import AS_CATEGORY
from locallogit.formula.syntax import Formula, Node, name_node, parse
from locallogit.formula.terms import Terms, expand
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.schemas.models import FitOptions, InputColumn
from locallogit.tables.table import Table

MAX_MATCHED_VALUES = 100  # of a numeric column
ROW_OPTIONS = {"formula", "kind", "trials", "weights", "cluster", "strata", "match"}


@dataclass(slots=True)
class Queries:
    """`complete` and `inputs` run over the table's rows, and the other arrays over those that are complete."""

    matrix: Floats
    offset: Floats | None
    groups: Integers | None  # the combination of the `match` columns, or −1 for one that training never saw
    complete: Booleans
    extrapolated: Booleans
    inputs: Floats | None = None  # (rows, inputs): numbers, days and the codes of levels
    contrasts: Contrasts | None = None  # when explaining

    def take(self, rows: slice) -> "Queries":
        """Some of the complete rows, as a table of their own."""
        offset = None if self.offset is None else self.offset[rows]
        groups = None if self.groups is None else self.groups[rows]
        places = np.flatnonzero(self.complete)[rows]
        inputs = None if self.inputs is None else self.inputs[places]
        return Queries(self.matrix[rows], offset, groups, self.complete[places], self.extrapolated[rows], inputs)


class Encoding:
    """Training builds its own matrix from the document too, so a restored model cannot differ from a fresh one."""

    def __init__(self, document: dict[str, Any], parsed: tuple[Formula, Terms] | None = None) -> None:
        self._document = document
        self._options = FitOptions.model_validate(document["options"])
        self.event: bool | int | float | str = document["event"]
        self.non_event: bool | int | float | str = document["non_event"]
        self._columns = {entry["name"]: Input.from_document(entry) for entry in document["columns"]}
        self.inputs: dict[str, Input] = {name: self._columns[name] for name in document["inputs"]}

        self._scope = Scope(self._columns, document["learned"], document["max_design_columns"])
        formula = parsed[0] if parsed else parse(self._options.formula)
        max_columns = self._scope.max_columns
        terms = parsed[1] if parsed else expand(formula.predictors, document["dot"], max_columns, is_stored=True)
        self.design = Design(terms, self._scope, document["levels"])
        self._outcome = Outcome.compile(formula.outcome, self._scope, self._options.trials)
        self.outcome = self._outcome.name
        self.used_columns = list(dict.fromkeys([*self._columns, *_roles(self._options)]))

        self.matched = self._options.match or []
        matched = [self.inputs[name] for name in self.matched]
        self._groups = Groups(matched, [np.array(keys) for keys in document["groups"]]) if matched else None
        self._variables = [*self.design.variables.values()]
        self._variables += [reference(name_node(column.name), self._scope) for column in matched]
        self.explainer = Explainer(self.design, self.inputs, self._groups)
        bounds = np.array([column.bounds for column in self.inputs.values()], dtype=float).reshape(-1, 2)
        self.least, self.most = bounds[:, :1].copy(), bounds[:, 1:].copy()
        self.summaries = read_summaries(document.get("summaries", {}))

    @classmethod
    def learn(cls, table: Table, options: FitOptions, limits: Limits) -> tuple["Encoding", Observations]:
        formula = parse(options.formula, limits)
        dot, dot_notices = _dot(table, formula, options)
        terms = expand(formula.predictors, dot, limits.max_design_columns)
        _check_columns(table, formula, terms, options)

        data = {name: column.values for name, column in table.columns.items()}
        is_frequency = options.weights and options.weights.type == "frequency"
        counts = numbers_in(table, options.weights.column) if options.weights and is_frequency else None
        scope = Scope(table.columns, {}, limits.max_design_columns, data, counts)
        outcome = Outcome.compile(formula.outcome, scope, options.trials)
        variables = compile_variables(terms, scope)
        needed = [*variables.values(), *(reference(name_node(name), scope) for name in options.match or ())]
        names = list(dict.fromkeys(name for variable in needed for name in variable.columns))
        data = {name: data[name] for name in [*outcome.columns, *names]}

        used = choose_rows(table, data, scope, needed, outcome, options)
        _refuse_if_empty(used, table, outcome)
        used.warnings.extend(dot_notices)
        event, non_event = outcome.choose_event(used.outcome, used.failures, options.event)
        levels = learn_levels(variables, data, used.count, used.rows, limits.max_design_columns)
        columns = {name: Input.of_outcome(table.columns[name]) for name in outcome.columns}
        columns |= _learn_inputs(table, names, used, terms, options.match or [])
        document = {
            "options": options.model_dump(mode="json", include=ROW_OPTIONS),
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
        encoding = cls(document, (formula, terms))
        if options.kind == "local":
            refuse_wide_local_design(len(encoding.design.column_names), limits)
        observations = encoding._observations(table, encoding._conform(table), used, is_training=True)
        if encoding._groups:
            document["groups"] = [keys.tolist() for keys in encoding._groups.seen]
        return encoding, observations

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Encoding":
        return cls(document)

    def to_document(self) -> dict[str, Any]:
        return self._document

    def describe_inputs(self) -> list[InputColumn]:
        return [column.describe() for column in self.inputs.values()]

    def fit_fields(self, options: FitOptions, observations: Observations) -> dict[str, Any]:
        """The fields of a Fit that both kinds of model share."""
        repeated = {name: getattr(options, name) for name in ROW_OPTIONS - {"match"}}
        counted = {"rows_used": observations.rows_used, "rows_dropped": observations.rows_dropped}
        return {**repeated, **counted, "outcome": self.outcome, "event": self.event}

    def observe(self, table: Table, *, skip_unknown: bool = False) -> Observations:
        """Training or held-out rows. `skip_unknown` drops, not refuses, unknown levels and failed transforms."""
        data = self._conform(table)
        unknown = {name: data[name] == UNKNOWN_CODE for name, column in self._columns.items() if column.has_levels}
        skipped = np.zeros(table.rows, dtype=bool)
        if skip_unknown:
            for name in unknown.keys() & self.inputs.keys():
                skipped |= unknown[name]
        # An unknown outcome is never skipped: that would quietly change what is being scored.
        needed = ~(skipped | missing_rows([*self._variables, *self._outcome.parts], data, table.rows))
        for name in sorted(unknown.keys() - self.inputs.keys()):
            if (rows := np.flatnonzero(unknown[name] & needed)).size:
                error = self._columns[name].unknown_level(table, int(rows[0]))
                raise self._outcome.refusal(f"The outcome {error.detail}", row=int(rows[0]))

        used = choose_rows(table, data, self._scope, self._variables, self._outcome, self._options, skipped)
        if not skip_unknown:
            _refuse_if_empty(used, table, self._outcome)
            self._refuse_unknown_levels(table, data, used.rows)
        elif self.design.can_fail and (failed := self._build(data, used.count, used.rows)[2]) is not None:
            skipped[failed] = True
            used = choose_rows(table, data, self._scope, self._variables, self._outcome, self._options, skipped)
        return self._observations(table, data, used, is_training=False)

    def table_from_rows(self, rows: Sequence[Mapping[str, object]]) -> Table:
        return Table({name: column.column_from(rows) for name, column in self.inputs.items()}, len(rows))

    def queries(self, table: Table) -> Queries:
        data = {name: column.conform(table) for name, column in self.inputs.items()}
        inputs = _side_by_side(data, table.rows)
        # One test shows most batches to have no gap, no unknown level and nothing out of range.
        if np.count_nonzero((inputs >= self.least) & (inputs <= self.most)) == inputs.size:
            rows, complete = None, ~(extrapolated := np.zeros(table.rows, dtype=bool))
        else:
            rows, complete, extrapolated = self._screen(table, data)
        extrapolated = extrapolated if rows is None else extrapolated[rows]
        matrix, offset = self._matrix(data, len(extrapolated), rows)
        groups = self._groups.codes(data, rows) if self._groups else None
        return Queries(matrix, offset, groups, complete, extrapolated, inputs.T)

    def queries_in_parts(self, table: Table, length: int) -> Iterator[Queries]:
        """`length` of the table's rows at a time. Limits apply to the whole, and refusals count rows from its start."""
        data = {name: column.conform(table) for name, column in self.inputs.items()}
        _, complete, extrapolated = self._screen(table, data)
        self._refuse_if_large(int(np.count_nonzero(complete)))
        for start in range(0, table.rows, length):
            part = slice(start, start + length)
            own, is_kept = {name: values[part] for name, values in data.items()}, complete[part]
            rows = None if is_kept.all() else np.flatnonzero(is_kept)
            outside = extrapolated[part] if rows is None else extrapolated[part][rows]
            matrix, offset, failed = self._build(own, len(outside), rows)
            if failed is not None:
                raise self.design.failure(data, start + int(failed[0]))
            groups = self._groups.codes(own, rows) if self._groups else None
            yield Queries(matrix, offset, groups, is_kept, outside, _side_by_side(own, len(is_kept)).T)

    def _screen(self, table: Table, data: Data) -> tuple[Integers | None, Booleans, Booleans]:
        """The complete rows unless all are, and masks of those and of the rows that are out of range."""
        extrapolated = np.zeros(table.rows, dtype=bool)
        complete = ~missing_rows(self._variables, data, table.rows)
        rows = None if complete.all() else np.flatnonzero(complete)
        self._refuse_unknown_levels(table, data, rows)
        for name, column in self.inputs.items():
            if not column.has_levels:
                extrapolated |= (data[name] < column.bounds[0]) | (data[name] > column.bounds[1])
        return rows, complete, extrapolated

    def _conform(self, table: Table) -> Data:
        return {name: column.conform(table) for name, column in self._columns.items()}

    def _refuse_unknown_levels(self, table: Table, data: Data, rows: Integers | None) -> None:
        for name, column in self.inputs.items():
            if column.has_levels:
                unknown = data[name] == UNKNOWN_CODE
                if unknown.any() and (unknown := unknown if rows is None else unknown[rows]).any():
                    raise column.unknown_level(table, int(unknown.argmax() if rows is None else rows[unknown.argmax()]))

    def _refuse_if_large(self, count: int) -> None:
        width, limit = len(self.design.column_names), self._document["max_design_bytes"]
        if 8 * count * width > limit:
            detail = f"{count:,} rows by {width:,} design columns need {8 * count * width:,} bytes"
            raise Refusal("limit_exceeded", f"{detail}, and the limit is {limit:,}.", hint="Use fewer rows or terms.")

    def _build(self, data: Data, count: int, rows: Integers | None) -> tuple[Floats, Floats | None, Integers | None]:
        self._refuse_if_large(count)
        return self.design.build(data, count, rows)

    def _matrix(self, data: Data, count: int, rows: Integers | None) -> tuple[Floats, Floats | None]:
        matrix, offset, failed = self._build(data, count, rows)
        if failed is not None:
            raise self.design.failure(data, int(failed[0]))
        return matrix, offset

    def _observations(self, table: Table, data: Data, used: UsedRows, *, is_training: bool) -> Observations:
        options = self._options
        survey = survey_design(table, options, is_training)
        rows, weights, counts, trials = used.rows, used.weights, None, None
        if used.failures is None:
            events = self._outcome.events(data, rows, self.event, self.non_event)
        else:
            tallies = np.column_stack([used.outcome, used.failures])
            origins, sides = np.nonzero(tallies)
            events, counts, trials = sides == 0, tallies[origins, sides], (used.outcome + used.failures)[origins]
            rows, weights = origins if rows is None else rows[origins], None if weights is None else weights[origins]
        is_sampling = options.weights is not None and options.weights.type == "sampling"
        if weights is not None and not is_sampling:
            counts = weights if counts is None else counts * weights
        source_rows = np.arange(table.rows) if rows is None else rows
        matrix, offset = self._matrix(data, len(events), rows)
        return Observations(
            matrix=matrix,
            outcome=events,
            source_rows=source_rows,
            rows_used=used.count,
            rows_dropped=table.rows - used.count,
            offset=offset,
            counts=counts,
            sampling=weights if is_sampling else None,
            groups=self._groups.codes(data, rows) if self._groups else None,
            clusters=survey[0][source_rows] if survey else None,
            cluster_strata=survey[1] if survey else None,
            trials=trials,
            data=data,
            warnings=used.warnings,
        )


def refuse_wide_local_design(columns: int, limits: Limits) -> None:
    if columns > limits.max_local_columns:
        detail = f"The local design has {columns} columns, and the limit is {limits.max_local_columns}."
        raise Refusal("limit_exceeded", detail, hint="Use fewer terms or levels, a lower degree, or a global model.")


def _side_by_side(data: Data, count: int) -> Floats:
    return np.array(list(data.values()), dtype=float).reshape(len(data), count)


def _roles(options: FitOptions) -> list[str]:
    """The columns that describe the rows, and that `.` leaves out."""
    names = (options.weights.column if options.weights else None, options.trials, options.cluster, options.strata)
    return [name for name in names if name is not None]


def _dot(table: Table, formula: Formula, options: FitOptions) -> tuple[list[str], list[Notice]]:
    """The columns that `.` stands for. One that the user names is never taken for an identifier."""
    if not any(node.kind == "dot" for node in formula.predictors.walk()):
        return [], []
    not_dot = {*_names_in(formula.outcome), *_roles(options)}
    named = {*not_dot, *_names_in(formula.predictors), *(options.match or ())}
    is_counted = options.weights is not None and options.weights.type == "frequency"
    is_tallied = options.trials is not None or (formula.outcome.kind == "call" and formula.outcome.value == "cbind")
    unnamed = (column for name, column in table.columns.items() if name not in named)
    identifiers, notices = find_identifiers(unnamed, rows_are_groups=is_counted or is_tallied)
    return [name for name in table.columns if name not in not_dot and name not in identifiers], notices


def _names_in(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.kind == "name"]


def _check_columns(table: Table, formula: Formula, terms: Terms, options: FitOptions) -> None:
    for name in [*_roles(options), *(options.match or ())]:
        if name not in table.columns:
            raise unknown_column(name, table.columns)
    if formula.outcome.label in {node.label for node in [*terms.used, *map(name_node, options.match or ())]}:
        raise invalid(f"{formula.outcome.label} is the outcome, so it cannot be a predictor too.")
    if options.weights and options.weights.type == "frequency" and options.strata and not options.cluster:
        raise Refusal("invalid_request", "With frequency weights, `strata` needs `cluster` to say what was sampled.")

    # Digit codes such as 0012 could be numbers or labels, which is no matter where they are said to be labels.
    labels = [name for name in (options.cluster, options.strata, *(options.match or ())) if name is not None]
    uses = [(name, name in labels) for name in [*_roles(options), *labels]]
    for node in [formula.outcome, *terms.used]:
        uses += [(name, node.kind == "call" and node.value in AS_CATEGORY) for name in _names_in(node)]
    for name, is_label in uses:
        if column := table.columns.get(name):
            column.refuse_if_faulty(as_labels=is_label)


def _learn_inputs(table: Table, names: list[str], used: UsedRows, terms: Terms, match: list[str]) -> dict[str, Input]:
    calls = (node for variable in terms.used for node in variable.walk() if node.kind == "call")
    subjects = [call.children[0] for call in calls if call.value in AS_CATEGORY and call.children]
    discrete = {*match, *(subject.value for subject in subjects if subject.kind == "name")}
    weights = used.total_weights
    inputs = {name: Input.learn(table.columns[name], used.rows, weights, name in discrete) for name in names}
    for name in match:
        if (count := len(inputs[name].values)) > MAX_MATCHED_VALUES:
            detail = f"{name} takes {count:,} values, and a number in `match` may take {MAX_MATCHED_VALUES} at most."
            raise Refusal("invalid_request", detail, hint="Put it in the formula, to be smoothed.", column=name)
    return inputs


def _refuse_if_empty(used: UsedRows, table: Table, outcome: Outcome) -> None:
    if not used.count:
        lacks_outcome = any(table.columns[name].missing.all() for name in outcome.columns)
        detail = " ".join(["No row is left to use.", *(warning.detail for warning in used.warnings)])
        raise Refusal("invalid_outcome" if lacks_outcome else "invalid_value", detail)
