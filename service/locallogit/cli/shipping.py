"""Commands that move a model as a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from locallogit.cli.layout import present
from locallogit.cli.session import Json, Model, Quiet, calls_service, file_named
from locallogit.cli.terminal import say, write_file

if TYPE_CHECKING:
    from locallogit.client import Client


@calls_service()
def export(
    client: "Client",
    model: Model,
    output: Annotated[Path | None, Option("--output", "-o", help="The file; standard output by default.")] = None,
    include_rows: Annotated[bool, Option("--include-rows", help="Let a local model take its training rows.")] = False,
) -> None:
    """Write a model as one JSON file, without its training rows."""
    write_file(client.export_model(model, include_rows=include_rows), output)


@calls_service()
def import_(
    client: "Client",
    file: Annotated[str, Argument(help="A file that `export` wrote, or - for standard input.")],
    name: Annotated[str | None, Option(help="A label for people; the file's own by default.")] = None,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Store the model in a file, under a new id."""
    model = client.import_model(file_named(file), name=name)
    if quiet:
        say(model.id)
    else:
        present(model, as_json)
