"""A flag for each option of the service, and how its text becomes the option's value."""

import csv
import json
import re
from inspect import Parameter
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from locallogit.cli.as_typed import flag_for
from locallogit.schemas.common import Cell
from locallogit.schemas.options import Option

TERM_AND_NUMBER = re.compile(r"\s*(.+?)\s*:\s*([^:,]+)(?:,|$)")  # a term may hold commas, as poly(x, 2) does
PLAIN_TYPES = (bool, int, float, str)


def as_flag(option: Option) -> Parameter:
    """It has no default of its own: one that is not given is not sent."""
    flag, kind = flag_for(option.name), _type(option)
    if kind is bool and option.default is not False:
        flag += f"/--no-{flag[2:]}"
    choices = "|".join(str(choice) for form in option.forms if get_origin(form) is Literal for choice in get_args(form))
    remarks = [
        option.description.replace("`", ""),
        "Repeatable" * (get_origin(kind) is list),
        f"By default {option.default}" * (kind is not bool and isinstance(option.default, PLAIN_TYPES)),
    ]
    info = typer.Option(
        flag,
        help=" ".join(f"{remark}." for remark in remarks if remark),
        metavar="NAME:VALUE"
        if _holds_cells(option)
        else "NAME:VALUE,VALUE"
        if _holds_lists(option)
        else choices or None,
    )
    default = Parameter.empty if option.is_required else None
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind | None, info])


def value_of(option: Option, given: Any) -> object:
    """Text stays text wherever the option may be text. An object is NAME:NUMBER,NAME:NUMBER, or JSON."""
    flag = flag_for(option.name)
    if _holds_cells(option):
        pairs = [text.split(":", 1) for text in given]
        if min(map(len, pairs)) < 2 or len(dict(pairs)) < len(pairs):
            raise typer.BadParameter("give each name once, as NAME:VALUE.", param_hint=flag)
        return dict(pairs)
    if _holds_lists(option):
        return _lists_by_name(given, flag)
    if not isinstance(given, str) or all(form in PLAIN_TYPES or get_origin(form) is Literal for form in option.forms):
        return given
    if given.startswith(("{", "[")):
        try:
            return json.loads(given)
        except ValueError as error:
            raise typer.BadParameter(f"it is not valid JSON: {error}.", param_hint=flag) from None
    return numbers(given, flag) if ":" in given or float in option.forms else given


def _lists_by_name(texts: list[str], flag: str) -> dict[str, list[str]]:
    """A value that holds a comma goes in double quotes, as in a CSV file."""
    lists: dict[str, list[str]] = {}
    for text in texts:
        name, _, values = text.partition(":")
        if not values or len(values.splitlines()) > 1:
            raise typer.BadParameter("write NAME:VALUE,VALUE.", param_hint=flag)
        lists.setdefault(name, []).extend(next(csv.reader([values], skipinitialspace=True)))
    return lists


def numbers(text: str, flag: str) -> float | dict[str, float]:
    """One number, or one for each name."""
    if ":" not in text:
        return _number(text, flag)
    pairs = TERM_AND_NUMBER.findall(text)
    if TERM_AND_NUMBER.sub("", text) or len(dict(pairs)) < len(pairs):
        raise typer.BadParameter("give each name once, as NAME:NUMBER,NAME:NUMBER.", param_hint=flag)
    return {term: _number(number, flag) for term, number in pairs}


def _number(text: str, flag: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number.", param_hint=flag) from None


def _holds_cells(option: Option) -> bool:
    return dict[str, Cell] in option.forms


def _holds_lists(option: Option) -> bool:
    return dict[str, list[Cell]] in option.forms


def _type(option: Option) -> Any:
    """What typer should read: the option's type if it has just one, and otherwise text for `value_of`."""
    if _holds_cells(option) or _holds_lists(option):
        return list[str]
    form, *others = option.forms
    if get_origin(form) is Literal:
        form = type(get_args(form)[0])
    return form if not others and form in (*PLAIN_TYPES, list[float], list[str]) else str
