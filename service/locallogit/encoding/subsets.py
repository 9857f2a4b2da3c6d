"""The rows of a table that meet a condition."""

import numpy as np

from locallogit.arrays import Booleans
from locallogit.errors import Refusal
from locallogit.formula.expressions import Expression, Scope, invalid
from locallogit.formula.functions import compile_variable
from locallogit.formula.syntax import parse_condition
from locallogit.limits import Limits
from locallogit.tables.table import Table

EXAMPLE = 'A subset looks like `age >= 40 & sex == "male"`.'


def rows_within(table: Table, subset: str | None, limits: Limits | None = None) -> Booleans:
    """All of them if there is no subset. `limits` is None only for a subset that has passed them before.

    A mask keeps the rows' numbers for messages, and leaves the other rows in a survey's design.
    """
    if subset is None:
        return np.ones(table.rows, dtype=bool)
    data = {name: column.values for name, column in table.columns.items()}
    try:
        condition = _compile(subset, Scope(table.columns, {}, (limits or Limits()).max_design_columns, data), limits)
    except Refusal as refusal:
        detail = f"In `subset`: {refusal.detail}"
        raise Refusal(refusal.code, detail, hint=refusal.hint or EXAMPLE, column=refusal.column) from None
    for name in condition.columns:
        table.columns[name].refuse_if_faulty()
    with np.errstate(all="ignore"):
        within: Booleans = condition.compute(data) == 1
    if not within.any():
        raise Refusal("invalid_request", f"None of the {table.rows:,} rows meets the subset {condition.label[:200]}.")
    return within


def _compile(subset: str, scope: Scope, limits: Limits | None) -> Expression:
    condition = compile_variable(parse_condition(subset, limits), scope)
    if not condition.columns:
        raise invalid(f"{condition.label} uses no column.")
    if condition.type != "boolean":
        raise invalid(f"{condition.label} is a {condition.type}, and must be true or false.")
    return condition
