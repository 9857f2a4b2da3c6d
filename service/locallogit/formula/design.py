"""Terms and columns to a design matrix, with R's treatment coding, column order and names."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.errors import Refusal
from locallogit.formula.cells import MISSING_CODE, listing, show
from locallogit.formula.expressions import Data, Expression, Scope, Typed, cell_of, invalid, with_levels
from locallogit.formula.functions import compile_variable
from locallogit.formula.syntax import Node
from locallogit.formula.terms import Terms, refuse_if_wide

CHUNK_ROWS, CHUNK_CELLS = 2**15, 2**21  # worked on at a time, so that temporaries stay small


@dataclass(frozen=True, slots=True)
class Term:
    label: str
    columns: slice  # of the design matrix
    is_numeric: bool  # no category or boolean is among its factors
    variables: tuple[str, ...]  # the dataset columns that it reads
    factors: tuple[str, ...]  # the labels that `:` joins

    @property
    def size(self) -> int:
        return int(self.columns.stop - self.columns.start)


@dataclass(frozen=True, slots=True)
class Factor:
    """A variable as it enters one term."""

    expression: Expression
    suffixes: Sequence[str]
    codes: Integers | None = None  # a category's levels that get a column, shaped (levels, 1)
    column: str | None = None  # where the dataset's column can be read as it is

    def values(self, data: Data) -> NDArray[Any]:
        values = self._read(data)
        if self.codes is None:
            return values
        indicators: NDArray[Any] = values == self.codes
        return indicators if self.column is not None else indicators + 0 * values  # NaN stays NaN

    def entries(self, data: Data) -> tuple[NDArray[Any], Floats]:
        """`values` without a category's zeros: which of its columns each entry is in, and the entries."""
        if self.codes is None:
            values = np.atleast_2d(self._read(data))
            return np.arange(len(values))[:, None], values
        places = self._read(data) - self.codes[:1]
        return np.fmax(places, 0), np.heaviside(places, 1)  # NaN stays NaN

    def _read(self, data: Data) -> NDArray[Any]:
        return self.expression.compute(data) if self.column is None else data[self.column]


def chunks(data: Data, count: int, rows: Integers | None = None) -> Iterator[tuple[slice, Data]]:
    """`count` rows of the data, all of them or those in `rows`, a chunk at a time."""
    if rows is None and 0 < count <= CHUNK_ROWS:
        yield slice(None), data
        return
    for start in range(0, count, CHUNK_ROWS):
        progress.checkpoint()
        chunk = slice(start, start + CHUNK_ROWS)
        yield chunk, {name: v[chunk] if rows is None else v.take(rows[chunk]) for name, v in data.items()}


def compile_variables(terms: Terms, scope: Scope) -> dict[str, Expression]:
    """Those that the model uses, by label. A subtracted name must exist too, or `. - agee` would keep age in."""
    used = {node.label for node in terms.used}
    variables, width = {}, 0
    for node in terms.variables:
        if node.label in used or (node.kind == "name" and scope.training is not None):
            variable = compile_variable(node, scope)
            if not variable.columns:
                raise invalid(f"{node.label} uses no column.")
            if node.label in used:
                variables[node.label] = variable
                refuse_if_wide(width := width + (variable.width or 0), scope.max_columns)
    return variables


def learn_levels(
    variables: Mapping[str, Expression], data: Data, count: int, rows: Integers | None, max_columns: int
) -> dict[str, list[str]]:
    """The levels that each category takes in the rows used. The others get no column."""
    levels = {}
    for label, variable in variables.items():
        if variable.type == "category":
            present = np.zeros(len(variable.levels) + 1, dtype=bool)
            with np.errstate(all="ignore"):
                for _, chunk in chunks({name: data[name] for name in variable.columns}, count, rows):
                    present[np.fmax(variable.compute(chunk), -1).astype(int)] = True
            refuse_if_wide(int(present[:-1].sum()), max_columns, f"The category {label}", variable.columns[0])
            levels[label] = [variable.levels[code] for code in np.flatnonzero(present[:-1])] or [*variable.levels[:1]]
    return levels


def domain_of(name: str, variables: Mapping[str, Expression]) -> Callable[[float], bool]:
    """Whether every transform of this numeric column alone can be worked out at a value."""
    transforms = [variable for variable in variables.values() if variable.columns == (name,)]

    def is_defined(value: float) -> bool:
        with np.errstate(all="ignore"):
            return all(np.isfinite(one.compute({name: np.array([value])})).all() for one in transforms)

    return is_defined


def is_gap(values: NDArray[Any]) -> Booleans:
    """In a column's codes, or in its numbers."""
    return np.asarray(values == MISSING_CODE if values.dtype.kind == "i" else np.isnan(values))


def missing_rows(variables: Sequence[Expression], data: Data, count: int) -> Booleans:
    """Rows where a variable has no value for want of a column's. As in R, ifelse and is.na can do without one."""
    missing = np.zeros(count, dtype=bool)
    for variable in variables:
        gaps = np.zeros(count, dtype=bool) if variable.fills_gaps else missing
        for name in variable.columns:
            gaps |= is_gap(data[name])
        if variable.fills_gaps and len(rows := np.flatnonzero(gaps)):
            with np.errstate(all="ignore"):
                values = variable.compute({name: data[name][rows] for name in variable.columns})
            missing[rows] |= np.isnan(np.atleast_2d(values)).any(axis=0)
    return missing


class Design:
    reads_columns = True  # the data given to `build` are the dataset's columns

    def __init__(self, terms: Terms, scope: Scope, levels: Mapping[str, Sequence[str]]) -> None:
        self.has_intercept = terms.has_intercept
        self._read_variables(terms, scope, levels)
        self.column_names = ["(Intercept)"] if terms.has_intercept else []
        self.terms: list[Term] = []
        self.factors: list[list[Factor]] = []  # of each term
        self._products: list[tuple[slice, list[Factor]]] = []

        earlier: list[int] = []
        lacks_constant = not terms.has_intercept
        for term in terms.terms:
            bits = sum(1 << position for position in term)
            parts = []
            for position in term:
                node, margin = terms.variables[position], bits ^ (1 << position)
                # A category leaves out its first level only if the rest of the term is in the model already.
                # Without an intercept, the formula's first category keeps it all the same, to supply the constant.
                contrasts = False
                if self.variables[node.label].levels:
                    has_margin = not margin or any(margin & other == margin for other in earlier)
                    contrasts, lacks_constant = has_margin and not lacks_constant, False
                parts.append(self._code(node, contrasts, scope))
            earlier.append(bits)
            self._add_term(parts, scope.max_columns)
        if not self.column_names:
            raise invalid("The formula has no term and no intercept, so there is nothing to fit.")
        self.can_fail = bool(self.offsets) or any(rest or one.column is None for _, (one, *rest) in self._products)

    @property
    def width(self) -> int:
        """The numbers in a row of the matrix that `build` gives."""
        return len(self.column_names)

    def held_in(self, term: Term) -> slice:
        """Where that matrix has a term's values."""
        return term.columns

    def _read_variables(self, terms: Terms, scope: Scope, levels: Mapping[str, Sequence[str]]) -> None:
        self._columns = scope.columns
        self.variables = {
            label: with_levels(variable, tuple(levels[label])) if label in levels else variable
            for label, variable in compile_variables(terms, scope).items()
        }
        self.offsets = [self.variables[offset.label] for offset in terms.offsets]

    def _code(self, node: Node, contrasts: bool, scope: Scope) -> Factor:
        variable = self.variables[node.label]
        is_plain = self.reads_columns and node.kind == "name" and scope.columns[node.value].levels == variable.levels
        column = node.value if is_plain else None
        if not variable.levels:
            width = variable.width or 1
            numbered = [str(i + 1) for i in range(width)] if width > 1 else [""]
            return Factor(variable, variable.suffixes or numbered, column=column)
        first = int(contrasts and len(variable.levels) > 1)  # a lone level keeps its column, and shows up as aliased
        codes = np.arange(first, len(variable.levels), dtype=np.int32)[:, None]
        return Factor(variable, variable.levels[first:], codes, column)

    def _add_term(self, parts: list[Factor], max_columns: int) -> None:
        factors = tuple(part.expression.label for part in parts)
        label, start = ":".join(factors), len(self.column_names)
        columns = slice(start, start + math.prod(len(part.suffixes) for part in parts))
        variables = tuple(dict.fromkeys(name for part in parts for name in part.expression.columns))
        self.terms.append(Term(label, columns, all(part.codes is None for part in parts), variables, factors))
        if columns.stop > max_columns:
            widest = max(self.terms, key=lambda term: term.size)
            cause = f"With {widest.label}, the formula"
            refuse_if_wide(min(columns.stop, 10**15), max_columns, cause, self.column_behind(widest))
        names = [""]
        for factor, part in zip(factors, parts, strict=True):
            names = [f"{name}:{factor}{suffix}" for suffix in part.suffixes for name in names]
        self.column_names += [name[1:] for name in names]
        self.factors.append(parts)
        self._products.append((columns, parts))

    def column_behind(self, term: Term) -> str:
        """Of those that the term reads, the one with the most levels."""
        return max(term.variables, key=lambda name: len(self._columns[name].levels))

    def too_large(self, detail: str, hint: str, *, held: bool = False) -> Refusal:
        """A refusal that names the term with the most columns, or with the most numbers `held` in the matrix."""
        sizes = [len(range(self.width)[self.held_in(term)]) if held else term.size for term in self.terms]
        if max(sizes, default=0) < 2:
            return Refusal("limit_exceeded", detail, hint=hint)
        widest = self.terms[sizes.index(max(sizes))]
        detail += f" The widest term is {widest.label}, with {max(sizes):,}."
        return Refusal("limit_exceeded", detail, hint=hint, column=self.column_behind(widest))

    def failing_rows(self, data: Data, rows: Integers) -> Integers:
        """Those of `rows` where `build` would fail, without the memory for all of its matrix."""
        parts = np.array_split(rows, len(rows) * self.width // CHUNK_CELLS + 1)
        failed = (self.build(data, len(part), part)[2] for part in parts)
        return np.concatenate([rows[:0], *(own for own in failed if own is not None)])

    def build(
        self, data: Data, count: int, rows: Integers | None = None
    ) -> tuple[Floats, Floats | None, Integers | None]:
        """The column-major matrix and the offset, and those rows of the data where they are not finite."""
        width = self.width
        transposed = np.empty((width + bool(self.offsets), count))
        failures = []
        for chunk, part in chunks(data, count, rows):
            block = transposed[:, chunk]
            if not self.can_fail:
                self._fill(block, part)
                continue
            with np.errstate(all="ignore"):
                self._fill(block, part)
            if np.count_nonzero(failing := self._failures(block, part)):
                failures.append(np.flatnonzero(failing.any(axis=0)) + (chunk.start or 0))
        offset = transposed[width] if self.offsets else None
        failed = np.concatenate(failures) if failures else None
        return transposed[:width].T, offset, failed if failed is None or rows is None else rows[failed]

    def _fill(self, block: Floats, data: Data) -> None:
        if self.has_intercept:
            block[0] = 1
        for columns, (first, *rest) in self._products:
            product = first.values(data)
            for part in rest:  # the first factor's columns vary fastest
                product = (part.values(data)[..., None, :] * product).reshape(-1, block.shape[1])
            block[columns] = product
        if self.offsets:
            block[-1] = sum(offset.compute(data) for offset in self.offsets)

    def _failures(self, block: Floats, data: Data) -> Booleans:
        return ~np.isfinite(block)

    def failure(self, data: Data, row: int) -> Refusal:
        """Why `build` failed at this row of the data."""
        single = {name: values[row : row + 1] for name, values in data.items()}
        for variable in self.variables.values():
            if self.lacks_value(variable, single, 1)[0]:
                return failure_of(variable, data, row, self._columns)
        finite = np.isfinite(self.build(single, 1)[0][0])
        label = next((term.label for term in self.terms if not finite[self.held_in(term)].all()), "The offset")
        return Refusal("invalid_value", f"{label} is too large to compute in row {row + 1}.", row=row + 1)

    def lacks_value(self, variable: Expression, data: Data, count: int) -> Booleans:
        """The rows in which a variable has no value, though no gap accounts for that."""
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(np.atleast_2d(variable.compute(data))).all(axis=0)
        return np.asarray(~is_finite & ~missing_rows([variable], data, count))


def failure_of(variable: Expression, data: Data, row: int, columns: Mapping[str, Typed]) -> Refusal:
    cells = {name: cell_of(columns[name], data[name][row]) for name in variable.columns[:5]}
    where = f"in row {row + 1}, where " + " and ".join(f"{name} is {show(cells[name])}" for name in cells)
    column = variable.columns[0] if len(variable.columns) == 1 else None
    if variable.type == "category":
        detail = f"{variable.label} has no known level {where}. The known levels are {listing(variable.levels)}."
        return Refusal("unknown_level", detail, column=column, row=row + 1)
    hint = "Correct the value, or use a transform that is defined for it, as log1p(x) is for 0."
    detail = f"{variable.label} is not a finite number {where}."
    return Refusal("invalid_value", detail, hint=hint, column=column, row=row + 1)
