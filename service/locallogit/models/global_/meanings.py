"""What each coefficient of a global model compares, in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from locallogit.formula.design import Design, Factor
from locallogit.formula.expressions import Expression
from locallogit.schemas.inference import Measure
from locallogit.schemas.kinds.shared import Labels

BY_COMPARISONS: tuple[Measure, ...] = ("odds", "odds_ratio", "ratio_of_odds_ratios")


class Meaning(NamedTuple):
    label: str
    measure: Measure
    where: str | None = None


def meanings(design: Design, labels: Labels) -> Iterator[Meaning]:
    """One for each column of the design."""
    uses = Counter(name for variable in design.variables.values() if not variable.levels for name in variable.columns)
    interactions = [term.factors for term in design.terms if len(term.factors) > 1]
    if design.has_intercept:
        yield Meaning("Intercept", "odds")
    for term, factors in zip(design.terms, design.factors, strict=True):
        if any(_is_piece(factor.expression, uses) for factor in factors):
            measure: Measure = "part_of_curve"
        else:
            measure = BY_COMPARISONS[min(sum(not one.expression.levels or _has_reference(one) for one in factors), 2)]
        # An interaction adds to this term wherever its other factors are not at their baselines.
        partners = dict.fromkeys(name for names in interactions if set(term.factors) < set(names) for name in names)
        where = " and ".join(_baseline(design.variables[name], labels) for name in partners if name not in term.factors)
        for names in product(*(_names(factor, labels) for factor in reversed(factors))):  # the first varies fastest
            yield Meaning(" × ".join(reversed(names)), measure, where or None)


def _is_piece(variable: Expression, uses: Counter[str]) -> bool:
    """Whether it cannot change by one while all else stands still, as in a spline, or in age + I(age^2)."""
    return not variable.levels and ((variable.width or 1) > 1 or any(uses[name] > 1 for name in variable.columns))


def _has_reference(factor: Factor) -> bool:
    return len(factor.suffixes) < len(factor.expression.levels)


def _names(factor: Factor, labels: Labels) -> list[str]:
    name, levels = _name(factor.expression, labels), factor.expression.levels
    if not levels:
        return [f"{name} {suffix}" if suffix else name for suffix in factor.suffixes]
    return [f"{name}: {level}" + f" against {levels[0]}" * _has_reference(factor) for level in factor.suffixes]


def _baseline(variable: Expression, labels: Labels) -> str:
    return f"{_name(variable, labels)} is {variable.levels[0] if variable.levels else 0}"


def _name(variable: Expression, labels: Labels) -> str:
    """A transform keeps its formula."""
    column, bare = variable.columns[0], variable.label.removeprefix("factor(").removesuffix(")")
    is_plain = column in (variable.label, variable.label.strip("`"), bare.strip("`"))
    return labels.of_column(column) if is_plain else variable.label
