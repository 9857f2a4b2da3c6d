"""What is doubtful about the rows that were sent, and which columns are behind it."""

from collections.abc import Mapping, Sequence

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.marking import Marks
from locallogit.encoding.unusual import unusual_cells
from locallogit.engine.estimates import EXTRAPOLATED, INSUFFICIENT_DATA, UNUSUAL, Estimates
from locallogit.formula.cells import show
from locallogit.formula.expressions import Data
from locallogit.schemas.common import Notice


def mark_doubts(encoding: Encoding, queries: Queries, estimates: Estimates, shares: Sequence[int]) -> Booleans | None:
    """Add the flags that any kind of model has to `estimates`, which run over all of the table's rows.

    `shares` are the positions of 0/1 inputs that hold their mean on purpose, which is not unusual.
    Returns the causes of each row's status and flags, shaped (rows, inputs), or None if no row has any.
    """
    assert queries.inputs is not None
    values, complete = queries.inputs.T, queries.complete
    found = []
    if len(queries.matrix) < len(complete):
        found.append(_gaps(encoding, values) & ~complete)
        values = np.where(complete, values, np.nan)
    if not queries.is_within_ranges and (outside := _outside(encoding, values)).any():
        estimates.flags = estimates.flags | outside.any(axis=0) * np.uint8(EXTRAPOLATED)
        found.append(outside)
        values = np.clip(values, encoding.least, encoding.most, out=values.copy(), where=outside)
    if (unusual := unusual_cells(encoding.summaries, values)) is not None:
        unusual[list(shares)] = False
        estimates.flags = estimates.flags | unusual.any(axis=0) * np.uint8(UNUSUAL)
        found.append(unusual)
    if estimates.causes is not None and np.count_nonzero(estimates.causes):
        found.append(_inputs_behind(encoding, estimates.causes))
    if np.count_nonzero(estimates.status):
        found.append(_unanswered(encoding, queries, estimates, found))
    return np.logical_or.reduce(found).T if found else None


def _outside(encoding: Encoding, values: Floats) -> Booleans:
    return np.asarray(((values < encoding.least) | (values > encoding.most)) & ~_has_levels(encoding))


def _has_levels(encoding: Encoding) -> Booleans:
    return np.array([column.has_levels for column in encoding.inputs.values()], dtype=bool)[:, None]


def _gaps(encoding: Encoding, values: Floats) -> Booleans:
    """A gap that `ifelse` or `is.na` may fill is a cause only where the row has no other."""
    gaps: Booleans = np.isnan(values) | ((values == -1) & _has_levels(encoding))
    variables = encoding.design.variables.values()
    needed = {
        *encoding.matched,
        *(name for variable in variables if not variable.fills_gaps for name in variable.columns),
    }
    certain = gaps & np.array([name in needed for name in encoding.inputs], dtype=bool)[:, None]
    return np.where(certain.any(axis=0), certain, gaps)


def _inputs_behind(encoding: Encoding, cells: Booleans) -> Booleans:
    places = {name: place for place, name in enumerate(encoding.inputs)}
    causes = np.zeros((len(places), len(cells)), dtype=bool)
    for term in encoding.design.terms:
        causes[[places[name] for name in term.variables]] |= cells[:, encoding.design.held_in(term)].any(axis=1)
    return causes


def _unanswered(encoding: Encoding, queries: Queries, estimates: Estimates, found: list[Booleans]) -> Booleans:
    """A combination in `match` that training never saw. Failing any other cause, it is the row as a whole."""
    causes = np.zeros((len(encoding.inputs), len(queries.complete)), dtype=bool)
    if queries.groups is not None:
        is_matched = np.array([name in encoding.matched for name in encoding.inputs])
        causes[:, queries.complete] = is_matched[:, None] & (queries.groups < 0)
    has_cause = np.logical_or.reduce([cells.any(axis=0) for cells in [causes, *found]])
    causes[:, (estimates.status == INSUFFICIENT_DATA) & ~has_cause] = True
    return causes


def marked_notices(encoding: Encoding, marks: Marks) -> list[Notice]:
    if not (count := np.count_nonzero(marks.cells.any(axis=1))):
        return []
    causes = [
        f"{fault} in {name} in {np.count_nonzero(rows):,} (first in row {rows.argmax() + 1})"
        for fault, cells in (("an invalid value", marks.invalid), ("an unknown level", marks.unknown))
        for name, rows in zip(encoding.inputs, cells.T, strict=True)
        if rows.any()
    ]
    listed = ", ".join(causes[:10]) + ", and more" * (len(causes) > 10)
    return [Notice(code="rows_marked", detail=f"{count:,} of {len(marks.invalid):,} rows have no answer: {listed}.")]


def population_notices(encoding: Encoding, data: Data, rows: Booleans) -> list[Notice]:
    """For an analysis of new rows, whose answer has no flags to say how they differ from the training rows."""
    data = {name: values[rows] for name, values in data.items()}
    unseen = encoding.unseen_levels(data, int(np.count_nonzero(rows)))
    notices = range_notices(encoding, data)
    if counts := [f"{name} in {np.count_nonzero(cells):,}" for name, cells in unseen.items() if cells.any()]:
        count = np.count_nonzero(np.logical_or.reduce(list(unseen.values())))
        detail = (
            f"{count:,} of {np.count_nonzero(rows):,} rows have a level that training never saw: {', '.join(counts)}."
        )
        notices.append(
            Notice(code="unseen_level", detail=f"{detail} Each counts as an average one. Check the spelling.")
        )
    return notices


def range_notices(encoding: Encoding, data: Mapping[str, Floats]) -> list[Notice]:
    """A warning if most rows are out of range, which is how other units, or another population, show."""
    numbers = [column for column in encoding.inputs.values() if not column.has_levels]
    outside = {c.name: (data[c.name] < c.bounds[0]) | (data[c.name] > c.bounds[1]) for c in numbers}
    beyond = np.logical_or.reduce(list(outside.values()))
    if (count := np.count_nonzero(beyond)) < 2:
        return []
    is_complete = ~np.logical_or.reduce([np.isnan(data[name]) for name in outside])
    if 2 * count <= np.count_nonzero(beyond | is_complete):
        return []
    counts = {name: np.count_nonzero(rows) for name, rows in outside.items()}
    worst = [
        f"{c.name} in {counts[c.name]:,} (trained on {show(c.cell(c.bounds[0]))} to {show(c.cell(c.bounds[1]))})"
        for c in (column.as_shown for column in sorted(numbers, key=lambda c: -counts[c.name])[:5])
        if counts[c.name]
    ]
    detail = f"{count:,} of {len(beyond):,} rows lie outside the range of the training data: {', '.join(worst)}."
    return [Notice(code="out_of_range", detail=f"{detail} Check that the units are the same.")]
