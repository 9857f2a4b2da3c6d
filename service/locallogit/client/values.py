"""Python's values, and those of NumPy and pandas, as JSON and as query strings. Neither library is imported."""

import json
import math
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

from pydantic import BaseModel

from locallogit.schemas.common import Cell

MISSING_TYPES = ("NAType", "NaTType", "MaskedConstant")


def to_cell(value: Any) -> Cell:
    """Every kind of missing value becomes None. What JSON cannot hold becomes text, for the service to judge."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(float(value))
    if type(value).__name__ in MISSING_TYPES:
        return None
    if getattr(value, "shape", None) == ():  # a NumPy scalar; item() would turn a time in nanoseconds into a count
        kind = value.dtype.kind
        if kind == "f" and value.dtype.itemsize < 8:  # item() would make a float32's 0.2 into 0.200000003
            return to_cell(float(str(value)))
        value = (value.astype(f"{kind}8[us]") if kind in "Mm" else value).item()
        if not hasattr(value, "dtype"):
            return to_cell(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal) and value.is_finite() and value.as_tuple().exponent == 0:
        return int(value)  # a database's id may be too long for a float
    if isinstance(value, Real | Decimal):
        return to_cell(float(value))
    return to_cell(value.value) if isinstance(value, Enum) else str(value)


def to_json(options: Mapping[str, object], rows: Iterable[Mapping[str, object]] | None = None) -> bytes:
    document = {name: _option(value) for name, value in options.items() if value is not None}
    if rows is not None:
        document["rows"] = [{str(name): to_cell(value) for name, value in row.items()} for row in rows]
    return json.dumps(document, separators=(",", ":")).encode()


def to_query(options: Mapping[str, object]) -> tuple[tuple[str, Cell], ...]:
    """A list repeats its key. A mapping does too, as `name:value`, but one in a list is `name:value,name:value`."""
    pairs: list[tuple[str, Cell]] = []
    for name, value in options.items():
        plain = _option(value)
        if isinstance(plain, dict):
            plain = [plain] if name == "bandwidth" else _labelled(plain)  # one window, of several terms
        items = plain if isinstance(plain, list) else [] if plain is None else [plain]
        pairs += [(name, ",".join(_labelled(item)) if isinstance(item, dict) else item) for item in items]
    return tuple(pairs)


def _labelled(values: Mapping[str, object]) -> list[str]:
    lists = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    return [f"{name}:{item}" for name, items in lists.items() for item in items]


def _option(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, Mapping):
        return {str(name): _option(item) for name, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "shape", None) != ():
        return [_option(item) for item in value]
    cell = to_cell(value)
    # As null, a NaN bandwidth would mean "choose one".
    return str(value) if cell is None and value is not None else cell
