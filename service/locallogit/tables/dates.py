"""Text to days since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

SECONDS_A_DAY = 86_400
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])} | {"sept": 9}
_TIME = (
    r"(?:(?:T|:|,?\s+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)?(?:\s?(?:Z|UTC|GMT))?)?"
)
_LAYOUTS = [
    re.compile(layout + _TIME, re.IGNORECASE | re.ASCII)
    for layout in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)",
        r"(?P<first>\d\d?)([-/.]) ?(?P<then>\d\d?)\2 ?(?P<year>\d{4}|\d\d)",
        r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})[.,]?[-/ ]?(?P<year>\d{4}|\d\d)",
        r"(?:[a-z]+day, )?(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def parse(text: str, *, day_first: bool) -> float:
    """NaN for what is not a date. A time with no zone is taken as it stands; a two-digit year, as after 2000."""
    with suppress(ValueError):
        if _ISO_DATE.match(text) and text[10:11] in "T ":
            with suppress(ValueError):
                return _days(datetime.fromisoformat(text))
        if parts := _parts(text):
            if "first" in parts:
                parts["day" if day_first else "month"] = parts["first"]
                parts["month" if day_first else "day"] = parts["then"]
            year = int(parts["year"]) + (2000 if len(parts["year"]) == 2 else 0)
            month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
            hour = int(parts["hour"])
            if parts["half"] != "0":
                hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
            seconds = float(parts["second"].replace(",", "."))
            return _days(datetime(year, month, int(parts["day"]), hour, int(parts["minute"]))) + seconds / SECONDS_A_DAY
    return math.nan


def parse_as(text: str, date_format: str) -> float:
    try:
        return _days(datetime.strptime(text, date_format))
    except (ValueError, re.error):  # strptime raises the second for a directive that comes twice
        return math.nan


def is_date(text: str) -> bool:
    return not (math.isnan(parse(text, day_first=True)) and math.isnan(parse(text, day_first=False)))


def lacks_century(text: str) -> bool:
    return len(_parts(text).get("year", "")) == 2


def _parts(text: str) -> dict[str, str]:
    return next((match.groupdict("0") for layout in _LAYOUTS if (match := layout.fullmatch(text))), {})


def _days(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / SECONDS_A_DAY
