"""Values such as 999 and -99 that stand far from the rest of a column, and may be codes for a missing value."""

import re
from collections.abc import Callable

import numpy as np

from locallogit.arrays import Floats
from locallogit.tables.summary import iso_date

_NUMBER_CODE = re.compile(r"-[1-9]|[789]|-?(?:9+[0-9]|9{2,}(?:\.9+|\.25)?|8{2,}|7{2,}|6{3,})|-9\.9+")
_DATE_CODE = re.compile(r"9999-.*|2999-12-31|1900-01-01|1899-12-3[01]|1753-01-01|0001-01-01")
_PLAINEST_CODES = (999, 9999, 99999, -99, -999, -9999)
_SAMPLE_ROWS = 2_000
_LEAST_ROWS = 8  # fewer ordinary values do not show where a column ends


def suspect_numbers(values: Floats, least: float, most: float) -> list[str]:
    if codes := _suspects(values, least, most, "{:.15g}".format, _NUMBER_CODE):
        return codes
    for code in _PLAINEST_CODES:
        if least <= code <= most and code in _sample(values):
            # A slip or two, such as a year of birth among ages, must not pass for the rest of the column.
            slips = (values / code > 0.5) & (values != code)
            if 0 < 5 * np.count_nonzero(slips) <= np.count_nonzero(values == code):
                rest = values[~slips]
                return suspect_numbers(rest, np.nanmin(rest), np.nanmax(rest))
    return []


def suspect_dates(days: Floats, least: float, most: float) -> list[str]:
    return _suspects(days, least, most, iso_date, _DATE_CODE)


def _suspects(
    values: Floats, least: float, most: float, spell: Callable[[float], str], code: re.Pattern[str]
) -> list[str]:
    def is_code(value: float) -> bool:
        return bool(code.fullmatch(spell(value)))

    if not (least < most and (is_code(least) or is_code(most))):
        return []
    # A sample nearly always shows that 99 is just the end of the scale, which spares sorting the column.
    sample = np.append(_sample(values), [least, most])
    if not _far_codes(sample, is_code):
        return []
    far = _far_codes(values, is_code)
    rows = [np.count_nonzero(values == value) for value in far]
    if max(rows, default=0) < 2 or np.count_nonzero(~np.isnan(values)) - sum(rows) < _LEAST_ROWS:
        return []
    return list(map(spell, far))


def _sample(values: Floats) -> Floats:
    return values[:: len(values) // _SAMPLE_ROWS + 1]


def _far_codes(values: Floats, is_code: Callable[[float], bool]) -> list[float]:
    """Sets aside the code-like values at both ends, then takes back each that is near the rest."""
    distinct = np.unique(values[~np.isnan(values)])
    start, stop = 0, len(distinct)
    while start < stop and is_code(distinct[start]):
        start += 1
    while start < stop and is_code(distinct[stop - 1]):
        stop -= 1
    if start == stop:
        return []
    while start > 0 and not _is_far(distinct[start - 1], distinct[start:stop]):
        start -= 1
    while stop < len(distinct) and not _is_far(distinct[stop], distinct[start:stop]):
        stop += 1
    if distinct[-1] in (7, 8):  # 7 and 8 are codes only along with 9
        stop = len(distinct)
    return [*distinct[:start].tolist(), *distinct[stop:].tolist()]


def _is_far(code: float, rest: Floats) -> bool:
    """The shorter a code is, the likelier it is a real value, and the more it takes to doubt it."""
    if len(rest) < 2:
        return False
    gap, width = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    if code < 0 <= rest[0]:  # the only values below zero
        return bool(code <= -7 or (rest[0] > 0 and len(rest) > 10 and gap > 10 * np.median(np.diff(rest))))
    if code < rest[0] and 0 < code < 100:
        return False
    if abs(code) < 10:  # after yes and no, or after answers numbered from 1, but not after counts
        are_answers = (rest[0] == 1 or rest.tolist() == [0, 1]) and (np.diff(rest) == 1).all()
        return bool(code > 0 and gap >= width and are_answers)
    return bool(gap > (width if abs(code) < 100 else width / 2))
