"""The service's advice in the form to type: `--penalty ridge:auto` where it speaks of JSON or of a query string."""

import re
import shlex
from collections.abc import Mapping

from locallogit.schemas.datasets import ReadOptions

READING = "|".join(ReadOptions.model_fields)
IN_A_QUERY = re.compile(
    rf"(&|\b)({READING})=((?:(?<=types=)[^&:]+|(?<=missing_in=)[^&:]+)?[^&\s]+?)(?=&|[.,;]?(?:\s|$))"
)
IN_JSON = re.compile(r'"(kind|penalty|invalid_rows)": (?:"(\w+)"|\{"(\w+)": "?([\w.]+)"?\})')
SWITCH = re.compile(r"[?&](\w+)=true")
NAMED = re.compile(r'`(\w+)(?:\.\w+)*`(?: (?:at|to) "(\w+)")?')


def as_typed(text: str, flags: Mapping[str, str] | None = None) -> str:
    """`flags` has the flag for each option of the command that was run."""
    own = flags or {}
    text = SWITCH.sub(lambda found: " " * (found[0][0] == "&") + flag_for(found[1]), text)
    text = IN_A_QUERY.sub(_from_query, text)
    text = IN_JSON.sub(lambda found: f"{flag_for(found[1])} {found[2] or f'{found[3]}:{found[4]}'}", text)
    return NAMED.sub(lambda found: f"{own[found[1]]} {found[2] or ''}".strip() if found[1] in own else found[0], text)


def flag_for(option: str) -> str:
    return "--" + option.replace("_", "-")


def _from_query(found: re.Match[str]) -> str:
    joint, name, value = found.groups()
    if name == "header":
        return "--header" if value == "true" else "--no-header"
    return f"{' ' * bool(joint)}{flag_for(name)} {shlex.quote(value)}"
