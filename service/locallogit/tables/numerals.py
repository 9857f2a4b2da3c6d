"""Text to numbers, under either decimal mark."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Booleans, Floats
from locallogit.tables.notation import CURRENCY, GAP, NUMERAL, OTHER_MARK, UNIT

_EXACT_DIGITS = 15
_STEP = 2**17


def marks_of(cell: str) -> set[str]:
    """The decimal marks under which one cell is a number."""
    cell = UNIT.sub(r"\1", cell.strip().replace("−", "-"))
    return {mark for mark, pattern in NUMERAL.items() if re.match(pattern, cell)}


def parse(text: pa.Array, mark: str) -> Floats:
    """NaN where the text is no number."""
    text = pc.replace_substring(text, "−", "-")
    text = pc.if_else(pc.match_substring_regex(text, NUMERAL[mark]), text, None)
    if pc.any(pc.match_substring_regex(text, GAP)).as_py():
        text = pc.replace_substring_regex(text, GAP, "")
    text = pc.replace_substring(pc.replace_substring(text, OTHER_MARK[mark], ""), mark, ".")
    return to_floats(text.cast(pa.float64()))


def parse_plain_integers(text: pa.ChunkedArray, missing: list[str]) -> Floats | None:
    """A cheap path: None unless each cell is missing, or an integer that has no leading zero and fits a float."""
    if not all(cell in missing or cell.removeprefix("-").isdecimal() for cell in text[:100].drop_null().to_pylist()):
        return None
    values, has_gaps = np.empty(len(text)), False
    for start in range(0, len(text), _STEP):  # so that the temporaries stay small
        cells = text[start : start + _STEP]
        if has_gaps or (part := _as_integers(cells)) is None:
            has_gaps, part = True, _as_integers(_with_nulls(cells, missing))
        if part is None:
            return None
        values[start : start + _STEP] = part
    return values


def _as_integers(text: pa.ChunkedArray) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        values = text.cast(pa.int64()).cast(pa.float64())
        if not pc.any(pc.starts_with(text.filter(pc.greater(pc.binary_length(text), 1)), "0")).as_py():
            return to_floats(values)
    return None


def _with_nulls(text: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(text, pa.array(missing)), None, text)


def parse_plain_decimals(text: pa.ChunkedArray, missing: list[str]) -> Floats | None:
    """A cheap path: None unless each cell is a bare number or missing, and an early one shows a decimal point."""
    if any("." in cell and marks_of(cell) == {"."} for cell in text[:100].drop_null().to_pylist()):
        with suppress(pa.ArrowInvalid):
            values = to_floats(_with_nulls(text, missing).cast(pa.float64()))
            is_padded = to_booleans(pc.starts_with(text, "0")) & (values >= 1)
            return None if is_padded.any() else values
    return None


def without_unit(text: pa.Array) -> tuple[pa.Array, str | None]:
    """Takes off a currency sign that is the only one in the column, or a percent sign that every number has."""
    marked = text.filter(pc.match_substring_regex(text, f"{CURRENCY}|%"))
    units = pc.unique(pc.extract_regex(marked, f"(?P<unit>{CURRENCY}|%)").field("unit")).to_pylist()
    if len(units) != 1 or (units == ["%"] and any((parse(text, mark) ** 2 > 0).any() for mark in ".,")):
        return text, None
    return pc.replace_substring_regex(text, UNIT.pattern.replace(r"\s", r"[\s\p{Z}]"), r"\1"), units[0]


def with_leading_minus(text: pa.Array) -> pa.Array:
    """Accountants write −2.50 as (2.50) or 2.50-. Without decimals, or beside true minus signs, these may be codes."""
    negative = r"^\(([0-9][0-9.,]*)\)$|^([0-9][0-9.,]*)-$"
    marked = text.filter(pc.match_substring_regex(text, negative))
    if not pc.any(pc.match_substring_regex(marked, "[.,][0-9]")).as_py() or pc.any(pc.starts_with(text, "-")).as_py():
        return text
    return pc.replace_substring_regex(text, negative, r"-\1\2")


def looks_like_code(text: pa.Array) -> Booleans:
    """Digits that a number would not keep: a leading zero, or more of them than a float holds."""
    pattern = rf"^(?:0[0-9]+(?:\.[0-9]+)?|[1-9][0-9]{{{_EXACT_DIGITS},}}[1-9]0*|9[0-9]{{{_EXACT_DIGITS - 1}}}[1-9])$"
    return to_booleans(pc.match_substring_regex(text, pattern))


def to_floats(cells: pa.Array | pa.ChunkedArray) -> Floats:
    """With NaN for null. It may be a read-only view."""
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    parts = [chunk.to_numpy(zero_copy_only=False) for chunk in chunks]
    return np.asarray(parts[0], float) if len(parts) == 1 else np.concatenate([np.empty(0), *parts], dtype=float)


def to_booleans(cells: pa.Array | pa.ChunkedArray) -> Booleans:
    return np.asarray(pc.fill_null(cells, False))
