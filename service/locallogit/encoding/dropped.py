"""What a fit says of the rows that it dropped."""

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.observing import UsedRows, numbers_in
from locallogit.schemas.common import Notice
from locallogit.tables.table import Table


def dropped_notices(encoding: Encoding, table: Table, used: UsedRows) -> list[Notice]:
    missing, weightless = used.missing, used.weightless
    rows = f"{used.count + missing.count + weightless.count:,} rows" + " in the subset" * bool(encoding.options.subset)
    notices = []
    if missing.count:
        detail = f"{missing.count:,} of {rows} were dropped for a missing value: {missing.faults()}."
        notices.append(Notice(code="rows_dropped", detail=detail + _event_rates(encoding, table, used)))
    if weightless.count:
        detail = f"{weightless.count:,} of {rows} were left out for having no weight or no trials."
        notices.append(Notice(code="zero_weight", detail=detail))
    return notices


def _event_rates(encoding: Encoding, table: Table, used: UsedRows) -> str:
    """If the two differ, the rows that are kept are not like the whole."""
    events, cases = _events_and_cases(encoding, table)
    is_known = cases > 0

    def rate(rows: Booleans | Integers | None) -> str:
        return f"{100 * events[rows].sum() / cases[rows].sum():.3g}%"

    if not (dropped := used.missing.rows & is_known).any():
        return ""
    count = np.count_nonzero(dropped)
    which = "those dropped" if count == used.missing.count else f"the {count:,} dropped whose outcome is known"
    return f" The event rate is {rate(dropped)} in {which}, and {rate(used.rows)} in those kept."


def _events_and_cases(encoding: Encoding, table: Table) -> tuple[Floats, Floats]:
    """In each row, times its weight. There are no cases where the outcome or the weight is not known."""
    outcome, options = encoding.outcome, encoding.options
    first, *failures = outcome.values(encoding.conform(table), np.zeros(table.rows, dtype=bool), encoding.columns)
    weights = numbers_in(table, options.weights.column if options.weights else None, encoding.scope)
    with np.errstate(all="ignore"):
        if outcome.is_grouped:
            trials = numbers_in(table, options.trials, encoding.scope)
            events, cases = first, first + failures[0] if trials is None else trials
        else:
            levels, cells = outcome.parts[0].levels, (encoding.event, encoding.non_event)
            yes, no = (first == (levels.index(cell) if isinstance(cell, str) else cell) for cell in cells)
            events, cases = 1.0 * yes, 1.0 * (yes | no)
        if weights is not None:
            scaled = weights / np.nanmax(weights)  # so that no sum can overflow
            events, cases = events * scaled, cases * scaled
        return events, np.where((events >= 0) & (events <= cases), cases, 0)
