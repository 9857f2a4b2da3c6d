"""What a caller prefers, from headers that hold lists. A header that is sent twice is one longer list."""

import re
from functools import lru_cache

from locallogit.errors import Refusal
from locallogit.schemas.predictions import MEDIA_TYPES, AnswerFormat

QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"?')
QUALITY = re.compile(r"\d+\.?\d*|\.\d+")
TYPES_OF_FORMAT: dict[AnswerFormat, tuple[str, ...]] = {
    "json": (MEDIA_TYPES["json"],),
    "csv": (MEDIA_TYPES["csv"],),
    "parquet": (MEDIA_TYPES["parquet"], "application/parquet", "application/x-parquet"),
}


def qualities(header: str) -> dict[str, float]:
    """Each item's name, in order, with its `q`. Zero rules the item out."""
    found: dict[str, float] = {}
    for item in QUOTED.sub("", header).lower().split(","):  # a quoted value may hold commas, and none is read
        name, *parameters = "".join(item.split()).split(";")
        given = (float(one[2:]) for one in parameters if one.startswith("q=") and QUALITY.fullmatch(one[2:]))
        if name:
            found.setdefault(name.partition("=")[0], next(given, 1.0))
    return found


@lru_cache(maxsize=32)
def accepted_format(accept: str) -> AnswerFormat:
    """As RFC 9110 has it, a type takes the quality of the most specific range that holds it."""
    asked, offers = qualities(accept) or {"*/*": 1.0}, []
    for format, types in TYPES_OF_FORMAT.items():
        ranges = [*types, types[0].partition("/")[0] + "/*", "*/*"]
        if (name := next(filter(asked.__contains__, ranges), None)) and asked[name]:
            offers.append(((asked[name], -name.count("*"), -list(asked).index(name)), format))
    if not offers:
        hint = f"Ask for {', '.join(MEDIA_TYPES.values())}."
        raise Refusal("not_acceptable", "`Accept` allows no type that predictions come in.", hint=hint)
    return max(offers, key=lambda offer: offer[0])[1]
