"""The fixed table of functions, and the compiler that turns a tree into an expression with it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from locallogit.arrays import Floats
from locallogit.formula import bases, expressions
from locallogit.formula.cells import listing
from locallogit.formula.expressions import Data, Expression, Scope, derive, invalid, numeric, value_of, with_levels
from locallogit.formula.restricted_spline import default_knots, restricted_spline
from locallogit.formula.syntax import Node, format_number
from locallogit.formula.terms import refuse_if_wide
from locallogit.tables.summary import iso_date

MAX_DEGREE = 25  # past this a polynomial basis is mostly rounding error
MAX_KNOTS = 25  # and so are truncated cubes

AS_CATEGORY = ("factor", "as.factor", "relevel")


def compile_variable(node: Node, scope: Scope) -> Expression:
    """A whole variable of a formula, which unlike its parts may be a basis of several columns."""
    if node.kind != "call":
        return _compile(node, scope)
    if node.value not in FUNCTIONS:
        nearest = get_close_matches(node.value[:100], FUNCTIONS, n=1)
        hint = f"Did you mean {nearest[0]}()?" if nearest else f"The functions are {', '.join(FUNCTIONS)}."
        raise invalid(f"{node.value}() is not a function that a formula may use.", HINTS.get(node.value, hint))
    signature, build = FUNCTIONS[node.value]
    return replace(build(_Call(node.label, _bind(node, signature), scope)), label=node.label)


def _compile(node: Node, scope: Scope) -> Expression:
    match node.kind:
        case "name":
            return expressions.reference(node, scope)
        case "number":
            return expressions.constant(node.label, float(node.value))
        case "text":
            return expressions.text(node.label, node.value)
        case "group":
            return _compile(node.children[0], scope)
        case "prefix":
            return expressions.prefixed(node, _compile(node.children[0], scope))
        case "call":
            expression = compile_variable(node, scope)
            if expression.width is not None or node.value == "offset":
                raise invalid(f"{node.label} cannot be used inside a function or in arithmetic.")
            return expression
        case "chain" if node.operators == ("%in%",):
            subject, choices = _compile(node.children[0], scope), _vector(node.children[1], scope)
            return expressions.among(node.label, subject, choices, scope)
        case "chain":
            operands = [_compile(child, scope) for child in node.children]
            if node.operators[0] in expressions.COMPARISONS:
                return expressions.compared(node.label, node.operators[0], operands[0], operands[1], scope)
            return expressions.chained(node.label, node.operators, operands)
    raise invalid(f"`{node.label}` cannot be used inside a function or in the outcome.")


def _vector(node: Node, scope: Scope) -> list[Expression]:
    """The members of c(…) or of quantile(…), or a lone value."""
    if node.kind == "call" and node.value == "quantile":
        return _quantiles(_Call(node.label, _bind(node, FUNCTIONS["quantile"][0]), scope))
    is_list = node.kind == "call" and node.value == "c" and node.children
    return [_compile(member, scope) for member in (node.children if is_list else [node])]


def _bind(call: Node, signature: str) -> dict[str, Node]:
    """Match arguments as R does: by name or the start of a name, then by position. `?` marks an optional one."""
    names = signature.replace("?", "").split()
    usage = f"The arguments of {call.value}() are {', '.join(names)}."
    bound = {}
    for keyword in (argument for argument in call.children if argument.kind == "keyword"):
        fitting = [name for name in names if name.startswith(keyword.value)]
        if len(fitting) != 1 or fitting[0] in bound:
            raise invalid(f"{call.label} cannot take the argument {keyword.label}.", usage)
        bound[fitting[0]] = keyword.children[0]
    positional = [argument for argument in call.children if argument.kind != "keyword"]
    if len(bound) + len(positional) > len(names):
        raise invalid(f"{call.label} has too many arguments.", usage)
    bound |= zip([name for name in names if name not in bound], positional, strict=False)
    if absent := [name for name in signature.split() if name not in bound and not name.endswith("?")]:
        raise invalid(f"{call.label} lacks the argument {absent[0]}.", usage)
    return bound


@dataclass(frozen=True)
class _Call:
    label: str
    arguments: dict[str, Node]
    scope: Scope

    def operand(self, name: str = "x") -> Expression:
        return _compile(self.arguments[name], self.scope)

    def number(self, name: str = "x") -> Expression:
        return numeric(self.operand(name), self.label)

    def constants(self, name: str) -> list[float]:
        members = _vector(self.arguments[name], self.scope)
        return [float(value_of(numeric(member, self.label))) for member in members]

    def whole(self, name: str, default: int, least: int, most: float = math.inf) -> int:
        value = float(value_of(self.number(name))) if name in self.arguments else float(default)
        if not (value.is_integer() and least <= value <= most):
            allowed = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
            raise invalid(f"In {self.label}, {name} must be a whole number {allowed}.")
        return int(value)

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.whole(name, default, 0, 1))

    def learn(self, x: Expression, learn: Callable[[Floats, Floats | None], Any]) -> Any:
        return self.scope.remember(self.label, lambda data: learn(*self.present(x, data)))

    def present(self, x: Expression, data: Data) -> tuple[Floats, Floats | None]:
        """The values of `x` and their counts. As in R, even in a row that is dropped for another column's sake."""
        values, counts = x.compute(data), self.scope.counts
        if not x.columns:
            raise invalid(f"{self.label} uses no column.")
        usable = np.isfinite(values) if counts is None else np.isfinite(values) & (counts > 0)
        if not usable.any():
            raise invalid(f"{self.label} has no value in any row.")
        return values[usable], None if counts is None else counts[usable]

    def basis(self, x: Expression, width: int, basis: bases.Basis) -> Expression:
        if not x.columns:
            raise invalid(f"{self.label} uses no column.")
        number = replace(x, type="number", levels=(), width=width, argument=x.compute, basis=basis)
        return replace(number, compute=lambda data: basis(x.compute(data)))


def _elementwise(function: Callable[..., Any], call: _Call) -> Expression:
    operands = [call.number(name) for name in sorted(call.arguments, key=lambda name: name != "x")]
    computes = [operand.compute for operand in operands]
    result = derive(call.label, "number", lambda data: function(*[compute(data) for compute in computes]), *operands)
    if function in (np.floor, np.ceil, np.trunc):
        return expressions.stepped(result)
    return expressions.cornered(result) if function in (np.abs, np.minimum, np.maximum) else result


def _log(values: Floats, base: Floats | None = None) -> Any:
    return np.log(values) if base is None else np.log(values) / np.log(base)


def _round(call: _Call) -> Expression:
    """As R 4: the nearer of the two decimals, measured in floats, and in a tie the even one."""
    x, digits = call.number(), call.whole("digits", 0, -15, 15)
    scale = 10.0**digits

    def compute(data: Data) -> Any:
        values = x.compute(data)
        below, above = np.floor(np.abs(values) * scale), np.ceil(np.abs(values) * scale)
        down, up = np.abs(values) - below / scale, above / scale - np.abs(values)
        nearer = np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above)
        return np.copysign(nearer / scale if digits >= 0 else nearer * 10.0**-digits, values)

    return expressions.stepped(derive(call.label, "number", compute, x))


def _as_number(function: Callable[..., Any], call: _Call) -> Expression:
    """A factor gives the positions of its levels, from 1. They are learned, as a stored model may know fewer levels."""
    node = call.arguments["x"]
    if node.kind != "call" or node.value not in (*AS_CATEGORY, "cut"):
        return _elementwise(function, call)
    x = call.operand()
    codes = with_levels(x, tuple(call.scope.remember(f"levels of {call.label}", lambda _: list(x.levels))))
    return derive(call.label, "number", lambda data: codes.compute(data) + 1, x)


def _is_missing(call: _Call) -> Expression:
    x = call.operand()
    is_missing = derive(call.label, "boolean", lambda data: 1.0 * np.isnan(x.compute(data)), x)
    return replace(is_missing, fills_gaps=True, jumps=frozenset())  # no change in a value makes it missing


def _ifelse(call: _Call) -> Expression:
    test, yes, no = call.number("test"), call.operand("yes"), call.operand("no")
    if "category" in (yes.type, no.type):
        if yes.type != no.type:
            raise invalid(f"{call.label} gives text in one case and a number in the other.")
        yes, no = expressions.on_shared_levels(yes, no)

    def compute(data: Data) -> Floats:
        condition = test.compute(data)
        return np.where(np.isnan(condition), np.nan, np.where(condition, yes.compute(data), no.compute(data)))

    type = yes.type if yes.type == no.type else "number"
    levels = yes.levels if type == "category" else ()
    return replace(derive(call.label, type, compute, test, yes, no, levels=levels), fills_gaps=True)


def _as_category(call: _Call) -> Expression:
    x = call.operand()
    if x.type in ("category", "boolean"):
        return replace(x, type="category")

    def distinct(values: Floats, _: Floats | None) -> list[float]:
        values = np.unique(values)
        refuse_if_wide(len(values) - 1, call.scope.max_columns, call.label)
        return [float(value) for value in values]

    known = np.array(call.learn(x, distinct))
    labels = [(iso_date if x.type == "date" else format_number)(value) for value in known]
    levels = tuple(dict.fromkeys(labels))  # numbers that agree to 15 digits are one level, as in R
    codes = np.cumsum([0.0, *(left != right for left, right in pairwise(labels))])

    def compute(data: Data) -> Floats:
        values = x.compute(data)
        nearest = np.searchsorted(known[:-1], values)
        return np.where(known[nearest] == values, codes[nearest], np.nan)

    return derive(call.label, "category", compute, x, levels=levels)


def _level_of(x: Expression, literal: Expression, call: _Call) -> str:
    return str(value_of(expressions.as_value_of(literal, x, call.scope)))


def _factor(call: _Call) -> Expression:
    x = _as_category(call)
    if "levels" in call.arguments:
        levels = (_level_of(x, level, call) for level in _vector(call.arguments["levels"], call.scope))
        x = with_levels(x, tuple(dict.fromkeys(levels)))
    return _labelled(x, call)


def _labelled(x: Expression, call: _Call) -> Expression:
    """Labels go by position, so they are paired in training: a stored model may know fewer levels."""
    if "labels" not in call.arguments:
        return x

    def pair(_: Data) -> dict[str, str]:
        given = _vector(call.arguments["labels"], call.scope)
        labels = [cell if isinstance(cell, str) else format_number(cell) for cell in map(value_of, given)]
        if not len(set(labels)) == len(labels) == len(x.levels):
            raise invalid(f"{call.label} needs {len(x.levels)} different labels, for {listing(x.levels)}.")
        return dict(zip(x.levels, labels, strict=True))

    label_of = call.scope.remember(f"labels of {call.label}", pair)
    return replace(x, levels=tuple(label_of[level] for level in x.levels))


def _relevel(call: _Call) -> Expression:
    x, ref = _as_category(call), call.operand("ref")
    if ref.type == "number":  # R reads a number as a position, even among levels that are numbers

        def at_position(_: Data) -> str:
            level = x.levels[call.whole("ref", 1, 1, len(x.levels)) - 1]
            if ref.label in x.levels and ref.label != level:
                hint = f'Write ref = "{ref.label}" or ref = "{level}".'
                raise invalid(f"In {call.label}, {ref.label} could be a level or a level's position.", hint)
            return level

        first = call.scope.remember(f"ref of {call.label}", at_position)
    else:
        first = _level_of(x, ref, call)
    return with_levels(x, tuple(dict.fromkeys([first, *x.levels])))


def _cut(call: _Call) -> Expression:
    x, breaks = call.number(), np.array(sorted(call.constants("breaks")))
    right, include_lowest = call.flag("right", True), call.flag("include.lowest", False)
    if len(set(breaks)) < max(len(breaks), 2):
        raise invalid(f"{call.label} needs two or more different breaks.", "Write, say, cut(age, c(0, 40, 60, Inf)).")
    spellings = ([f"{edge:.{digits}g}".replace("inf", "Inf") for edge in breaks] for digits in range(3, 18))
    edges = next(edges for edges in spellings if len(set(edges)) == len(edges))
    levels = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(edges)]
    if include_lowest:
        end = 0 if right else -1
        levels[end] = f"[{levels[end][1:-1]}]"
        breaks[end] = np.nextafter(breaks[end], -np.inf if right else np.inf)
    codes = np.array([np.nan, *range(len(levels)), np.nan])

    def compute(data: Data) -> Any:
        return codes[np.searchsorted(breaks, x.compute(data), side="left" if right else "right")]

    return _labelled(derive(call.label, "category", compute, x, levels=tuple(levels)), call)


def _statistics(call: _Call, measure: Callable[[Floats, Floats | None], Any]) -> list[Expression]:
    """Constants from the training rows. A query needs no column for them, so `x` is compiled only in training."""

    def learn(data: Data) -> list[float]:
        numbers = np.atleast_1d(measure(*call.present(call.number(), data)))
        if not np.isfinite(numbers).all():
            raise invalid(f"The values in {call.label} are too large.", "Rescale the column.")
        return [float(number) for number in numbers]

    return [expressions.constant(call.label, number) for number in call.scope.remember(call.label, learn)]


def _statistic(measure: Callable[[Floats, Floats | None], Any], call: _Call) -> Expression:
    return _statistics(call, measure)[0]


def _quantiles(call: _Call) -> list[Expression]:
    shares = np.array(call.constants("probs")) if "probs" in call.arguments else np.linspace(0, 1, 5)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise invalid(f"In {call.label}, probs must be from 0 to 1.")
    return _statistics(call, partial(bases.quantiles, shares=shares))


def _quantile(call: _Call) -> Expression:
    first, *others = _quantiles(call)
    if others:
        raise invalid(f"{call.label} gives several numbers, so it can only list knots or breaks.")
    return first


def _scale(call: _Call) -> Expression:
    x = call.number()

    def setting(name: str) -> bool | float | str:
        return value_of(call.number(name)) if name in call.arguments else True

    def learn(values: Floats, counts: Floats | None) -> list[float]:
        centre = float(np.average(values, weights=counts) if setting("center") is True else setting("center"))
        spread = bases.spread(values, counts, centre)
        divisor = spread if setting("scale") is True else 1.0 if setting("scale") is False else float(setting("scale"))
        if not (math.isfinite(centre) and 0 < divisor < math.inf):
            raise invalid(f"{call.label} would divide by {format_number(divisor)}.")
        return [centre, divisor]

    centre, divisor = call.learn(x, learn)
    return derive(call.label, "number", lambda data: (x.compute(data) - centre) / divisor, x)


def _poly(call: _Call) -> Expression:
    x, degree = call.number(), call.whole("degree", 1, 1, MAX_DEGREE)
    if call.flag("raw", False):
        return call.basis(x, degree, bases.raw_polynomial(degree))

    def learn(values: Floats, counts: Floats | None) -> dict[str, list[float]]:
        if len(np.unique(values[:1000])) <= degree and (distinct := len(np.unique(values))) <= degree:
            raise invalid(f"{call.label} needs more than {degree} different values, and there are {distinct}.")
        recurrence = bases.learn_polynomial(values, counts, degree)
        if not all(0 < norm < math.inf for norm in recurrence["norms"]):
            raise invalid(f"The values in {call.label} are too large or too small.", "Rescale the column.")
        return recurrence

    return call.basis(x, degree, bases.orthogonal_polynomial(**call.learn(x, learn)))


def _spline(natural: bool, call: _Call) -> Expression:
    x, degree, intercept = call.number(), call.whole("degree", 3, 1, MAX_DEGREE), call.flag("intercept", False)
    least = (1 if natural else degree) + intercept
    knots = sorted(call.constants("knots")) if "knots" in call.arguments else None
    width = call.whole("df", least, least) if knots is None else least + len(knots)
    refuse_if_wide(width, call.scope.max_columns, call.label)

    def learn(values: Floats, counts: Floats | None) -> dict[str, list[float]]:
        given = "Boundary.knots" in call.arguments
        boundary = sorted(call.constants("Boundary.knots")) if given else [float(values.min()), float(values.max())]
        inside = (values >= boundary[0]) & (values <= boundary[-1])
        if len(boundary) != 2 or not 0 < boundary[1] - boundary[0] < math.inf or not inside.any():
            raise invalid(f"{call.label} needs two different boundary knots, with values between them.")
        shares = np.linspace(0, 1, width - least + 2)[1:-1]
        placed = knots or bases.quantiles(values[inside], None if counts is None else counts[inside], shares).tolist()
        if not all(boundary[0] <= knot <= boundary[1] for knot in placed):
            raise invalid(f"The knots of {call.label} must lie between {boundary[0]:g} and {boundary[1]:g}.")
        return {"knots": placed, "boundary": boundary}

    curves = bases.spline(**call.learn(x, learn), degree=degree, intercept=intercept, natural=natural)
    return call.basis(expressions.cornered(x) if degree == 1 else x, width, curves)


def _rcs(call: _Call) -> Expression:
    """`parms` is the number of knots, or lists them."""
    x = call.number()

    def learn(values: Floats, counts: Floats | None) -> dict[str, list[float]]:
        if "parms" in call.arguments and len(given := call.constants("parms")) > 1:
            knots = sorted(set(given))
        else:
            knots = default_knots(values, counts, call.whole("parms", 5, 3, MAX_KNOTS))
        if not 3 <= len(knots) <= MAX_KNOTS or not knots[-1] - knots[0] < math.inf:
            hint = f"List them, as in rcs(age, c(30, 50, 70)). For a column of few values, write factor({x.label})."
            raise invalid(f"{call.label} needs 3 to {MAX_KNOTS} different knots, and has {listing(knots)}.", hint)
        return {"knots": knots}

    knots = call.learn(x, learn)["knots"]
    suffixes = tuple(x.label + "'" * primes for primes in range(len(knots) - 1))
    return replace(call.basis(x, len(suffixes), restricted_spline(knots)), suffixes=suffixes)


def _as_date(call: _Call) -> Expression:
    x = call.operand()
    if x.type != "date" and (x.columns or x.type != "category"):
        raise invalid(f'{call.label} needs a date such as "2020-01-31".', "Upload a column of dates as type `date`.")
    return expressions.as_value_of(x, Expression(call.label, "date", x.compute, columns=("",)), call.scope)


ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt, "exp": np.exp, "abs": np.abs,
    "sin": np.sin, "cos": np.cos, "floor": np.floor, "ceiling": np.ceil, "offset": np.positive,
}  # fmt: skip
STATISTICS: dict[str, Callable[[Floats, Floats | None], Any]] = {
    "mean": lambda values, counts: np.average(values, weights=counts),
    "median": partial(bases.quantiles, shares=np.array([0.5])),
    "sd": lambda values, counts: bases.spread(values, counts, float(np.average(values, weights=counts))),
}
FUNCTIONS: dict[str, tuple[str, Callable[[_Call], Expression]]] = {
    "I": ("x", _Call.operand),
    "log": ("x base?", partial(_elementwise, _log)),
    **{name: ("x", partial(_elementwise, function)) for name, function in ELEMENTWISE.items()},
    "round": ("x digits?", _round),
    "as.numeric": ("x", partial(_as_number, np.positive)),
    "as.integer": ("x", partial(_as_number, np.trunc)),
    "pmin": ("x y", partial(_elementwise, np.minimum)),
    "pmax": ("x y", partial(_elementwise, np.maximum)),
    **{name: ("x na.rm?", partial(_statistic, measure)) for name, measure in STATISTICS.items()},
    "quantile": ("x probs? na.rm?", _quantile),
    "is.na": ("x", _is_missing),
    "ifelse": ("test yes no", _ifelse),
    "as.Date": ("x", _as_date),
    "factor": ("x levels? labels?", _factor),
    "as.factor": ("x", _factor),
    "relevel": ("x ref", _relevel),
    "cut": ("x breaks labels? include.lowest? right?", _cut),
    "scale": ("x center? scale?", _scale),
    "poly": ("x degree? raw?", _poly),
    "ns": ("x df? knots? intercept? Boundary.knots?", partial(_spline, True)),
    "rcs": ("x parms?", _rcs),
    "bs": ("x df? knots? degree? intercept? Boundary.knots?", partial(_spline, False)),
}
HINTS = {
    "C": "Write factor(x).",
    "c": "c(…) lists knots, breaks, levels, or the choices after %in%.",
    "cbind": "cbind(successes, failures) can only be the whole outcome.",
    "s": 'For a smooth curve, write ns(x, df = 4), or fit plain x with "kind": "local".',
    "lp": 'Write the plain terms, and fit with "kind": "local".',
}
