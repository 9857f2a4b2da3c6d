"""Reading options strictly: one that is unknown, repeated or of the wrong type is refused."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

import jiter
from pydantic import TypeAdapter, ValidationError

from locallogit.api.problems import invalid_options, unknown_option
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Options
from locallogit.schemas.options import options_of
from locallogit.tables.bounded import check_nesting

Shape = TypeVar("Shape", bound=Options)

BYTE_ORDER_MARK = b"\xef\xbb\xbf"
MAX_OPTION_VALUES = 100_000
CONTAINERS_A_ROW = 10  # room for nested values in the columns that are ignored

_adapter: Any = cache(TypeAdapter)  # a shape may be a union


def parse_object(body: bytes, limits: Limits) -> dict[str, object]:
    """Strict JSON: UTF-8, no NaN and no repeated key. An empty body is an empty object."""
    check_nesting(body, limits)
    if body.count(b"{") + body.count(b"[") > CONTAINERS_A_ROW * limits.max_json_rows + MAX_OPTION_VALUES:
        raise too_many_rows(limits)
    text = body.removeprefix(BYTE_ORDER_MARK) or b"{}"
    try:  # the parser's cache outlives the request, so it may hold names but never values
        document = jiter.from_json(text, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        hint = "JSON has no NaN or Infinity: send null." if b"NaN" in text or b"Infinity" in text else None
        raise Refusal("invalid_request", f"The body is not valid JSON: {error}.", hint=hint) from error
    if not isinstance(document, dict):
        raise Refusal("invalid_request", "The body must be a JSON object, in braces.")
    return document


def too_many_rows(limits: Limits) -> Refusal:
    return Refusal(
        "limit_exceeded",
        f"A request may hold at most {limits.max_json_rows:,} rows of JSON.",
        hint="Send a CSV or Parquet file, or raise LOCALLOGIT_MAX_JSON_ROWS.",
    )


def from_json(shape: type[Shape], document: Mapping[str, object], *, data: str | None = None) -> Shape:
    """Nothing is coerced: `true` is no bandwidth. The field named by `data` holds cells, which their reader checks."""
    _check_values([value for name, value in document.items() if name != data])
    known = options_of(shape)
    for name in document:
        if name not in known:
            raise unknown_option(name, list(known))
    return _validate(shape, document, strict=True)


def from_text(shape: type[Shape], fields: Iterable[tuple[str, str]]) -> Shape:
    return _validate(shape, by_name(shape, fields), strict=False)


def by_name(shape: type[Options], fields: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The pairs of a query or a form, where only a list may repeat its key."""
    known = options_of(shape)
    document: dict[str, Any] = {}
    for name, value in fields:
        if name not in known:
            raise unknown_option(name, list(known))
        if known[name].is_list:
            document.setdefault(name, []).append(value)
        elif name in document:
            raise given_twice(name)
        else:
            document[name] = value
    _check_values([document])
    return document


def given_twice(name: str) -> Refusal:
    return Refusal("invalid_request", f"The option `{name}` is given more than once.")


def _validate(shape: type[Shape], document: Mapping[str, object], *, strict: bool) -> Shape:
    try:
        options: Shape = _adapter(shape).validate_python(document, strict=strict)
    except ValidationError as error:
        raise invalid_options(error.errors(include_url=False, include_input=False)) from error
    return options


def _check_values(values: list[object]) -> None:
    """Refuse what JSON allows but a database or a float cannot hold."""
    for value in values:  # grows as containers are opened
        if isinstance(value, dict | list):
            if len(values) + len(value) > MAX_OPTION_VALUES:
                raise Refusal("limit_exceeded", f"The options hold more than {MAX_OPTION_VALUES:,} values.")
            values += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, str) and "\0" in value:
            raise Refusal("invalid_request", "An option holds a NUL character.")
        elif isinstance(value, int) and abs(value) >= 2**63:
            raise Refusal("invalid_request", "An option holds a whole number of more than 63 bits.")
