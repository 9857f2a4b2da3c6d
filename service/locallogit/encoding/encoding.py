"""All that a model learned about turning rows into numbers, stored as plain data and replayed on new rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.contrasts import Contrasts, Explainer
from locallogit.encoding.inputs import Groups, Input
from locallogit.encoding.outcome import Outcome
from locallogit.encoding.unusual import read_summaries
from locallogit.engine.observations import Observations
from locallogit.formula.cells import UNKNOWN_CODE
from locallogit.formula.design import Design, missing_rows
from locallogit.formula.expressions import Data, Expression, Scope, reference
from locallogit.formula.syntax import Formula, name_node, parse
from locallogit.formula.terms import Terms, expand
from locallogit.schemas.kinds.shared import FitOptions
from locallogit.schemas.models import InputColumn
from locallogit.tables.table import Column, Table


class RowOptions(FitOptions):
    """Those options of any kind that say how rows are read."""

    model_config = ConfigDict(extra="ignore")

    match: list[str] | None = None

    @property
    def roles(self) -> list[str]:
        """The columns that describe the rows, and that `.` leaves out."""
        names = (self.weights.column if self.weights else None, self.trials, self.cluster, self.strata)
        return [name for name in names if name is not None]


@dataclass(slots=True)
class Queries:
    """`complete` and `inputs` run over the table's rows, and the other arrays over those that are complete."""

    matrix: Floats
    offset: Floats | None
    groups: Integers | None  # the combination of the `match` columns, or −1 for one that training never saw
    complete: Booleans
    inputs: Floats | None = None  # (rows, inputs): numbers, days and the codes of levels
    contrasts: Contrasts | None = None  # when explaining
    is_within_ranges: bool = False  # if that is known

    @classmethod
    def of(cls, observations: Observations) -> "Queries":
        return cls.all_complete(observations.matrix, observations.offset, observations.groups)

    @classmethod
    def all_complete(cls, matrix: Floats, offset: Floats | None = None, groups: Integers | None = None) -> "Queries":
        return cls(matrix, offset, groups, np.ones(len(matrix), dtype=bool))

    def take(self, rows: slice) -> "Queries":
        """Some of the complete rows, as a table of their own."""
        offset = None if self.offset is None else self.offset[rows]
        groups = None if self.groups is None else self.groups[rows]
        places = np.flatnonzero(self.complete)[rows]
        inputs = None if self.inputs is None else self.inputs[places]
        return Queries(self.matrix[rows], offset, groups, self.complete[places], inputs)


class Encoding:
    """Training builds its own matrix from the document too, so a restored model cannot differ from a fresh one.

    A kind that reads rows in another way names a subclass, with its own `design_class` or `required`.
    """

    design_class: ClassVar[type[Design]] = Design
    explainer_class: ClassVar[type[Explainer]] = Explainer

    def __init__(self, document: dict[str, Any], parsed: tuple[Formula, Terms] | None = None) -> None:
        self.document = document
        self.options = RowOptions.model_validate(document["options"])
        self.event: bool | int | float | str = document["event"]
        self.non_event: bool | int | float | str = document["non_event"]
        self.columns = {entry["name"]: Input.from_document(entry) for entry in document["columns"]}
        self.inputs: dict[str, Input] = {name: self.columns[name] for name in document["inputs"]}

        self.scope = Scope(self.columns, document["learned"], document["max_design_columns"])
        formula = parsed[0] if parsed else parse(self.options.formula)
        max_columns = self.scope.max_columns
        terms = parsed[1] if parsed else expand(formula.predictors, document["dot"], max_columns, is_stored=True)
        self.design = self.design_class(terms, self.scope, document["levels"])
        self.outcome = Outcome.compile(formula.outcome, self.scope, self.options.trials)

        self.matched = self.options.match or []
        matched = [self.inputs[name] for name in self.matched]
        self.groups = Groups(matched, [np.array(keys) for keys in document["groups"]]) if matched else None
        self.variables = self.required(self.design.variables, terms)
        self.variables += [reference(name_node(column.name), self.scope) for column in matched]
        self.explainer = self.explainer_class(self.design, self.inputs, self.groups)
        bounds = np.array([column.bounds for column in self.inputs.values()], dtype=float).reshape(-1, 2)
        self.least, self.most = bounds[:, :1].copy(), bounds[:, 1:].copy()
        self.summaries = read_summaries(document.get("summaries", {}))

    @staticmethod
    def required(variables: Mapping[str, Expression], terms: Terms) -> list[Expression]:
        """Those without which a row is dropped, and a query gets `missing_input`."""
        return [*variables.values()]

    @cached_property
    def open_categories(self) -> frozenset[str]:
        """The inputs in which a level that training never saw is answered, not refused."""
        return frozenset()

    def unseen_levels(self, data: Data, count: int) -> dict[str, Booleans]:
        """For each of the open categories, the rows that have a level that training never saw."""
        return {}

    def describe_inputs(self) -> list[InputColumn]:
        return [column.describe() for column in self.inputs.values()]

    def table_from_rows(self, rows: Sequence[Mapping[str, object]]) -> Table:
        columns = {name: own.column_from(rows, name in self.open_categories) for name, own in self.inputs.items()}
        return Table(columns, len(rows))

    def table_of(self, data: Data, count: int) -> Table:
        return Table({name: Column(name, own.type, data[name], own.levels) for name, own in self.inputs.items()}, count)

    def inputs_of(self, table: Table) -> Data:
        return {name: column.conform(table) for name, column in self.inputs.items()}

    def queries(self, table: Table) -> Queries:
        data = self.inputs_of(table)
        inputs = _side_by_side(data, table.rows)
        # One test shows most batches to have no gap, no unknown level and nothing out of range.
        if np.count_nonzero((inputs >= self.least) & (inputs <= self.most)) == inputs.size:
            return self._queries(data, inputs, np.ones(table.rows, dtype=bool), is_within_ranges=True)
        return self._queries(data, inputs, self._complete_rows(table, data))

    def queries_in_parts(self, table: Table, length: int, left_out: Booleans) -> Iterator[Queries]:
        """`length` of the table's rows at a time, in one part or more. Any refusal comes before the first."""
        data = self.inputs_of(table)
        complete = self._complete_rows(table, data) & ~left_out
        if self.design.can_fail and len(failed := self.design.failing_rows(data, np.flatnonzero(complete))):
            raise self.design.failure(data, int(failed[0]))
        for start in range(0, table.rows or 1, length):
            part = slice(start, start + length)
            own = {name: values[part] for name, values in data.items()}
            yield self._queries(own, _side_by_side(own, len(complete[part])), complete[part])

    def _queries(self, data: Data, inputs: Floats, complete: Booleans, is_within_ranges: bool = False) -> Queries:
        count = int(np.count_nonzero(complete))
        rows = None if count == len(complete) else np.flatnonzero(complete)
        groups = self.groups.codes(data, rows) if self.groups else None
        return Queries(*self.matrix(data, count, rows), groups, complete, inputs.T, None, is_within_ranges)

    def _complete_rows(self, table: Table, data: Data) -> Booleans:
        complete = ~missing_rows(self.variables, data, table.rows)
        self.refuse_unknown_levels(table, data, np.flatnonzero(complete))
        return complete

    def conform(self, table: Table) -> Data:
        return {name: column.conform(table) for name, column in self.columns.items()}

    def refuse_unknown_levels(self, table: Table, data: Data, rows: Integers | None) -> None:
        for name, column in self.inputs.items():
            if column.has_levels and name not in self.open_categories:
                unknown = data[name] == UNKNOWN_CODE
                if unknown.any() and (unknown := unknown if rows is None else unknown[rows]).any():
                    raise column.unknown_level(table, int(unknown.argmax() if rows is None else rows[unknown.argmax()]))

    def matrix(self, data: Data, count: int, rows: Integers | None) -> tuple[Floats, Floats | None]:
        width, limit = self.design.width, self.document["max_design_bytes"]
        if (size := 8 * count * width) > limit:
            detail = f"{count:,} rows of {width:,} numbers need {size:,} bytes, and the limit is {limit:,}."
            raise self.design.too_large(detail, "Use fewer rows or terms.", held=True)
        matrix, offset, failed = self.design.build(data, count, rows)
        if failed is not None:
            raise self.design.failure(data, int(failed[0]))
        return matrix, offset


def _side_by_side(data: Data, count: int) -> Floats:
    return np.array(list(data.values()), dtype=float).reshape(len(data), count)
