"""What the commands that call the service share: their options, their client, and how a failure ends them."""

import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from locallogit.cli.terminal import REFUSED, UNAVAILABLE, fail, progress_bar, warn

if TYPE_CHECKING:
    from locallogit.client import Client

Url = Annotated[str | None, Option(help="The service. By default LOCALLOGIT_URL, or http://127.0.0.1:8000.")]
ApiKey = Annotated[str | None, Option(help="By default LOCALLOGIT_API_KEY, which other users cannot see.")]
Json = Annotated[bool, Option("--json", help="Print the service's answer as JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only the id.")]
Model = Annotated[str, Argument(help="A model's id or alias.")]
ConfLevel = Annotated[float | None, Option(help="Of the intervals; 0.95 by default.")]
Threshold = Annotated[float | None, Option(help="The class is the event where the probability is above this.")]
Interval = Annotated[str | None, Option(help="wald, bias_corrected, sandwich, information or quasibinomial.")]
Folds = Annotated[int | None, Option(help="Of the cross-validation; 10 by default.")]
Repeats = Annotated[int | None, Option(help="Of the whole cross-validation, with new folds.")]
Seed = Annotated[int | None, Option(help="Of the random folds.")]

# How to read a file.
Format = Annotated[str | None, Option(help="csv, json, jsonl, parquet or xlsx; by default from the file.")]
Delimiter = Annotated[str | None, Option(help="One character, or tab or space.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, . or ,")]
Encoding = Annotated[str | None, Option(help="Such as latin-2.")]
Header = Annotated[bool | None, Option("--header/--no-header", help="Whether the file has a row of names.")]
Missing = Annotated[list[str] | None, Option(help="Another spelling of a missing value. Repeatable.")]
MissingIn = Annotated[list[str] | None, Option(help="COLUMN:CODE, a missing value in one column. Repeatable.")]
NotMissing = Annotated[list[str] | None, Option(help="A spelling such as NA that is a level. Repeatable.")]
Skip = Annotated[int | None, Option(help="Lines to leave out at the top of the file.")]
Sheet = Annotated[str | None, Option(help="The worksheet of an xlsx file.")]
Types = Annotated[list[str] | None, Option(help="COLUMN:TYPE, of number, boolean, category or date. Repeatable.")]
DateFormat = Annotated[str | None, Option(help="Such as %d/%m/%Y.")]
Case = Annotated[Literal["merge", "keep"] | None, Option(help="For levels that differ only in case.")]


@contextmanager
def connected(context: typer.Context) -> Iterator["Client"]:
    from locallogit.client import Client, ServiceError, ServiceWarning, Unauthorized, Unavailable

    as_json = context.params.get("as_json", False)
    warnings.simplefilter("ignore", ServiceWarning)  # each command prints its own
    try:
        with Client(context.params["url"], context.params["api_key"]) as client:
            yield client
    except ServiceError as error:
        hint = error.hint and re.sub(r"\?(cascade|force)=true", r"--\1", error.hint)
        if isinstance(error, Unauthorized):
            hint = "Set LOCALLOGIT_API_KEY, or give --api-key."
        exit_code = UNAVAILABLE if isinstance(error, Unavailable) else REFUSED
        fail(
            error.code, error.detail, hint, as_json, exit_code, status=error.status, column=error.column, row=error.row
        )
    except BrokenPipeError:  # whoever read the output has seen enough
        raise
    except OSError as error:
        action = f"open {error.filename}" if error.filename else "read or write"
        fail("file_error", f"Cannot {action}: {error.strerror}.", None, as_json)


def given(context: typer.Context, keywords: type, **converted: object) -> Any:
    """Those of the command's options that the user gave and that `keywords`, a TypedDict of the client, names."""
    options: Mapping[str, object] = context.params | converted
    return {name: options[name] for name in keywords.__annotations__ if options.get(name) not in (None, (), [], {})}


def file_named(name: str) -> Path | bytes:
    return sys.stdin.buffer.read() if name == "-" else Path(name)


def is_dataset_id(name: str) -> bool:
    from locallogit.client.sources import DATASET_ID

    return bool(DATASET_ID.fullmatch(name))


@contextmanager
def dataset_for(client: "Client", source: str, *, keep: bool = False) -> Iterator[str]:
    """The id of a dataset, or of a file uploaded for the purpose. That stays only with `keep`, and if all goes well."""
    from locallogit.client import ServiceError

    if is_dataset_id(source):
        yield source
        return
    with progress_bar("Uploading") as progress:
        dataset = client.upload(file_named(source), name=label_of(source), progress=progress)
    warn(dataset.warnings)
    kept = False
    try:
        yield dataset.id
        kept = keep
    finally:
        if not kept:
            with suppress(ServiceError):
                client.delete_dataset(dataset)


def label_of(file: str) -> str | None:
    return None if file == "-" else Path(file).name.encode(errors="replace").decode()[:200]


def suffix_of(output: Path, known: tuple[str, ...]) -> Any:
    """Checked before the work is done."""
    if (suffix := output.suffix.lower().removeprefix(".")) not in known:
        raise typer.BadParameter(f"the name must end in .{' or .'.join(known)}.", param_hint="--output")
    if not output.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {str(output.parent)!r}.", param_hint="--output")
    return suffix
