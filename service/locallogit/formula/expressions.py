"""Names, literals and operators, compiled to functions of the data."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from operator import pow as power  # unlike np.power, it has fast paths for squares and roots
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats
from locallogit.errors import Refusal
from locallogit.formula.cells import CellReader, Unreadable, listing
from locallogit.formula.syntax import LITERALS, Node
from locallogit.schemas.common import Cell
from locallogit.schemas.datasets import ColumnType
from locallogit.tables.spellings import alphabetical
from locallogit.tables.summary import iso_date
from locallogit.tables.table import BOOLEAN_LEVELS

Data = Mapping[str, NDArray[Any]]  # each column's values, as a table holds them
Learned = TypeVar("Learned")


class Typed(Protocol):
    @property
    def type(self) -> ColumnType: ...
    @property
    def levels(self) -> tuple[str, ...]: ...


@dataclass(frozen=True, slots=True)
class Expression:
    """`compute` gives floats, NaN where there is no value. A category's or a boolean's are positions in `levels`."""

    label: str
    type: ColumnType
    compute: Callable[[Data], Any]
    levels: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # those it reads; none for a constant
    fills_gaps: bool = False  # whether it may have a value where one of its columns has none
    width: int | None = None  # of a basis, which gives one row of values for each of its columns
    argument: Callable[[Data], Any] | None = None  # the number that a basis is a function of
    basis: Callable[[Floats], Floats] | None = None  # and that function
    suffixes: tuple[str, ...] = ()  # for the names of a basis's columns, if they are not numbered
    jumps: frozenset[str] = frozenset()  # the columns in which it moves by steps, and so has no useful slope
    corners: frozenset[str] = frozenset()  # those in which its slope may change all at once


@dataclass(frozen=True)
class Scope:
    """The columns that names refer to, and what was learned from the training rows, by the label that needed it."""

    columns: Mapping[str, Typed]
    learned: dict[str, Any]
    max_columns: int
    training: Data | None = None
    counts: Floats | None = None  # frequency weights of the training rows

    def remember(self, label: str, learn: Callable[[Data], Learned]) -> Learned:
        if label not in self.learned and self.training is not None:
            with np.errstate(all="ignore"):
                self.learned[label] = learn(self.training)
        learned: Learned = self.learned[label]
        return learned


def _logical(combine: np.ufunc, decisive: bool) -> Callable[[Floats, Floats], Floats]:
    """R's three-valued logic: one decisive side settles the answer though the other is missing."""

    def apply(left: Floats, right: Floats) -> Floats:
        left, right = np.abs(np.sign(left)), np.abs(np.sign(right))
        return np.where((left == decisive) | (right == decisive), float(decisive), combine(left, right))

    return apply


CONSTANTS = {"TRUE": True, "FALSE": False, "T": True, "F": False, "pi": math.pi, "Inf": math.inf}
ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": power, "%%": np.mod, "%/%": np.floor_divide,
}  # fmt: skip
LOGIC = {"&": _logical(np.minimum, decisive=False), "|": _logical(np.maximum, decisive=True)}
COMPARISONS = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip


def invalid(detail: str, hint: str | None = None) -> Refusal:
    return Refusal("invalid_formula", detail, hint=hint)


def unknown_column(name: str, known: Iterable[str]) -> Refusal:
    folded = {column.casefold(): column for column in known}
    nearest = get_close_matches(name.casefold()[:100], folded, n=1)
    hint = f"Did you mean {folded[nearest[0]]!r}?" if nearest else f"The columns are {listing(list(folded.values()))}."
    return Refusal("unknown_column", f"The dataset has no column {name!r}.", hint=hint, column=name)


def derive(
    label: str, type: ColumnType, compute: Callable[[Data], Any], *parts: Expression, levels: tuple[str, ...] = ()
) -> Expression:
    columns = tuple(dict.fromkeys(column for part in parts for column in part.columns))
    levels = BOOLEAN_LEVELS if type == "boolean" else levels
    jumps = frozenset(columns if levels else (column for part in parts for column in part.jumps))
    corners = frozenset(column for part in parts for column in part.corners)
    fills_gaps = any(part.fills_gaps for part in parts)
    return Expression(label, type, compute, levels, columns, fills_gaps, jumps=jumps, corners=corners)


def stepped(expression: Expression) -> Expression:
    return replace(expression, jumps=frozenset(expression.columns))


def cornered(expression: Expression) -> Expression:
    return replace(expression, corners=frozenset(expression.columns))


def constant(label: str, value: bool | float, type: ColumnType | None = None) -> Expression:
    number = np.float64(value)
    return derive(label, type or ("boolean" if isinstance(value, bool) else "number"), lambda _: number)


def text(label: str, value: str) -> Expression:
    return replace(constant(label, 0.0, "category"), levels=(value,))


def reference(node: Node, scope: Scope) -> Expression:
    name = node.value
    if node.label in CONSTANTS and (name not in scope.columns or name in LITERALS):
        return constant(name, CONSTANTS[name])
    if node.label == "NA":
        raise invalid("A formula cannot make a value missing.", "Name the value in `missing` when you upload.")
    if name not in scope.columns:
        raise unknown_column(name, scope.columns)
    column = scope.columns[name]
    if column.type in ("number", "date"):
        return Expression(node.label, column.type, lambda data: data[name], columns=(name,))

    def codes(data: Data) -> Floats:
        return np.where(data[name] < 0, np.nan, data[name])

    category = Expression(node.label, column.type, codes, column.levels, (name,))
    return with_levels(category, BOOLEAN_LEVELS) if column.type == "boolean" else category


def numeric(operand: Expression, within: str) -> Expression:
    if operand.type == "category":
        hint = f'Compare it with a level, as in {operand.label} == "{"".join(operand.levels[:1])}".'
        raise invalid(f"{within} needs a number, but {operand.label} is text.", hint if operand.columns else None)
    return operand


def with_levels(operand: Expression, levels: tuple[str, ...]) -> Expression:
    """The same category over other levels. A level that is left out has no value."""
    if levels == operand.levels:
        return operand
    position = {level: index for index, level in enumerate(levels)}
    lookup, compute = np.array([*(position.get(level, np.nan) for level in operand.levels), np.nan]), operand.compute
    return replace(operand, levels=levels, compute=lambda data: lookup.take(np.fmax(compute(data), -1).astype(int)))


def on_shared_levels(left: Expression, right: Expression) -> tuple[Expression, Expression]:
    levels = tuple(alphabetical({*left.levels, *right.levels}))
    return with_levels(left, levels), with_levels(right, levels)


def prefixed(node: Node, operand: Expression) -> Expression:
    compute = numeric(operand, node.label).compute
    if node.value == "!":
        return derive(node.label, "boolean", lambda data: 1 - np.abs(np.sign(compute(data))), operand)
    sign = -1.0 if node.value == "-" else 1.0
    return derive(node.label, "number", lambda data: sign * compute(data), operand)


def chained(label: str, operators: Iterable[str], operands: list[Expression]) -> Expression:
    """Arithmetic or logic from left to right, in a loop, so that a long run needs no deep stack."""
    operators = list(operators)
    if unknown := set(operators) - ARITHMETIC.keys() - LOGIC.keys():
        raise invalid(f"`{unknown.pop()}` cannot be used in {label}.", "Inside a function, multiply with `*`.")
    first, *rest = (numeric(operand, label).compute for operand in operands)
    steps = [(ARITHMETIC.get(name) or LOGIC[name], compute) for name, compute in zip(operators, rest, strict=True)]

    def compute(data: Data) -> Any:
        result = first(data)
        for apply, operand in steps:
            result = apply(result, operand(data))
        return result

    if operators[0] in LOGIC:
        return replace(derive(label, "boolean", compute, *operands), fills_gaps=True)
    result = derive(label, "number", compute, *operands)
    return stepped(result) if {"%%", "%/%"} & set(operators) else result


def compared(label: str, operator: str, left: Expression, right: Expression, scope: Scope) -> Expression:
    left, right = as_value_of(left, right, scope), as_value_of(right, left, scope)
    if "category" in (left.type, right.type):
        if left.type != right.type:
            raise invalid(f"{label} compares text with a number.")
        if operator not in ("==", "!="):
            raise invalid(f"{label} orders levels, which have no order.", 'List them, as in x %in% c("a", "b").')
        if not left.columns:
            left, right = right, left
        left, right = on_shared_levels(left, right) if right.columns else (left, _position_among(right, left.levels))
    elif {left.type, right.type} == {"date", "number"}:
        raise invalid(f"{label} compares a date with a number.", 'Write a date in quotes, as in "2020-01-31".')

    def compute(data: Data) -> Floats:
        first, second = left.compute(data), right.compute(data)
        return np.where(np.isnan(np.minimum(first, second)), np.nan, COMPARISONS[operator](first, second))

    return derive(label, "boolean", compute, left, right)


def among(label: str, subject: Expression, choices: list[Expression], scope: Scope) -> Expression:
    """R's %in%, except that a missing value stays missing."""
    choices = [as_value_of(choice, subject, scope) for choice in choices]
    if any((choice.type == "category") != (subject.type == "category") for choice in choices):
        raise invalid(f"{label} compares text with a number.")
    wanted = [value_of(_position_among(c, subject.levels) if c.type == "category" else c) for c in choices]

    def compute(data: Data) -> Floats:
        values = subject.compute(data)
        return np.where(np.isnan(values), np.nan, np.isin(values, wanted))

    return derive(label, "boolean", compute, subject)


def _position_among(literal: Expression, levels: tuple[str, ...]) -> Expression:
    """A level that only dropped rows had is no longer among them, and equals none."""
    level = str(value_of(literal))
    return constant(literal.label, float(levels.index(level) if level in levels else -1))


def as_value_of(literal: Expression, subject: Expression, scope: Scope) -> Expression:
    """Read a constant as a query's value for `subject` is read. R would take a misspelt level as never equal."""
    if literal.columns or not subject.columns or "category" not in (literal.type, subject.type):
        return literal

    def learn(_: Data) -> float | str:
        cell = value_of(literal)
        if subject.type == "category" and cell in subject.levels:
            return cell
        try:
            value = CellReader(subject.label, subject.type, subject.levels).read(cell)
        except Unreadable as error:
            raise invalid(error.describe("in the formula")) from None
        if cell_of(subject, value) is None:
            raise invalid(f"{literal.label} is a missing value.", f"Write is.na({subject.label}).")
        return subject.levels[int(value)] if subject.type == "category" else float(value)

    value = scope.remember(f"{literal.label} in {subject.label}", learn)
    return text(literal.label, value) if isinstance(value, str) else constant(literal.label, value, subject.type)


def cell_of(column: Typed, value: float) -> Cell:
    """A column's or an expression's value, as JSON has it."""
    has_levels = column.type in ("category", "boolean")
    if not math.isfinite(value) or (has_levels and value < 0):
        return None
    if has_levels:
        level = column.levels[int(value)]
        return level == "TRUE" if column.type == "boolean" else level
    if column.type == "date":
        return iso_date(value)
    return int(value) if value == int(value) and abs(value) < 2**53 else float(value)


def value_of(literal: Expression) -> bool | float | str:
    if literal.columns:
        raise invalid(f"{literal.label} stands where a constant is needed.")
    with np.errstate(all="ignore"):
        value = float(literal.compute({}))
    if math.isnan(value):
        raise invalid(f"{literal.label} has no value.")
    return literal.levels[int(value)] if literal.type == "category" else bool(value) if literal.levels else value
