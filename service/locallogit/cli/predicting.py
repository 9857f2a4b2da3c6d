"""`predict`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer
from typer import Argument, Option

from locallogit.cli.session import Given, Json, Model, calls_service, file_named, suffix_of
from locallogit.cli.terminal import progress_bar, warn, write_file
from locallogit.cli.views import show_predictions
from locallogit.schemas.datasets import DATASET_ID, ReadOptions
from locallogit.schemas.predictions import AnswerFormat, BatchOptions

if TYPE_CHECKING:
    from locallogit.client import Client

LARGEST_QUICK_FILE = 2**16  # in bytes; a job would store the rows, and for so few it has no progress to show


@calls_service(BatchOptions, ReadOptions)
def predict(
    client: "Client",
    options: Given,
    model: Model,
    data: Annotated[list[str], Argument(help="COLUMN=VALUE for each column, or a file, or -, or a dataset's id.")],
    output: Annotated[Path | None, Option("--output", "-o", help="Write a .csv, .parquet or .json file.")] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
) -> None:
    """Give a probability and its interval for each row.

    For example: locallogit predict pima-local age=45 bmi=27
    """
    from locallogit.client.batch_warnings import warnings_in

    if as_csv + as_json + (output is not None) > 1:
        raise typer.BadParameter("give only one of --output, --csv and --json.")
    answer: AnswerFormat = "csv" if as_csv else "json"
    if output:
        answer = suffix_of(output, get_args(AnswerFormat))
    queries = _queries(data)
    if output and isinstance(queries, Path) and output.exists() and output.samefile(queries):
        raise typer.BadParameter("that is the input, which the answers would replace.", param_hint="--output")
    with progress_bar("Predicting") if _may_be_long(queries) else nullcontext() as progress:
        content = client.predict_bytes(model, queries, answer, progress=progress, **options)
    if output or as_csv or as_json:
        write_file(content + b"\n" * as_json, output)
    else:
        show_predictions(content)
    if not as_json:
        warn(warnings_in(content, answer))


def _queries(words: list[str]) -> dict[str, str] | str | Path | bytes:
    """Values stay text: the service knows each column's type, so `007` is safe as a category."""
    if len(words) == 1 and ("=" not in words[0] or Path(words[0]).exists()):
        return words[0] if DATASET_ID.fullmatch(words[0]) else file_named(words[0])
    row: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals or name in row:
            fault = "repeats a column" if equals else "is not COLUMN=VALUE"
            raise typer.BadParameter(f"{word!r} {fault}. Give one row, or one file.", param_hint="DATA")
        row[name] = value
    return row


def _may_be_long(queries: dict[str, str] | str | Path | bytes) -> bool:
    size = queries.stat().st_size if isinstance(queries, Path) else len(queries)
    return isinstance(queries, str) or size > LARGEST_QUICK_FILE
