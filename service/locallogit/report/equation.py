"""A global model's whole equation: all that someone needs to work out a risk without this service."""

from dataclasses import dataclass
from math import exp
from typing import Any

from locallogit.engine.bands import pointwise_critical_value
from locallogit.formula.functions import AS_CATEGORY
from locallogit.models.base import Model
from locallogit.report.numbers import UNDEFINED, figure, ratio
from locallogit.schemas.kinds.global_ import Coefficient, GlobalFit

LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Equation:
    terms: list[tuple[str, str, str, str]]  # design column, coefficient, standard error, odds ratio
    offsets: list[str]
    constants: dict[str, str]  # by the part of the formula that learned them
    parameters: int  # the intercept aside


def equation_of(model: Model, level: float) -> Equation | None:
    """Of the model as it was first fitted, before any recalibration."""
    if not isinstance(fit := model.first_fit, GlobalFit):
        return None
    encoding, critical = model.encoding, pointwise_critical_value(level, model.degrees_of_freedom())
    # One column of a spline has no odds ratio that means anything.
    in_curves = {
        name
        for term in encoding.design.terms
        for name in encoding.design.column_names[term.columns]
        if term.is_numeric and term.columns.stop - term.columns.start > 1
    }
    terms = [
        (
            one.term,
            "0 (aliased)" if one.estimate is None else f"{one.estimate:.10g}",
            figure(one.std_error),
            "" if one.term in {"(Intercept)", *in_curves} else _odds_ratio(one, critical),
        )
        for one in fit.coefficients
    ]
    constants = {
        label: text for label, learned in encoding.scope.learned.items() if (text := _constants(label, learned))
    }
    parameters = sum(one.estimate is not None and one.term != "(Intercept)" for one in fit.coefficients)
    return Equation(terms, [offset.label for offset in encoding.design.offsets], constants, parameters)


def _odds_ratio(coefficient: Coefficient, critical: float) -> str:
    if coefficient.estimate is None:
        return UNDEFINED
    steps = [0] if coefficient.std_error is None else [0, -coefficient.std_error, coefficient.std_error]
    estimate, *limits = (ratio(exp(min(coefficient.estimate + critical * step, LARGEST_EXPONENT))) for step in steps)
    return f"{estimate} ({' to '.join(limits)})" if limits else estimate


def _constants(label: str, learned: Any) -> str:
    """Knots, centres and the like. What was learned about levels shows in the coefficients' names."""
    function = label.partition("(")[0]
    if isinstance(learned, dict) and all(isinstance(values, list) for values in learned.values()):
        return "; ".join(f"{name} {_listed(values) or 'none'}" for name, values in learned.items())
    if not isinstance(learned, list) or function in AS_CATEGORY:
        return ""
    return f"centre {learned[0]:.10g}; divisor {learned[1]:.10g}" if function == "scale" else _listed(learned)


def _listed(values: list[float]) -> str:
    return ", ".join(f"{value:.10g}" for value in values)
