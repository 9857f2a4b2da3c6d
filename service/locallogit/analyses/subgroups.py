"""The subgroups that `by` asks for."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from locallogit.arrays import Booleans
from locallogit.errors import Refusal
from locallogit.formula.expressions import cell_of, unknown_column
from locallogit.limits import Limits
from locallogit.schemas.common import Cell
from locallogit.tables.table import Table


def subgroups(table: Table, name: str, within: Booleans, limits: Limits) -> Iterator[tuple[Cell, Booleans]]:
    """Each value of a column in the rows `within`, with those that hold it. Rows that miss it come last, under None."""
    if (column := table.columns.get(name)) is None:
        raise unknown_column(name, table.columns)
    column.refuse_if_faulty(as_labels=True)
    values, gaps = np.unique(column.values[within & ~column.missing]), within & column.missing
    if len(values) > limits.max_subgroups:
        raise Refusal(
            "limit_exceeded",
            f"`{name}` has {len(values):,} distinct values, and the limit is {limits.max_subgroups:,} subgroups.",
            hint="Add a column that bands it, and give that as `by`.",
            column=name,
        )
    groups = ((cell_of(column, value), within & (column.values == value)) for value in values)
    return chain(groups, [(None, gaps)] if gaps.any() else [])
