"""Reading options that would settle a doubt about a file, as choices that a program can offer."""

import re
from collections.abc import Iterable, Sequence

from locallogit.schemas.common import Remedy
from locallogit.schemas.datasets import ColumnType

CELLS_NAMED = 3
HEADERS = (
    Remedy(label="That line holds the names", options={"header": True}),
    Remedy(label="That line holds data", options={"header": False}),
)
CASES = (
    Remedy(label="Merge levels that differ only in case", options={"case": "merge"}),
    Remedy(label="Keep them apart", options={"case": "keep"}),
)
_NUMERIC_DATE = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})")


def as_type(name: str, kind: ColumnType, label: str = "") -> Remedy:
    return Remedy(label=label or f"Read {name} as a {kind}", options={"types": [f"{name}:{kind}"]})


def as_missing(name: str, cells: Sequence[str]) -> Remedy:
    named = ", ".join(f"“{cell[:40]}”" for cell in cells[:CELLS_NAMED])
    named += f" and {len(cells) - CELLS_NAMED} more" * (len(cells) > CELLS_NAMED)
    codes = [f"{name}:{cell}" for cell in cells]
    return Remedy(label=f"Treat {named} as missing in {name}", options={"missing_in": codes})


def as_decimal(mark: str, meaning: str) -> Remedy:
    return Remedy(label=f"Read it as {meaning}", options={"decimal": mark})


def date_orders(cell: str) -> list[Remedy]:
    """None for a layout that has a time or a month's name."""
    if not (found := _NUMERIC_DATE.fullmatch(cell)):
        return []
    joint, year = found[1], "%Y" if len(found[2]) == 4 else "%y"
    orders = {"day": ("%d", "%m", year), "month": ("%m", "%d", year)}
    return [
        Remedy(label=f"The {first} comes first", options={"date_format": joint.join(order)})
        for first, order in orders.items()
    ]


def sheets(names: Iterable[str]) -> list[Remedy]:
    return [Remedy(label=f"Read the sheet “{name}”", options={"sheet": name}) for name in names]
