"""Numbers and records, laid out for people. `show` suits any answer, and views register themselves with it."""

from collections.abc import Callable, Iterable, Iterator
from functools import singledispatch
from typing import Any

from pydantic import BaseModel

from locallogit.cli.terminal import Figure, figure, say, table, warn, write_json


def present(answer: Any, as_json: bool, quiet: bool = False) -> None:
    if as_json:
        write_json(answer)
    elif quiet:
        say(answer.id)
    else:
        show(answer)
    warn(getattr(answer, "warnings", ()))


@singledispatch
def show(answer: Any) -> None:
    """A line for each single value, then a table for each list of records."""
    fields = {name: value for name, value in _flattened(answer) if name != "warnings"}
    tables = [name for name, value in fields.items() if isinstance(value, list) and isinstance(value[0], BaseModel)]
    say(*(f"{name}: {_written(name, value)}" for name, value in fields.items() if name not in tables))
    for name in tables:
        say("")
        show_records(fields[name])


@show.register(list)
def show_records(records: Iterable[BaseModel]) -> None:
    """What a record is about, such as its `inputs`, comes first. A column that is empty throughout is left out."""
    rows = [dict(_flattened(record)) for record in records]
    names = sorted(dict.fromkeys(name for row in rows for name in row), key=lambda name: "." not in name)
    table(names, [[_written(name, row.get(name)) for name in names] for row in rows])


def percent(level: float) -> str:
    return f"{100 * level:.6g}%"


def between(low: float | None, high: float | None, written: Callable[[float | None], str] = figure) -> str:
    return "-" if low is None and high is None else f"{written(low)} to {written(high)}"


def p_value(value: float | None) -> Figure:
    return Figure("<1e-16") if value is not None and value < 1e-16 else figure(value, 3)


def _flattened(record: BaseModel | dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in dict(record).items():
        if isinstance(value, BaseModel | dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value not in (None, []):
            yield prefix + name, value


def _written(name: str, value: Any) -> str:
    if isinstance(value, list):
        return " ".join(_written(name, item) for item in value)
    if value is None or type(value) in (int, float):
        return p_value(value) if name == "p_value" else figure(value)
    return str(value)
