"""Writing for people and for scripts. Users' text passes through `printable`, and is never read as markup."""

import json
import re
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from locallogit.cli.as_typed import as_typed

if TYPE_CHECKING:
    from pydantic import BaseModel

    from locallogit.schemas.common import Notice

REFUSED, UNAVAILABLE = 1, 3  # exit codes; 2 is for a malformed command
QUIET_SECONDS = 0.3  # work that is quicker gets no progress bar
UNPRINTABLE = ("Cc", "Cs", "Zl", "Zp")
TURNS_TEXT_ROUND = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Figure(str):
    """A number that is already written out. Like other numbers, it is set flush right."""


def printable(text: str) -> str:
    """With the characters that would steer the terminal written as escapes."""
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in UNPRINTABLE or TURNS_TEXT_ROUND.match(letter) else letter
        for letter in text
    )


def figure(value: float | None, digits: int = 4) -> Figure:
    """To so many significant digits, but with all those before the point."""
    if value is None:
        return Figure("-")
    if isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e15 or (value % 1 == 0 and abs(value) < 1e15):
        return Figure(f"{value:,.0f}")
    return Figure(f"{value:#.{digits}g}".rstrip("."))


def say(*lines: str) -> None:
    typer.echo("\n".join(map(printable, lines)))


def note(line: str) -> None:
    """For the person, on standard error, so that a pipe gets only the answer."""
    typer.echo(printable(line), err=True)


def warn(notices: Iterable["Notice"]) -> None:
    for notice in notices:
        note(f"Warning: {as_typed(notice.detail)}")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns. Nothing is cut to fit: half of an id or a number is worse than a long line."""
    from rich.cells import cell_len

    columns = []
    for column in zip(headings, *rows, strict=True):
        cells = [printable(cell) for cell in column]
        sizes = [cell_len(cell) for cell in cells]
        width, flush_right = max(sizes), isinstance(column[-1], Figure)
        gaps = (" " * (width - size) for size in sizes)
        columns.append([gap + cell if flush_right else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
    heading, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    typer.secho(heading, bold=True)
    typer.echo("".join(f"{line}\n" for line in lines), nl=False)


def write_json(answer: "BaseModel | Sequence[BaseModel]") -> None:
    def plain(item: "BaseModel") -> object:
        return item.model_dump(mode="json", exclude_unset=True)

    print(json.dumps([plain(item) for item in answer] if isinstance(answer, Sequence) else plain(answer), indent=2))


def write_file(content: bytes, output: Path | None = None) -> None:
    """To `output`, or else to standard output: exactly, unless that is a terminal."""
    if output:
        output.expanduser().write_bytes(content)
        if sys.stderr.isatty():
            note(f"Wrote {output}.")
    elif sys.stdout.isatty():
        say(*content.decode().removesuffix("\n").split("\n"))
    else:
        typer.echo(content, nl=False)


def fail(code: str, detail: str, hint: str | None, as_json: bool, exit_code: int = REFUSED, **more: object) -> NoReturn:
    if as_json:
        problem = {"code": code, "detail": detail, "hint": hint, **more}
        typer.echo(json.dumps({name: value for name, value in problem.items() if value is not None}), err=True)
    else:
        note(f"Error: {detail}")
        if hint:
            note(f"Hint: {hint}")
    raise typer.Exit(exit_code)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """A function to call with the share done, or None where nobody is watching. At zero, the bar pulses."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

    columns = SpinnerColumn(), label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=None)
    delay = threading.Timer(QUIET_SECONDS, bar.start)
    delay.start()
    try:
        # Never 100%: a file that has been sent has still to be read.
        yield lambda share: bar.update(task, total=1 if share else None, completed=min(share, 0.99))
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
