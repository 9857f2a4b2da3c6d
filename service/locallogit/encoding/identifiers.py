"""Columns that label rows. In a sorted file a patient number predicts the outcome, so `.` must not take it in."""

import re
from collections.abc import Iterable

import numpy as np

from locallogit.arrays import Floats
from locallogit.formula.cells import listing
from locallogit.formula.syntax import name_node
from locallogit.schemas.common import Notice
from locallogit.tables.table import Column

NEARLY_ALL = 0.9  # leaves room for a few records that were entered twice
LEAST_ROWS = 10  # fewer values can differ, or be in order, by chance
FIRST_ROWS = 1000  # enough to clear most columns without a sort
MANY_VALUES = 20

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
UNIT = (
    "patient|pat|pt|u?subject|u?subj|person|participant|respondent|resp|individual|case|record|rec|row|obs|observation|"
    "customer|cust|client|user|member|employee|student|passenger|account|acct|sample|specimen|encounter|order|"
    "ticket|policy|study|chart|serial|seq|ref|reference|unit|hh|school|sch"
)
# Alone, most of these name an amount or a count.
NUMBERED = (
    "admission|adm|visit|episode|hospital|hosp|nhs|accession|registration|reg|phone|id|identification|"
    "invoice|claim|transaction|loan|contract|application|booking|card"
)
# Matched against a name's words, in lower case and joined by spaces.
ID_NAME = re.compile(
    rf"(.* )?(id|identifier|uuid|guid|mrn|ssn|seqn|[epsu]id|({UNIT}|{NUMBERED})id)|id .*|id(no|nr|num|number|code)"
)
LABEL_NAME = re.compile(
    rf"{UNIT}|(.* )?({UNIT}|{NUMBERED}) ?(no|nr|nbr|num|number|code|key|ref)|({UNIT}) ?(index|names?)|"
    r"(.* )?(no|nr|nbr|key|code|idx)|number|num|index|unnamed"
)
QUANTITY_NAME = re.compile(
    r"\b(t|trend|age|year|yr|month|week|day|date|hour|minute|second|time|period|quarter|duration|dose|dosage|rank|score|"
    r"count|total|size|amount|income|salary|wage|price|cost|value|sale|revenue|balance|pop|population|area|"
    r"dist|distance|length|height|weight|depth|volume|speed|temp|temperature|pressure|concentration|level|percent)s?\b"
)


def find_identifiers(columns: Iterable[Column], *, rows_are_groups: bool) -> tuple[list[str], list[Notice]]:
    """The names to leave out, and what to tell the user. In a table of counts any predictor may differ in each row."""
    found, repeated = [], []
    for column in columns:
        words = " ".join(WORD.findall(column.name)).lower()
        is_id = bool(ID_NAME.fullmatch(words))
        is_named = is_id or (bool(LABEL_NAME.fullmatch(words)) and not rows_are_groups)
        if rows_are_groups and not is_named:
            continue
        if column.type == "category" and _is_distinct_text(column, is_named):
            found.append(column.name)
        elif column.type == "number" and (is_named or not QUANTITY_NAME.search(words)):
            if not _are_whole(column.values[:FIRST_ROWS]):
                continue
            values = column.values[~column.missing]
            if _is_numbering(values, is_named):
                found.append(column.name)
            elif is_id and _are_whole(values) and len(np.unique(values)) > MANY_VALUES:
                repeated.append(column.name)
    notices = [_left_out(found)] if found else []
    return found, notices + [_kept_in(name) for name in repeated[:5]]


def _is_distinct_text(column: Column, is_named: bool) -> bool:
    # Numbers with a stray word among them are a measurement that needs mending, and the refusal says how.
    if column.fault and not is_named and not all(level.isdigit() for level in column.levels):
        return False
    codes = column.values[~column.missing]
    if len(codes) < (2 if is_named else LEAST_ROWS) or len(column.levels) < NEARLY_ALL * len(codes):
        return False
    return bool(np.count_nonzero(np.bincount(codes)) >= NEARLY_ALL * len(codes))


def _is_numbering(values: Floats, is_named: bool) -> bool:
    first = values[:FIRST_ROWS]
    if len(values) < (2 if is_named else LEAST_ROWS) or not _are_whole(first) or 2 * len(np.unique(first)) < len(first):
        return False
    distinct = np.unique(values)
    if len(distinct) < NEARLY_ALL * len(values) or not _are_whole(distinct):
        return False
    if is_named:
        return True
    # Measurements that lay this close together would often tie. So these were counted off, in whatever order.
    if np.mean(np.diff(distinct) == 1) >= 0.6:
        return True
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all()) and _are_evenly_spread(distinct)


def _are_whole(values: Floats) -> bool:
    return not (np.abs(values - np.rint(values)) > 0).any()  # a gap is no fraction


def _are_evenly_spread(distinct: Floats) -> bool:
    """As a sample of serial numbers is. A measurement by which the file was sorted thins out towards an end."""
    quarters = np.diff(np.quantile(distinct, [0, 0.25, 0.5, 0.75, 1]))
    return bool(quarters.max() <= (1.3 + 6 / np.sqrt(len(distinct))) * quarters.min())


def _left_out(names: list[str]) -> Notice:
    seems = "it seems" if len(names) == 1 else "they seem"
    detail = f"`.` leaves out {listing(names)}, because {seems} to identify rows and not to describe them."
    advice = f"To fit such a column all the same, name it, as in `. + {name_node(names[0]).label}`."
    return Notice(code="identifier_left_out", detail=f"{detail} {advice}")


def _kept_in(name: str) -> Notice:
    detail = f"{name} is named like an identifier, but its values repeat, so `.` fits it as a quantity."
    advice = f"Leave it out with `. - {name_node(name).label}`, or name it in `cluster` if it marks repeated measures."
    return Notice(code="possible_identifier", detail=f"{detail} {advice}")
