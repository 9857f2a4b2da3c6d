"""Commands for the machine that holds the data. They need no running service."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from locallogit.cli.terminal import fail, say, write_file
from locallogit.errors import Refusal

if TYPE_CHECKING:
    from locallogit.settings import Settings

DataDir = Annotated[Path | None, Option(help="Where datasets and models are kept; locallogit-data by default.")]
Json = Annotated[bool, Option("--json", help="Print the counts as JSON.")]


def serve(
    host: Annotated[str | None, Option(help="127.0.0.1 by default. Any but loopback needs a key.")] = None,
    port: Annotated[int | None, Option(help="8000 by default.")] = None,
    data_dir: DataDir = None,
    workers: Annotated[int | None, Option(help="Processes that answer requests; 1 by default.")] = None,
    in_memory: Annotated[bool | None, Option("--in-memory", help="Write nothing to disk.")] = None,
    models: Annotated[Path | None, Option(help="Serve this folder's model files, read-only, with no database.")] = None,
    demo: Annotated[bool | None, Option("--demo", help="Load an example model of each kind.")] = None,
) -> None:
    """Run the service.

    Each option is also a variable, such as LOCALLOGIT_DATA_DIR.
    """
    storage = {"data_dir": data_dir, "in_memory": in_memory, "models": models}
    with _settings(False, host=host, port=port, workers=workers, demo=demo, **storage) as chosen:
        from locallogit.api import server

        server.serve(chosen)


def example() -> None:
    """Print an example file: diabetes in 200 Pima women."""
    from locallogit.example import pima_csv

    write_file(pima_csv())


def backup(
    file: Annotated[Path, Argument(help="The file to write.")],
    data_dir: DataDir = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Copy the whole database to one file.

    The service may be running. Give its --data-dir, or its LOCALLOGIT_DATABASE_URL.
    """
    from locallogit.store import backup as backups

    with _settings(as_json, data_dir=data_dir) as settings:
        counts = backups.backup(settings, file, overwrite=overwrite)
    say(json.dumps(counts) if as_json else f"Wrote {file} ({_listed(counts)}).")


def restore(
    file: Annotated[Path, Argument(help="A file that `backup` wrote.")],
    data_dir: DataDir = None,
    replace: Annotated[bool, Option("--replace", help="First delete all that the database holds.")] = False,
    as_json: Json = False,
) -> None:
    """Load a backup into a database.

    The service may be running. Give its --data-dir, or its LOCALLOGIT_DATABASE_URL.
    """
    from locallogit.store import backup as backups

    with _settings(as_json, data_dir=data_dir) as settings:
        counts = backups.restore(settings, file, replace=replace)
    say(json.dumps(counts) if as_json else f"Restored {file} ({_listed(counts)}).")


@contextmanager
def _settings(as_json: bool = False, **options: object) -> Iterator["Settings"]:
    from locallogit.settings import load_settings

    try:
        settings = load_settings(**{name: value for name, value in options.items() if value is not None})
        if options["data_dir"] and settings.database_url:  # or `restore --replace` could empty the wrong database
            detail = "--data-dir names a SQLite database, but LOCALLOGIT_DATABASE_URL is set."
            raise Refusal("invalid_request", detail, hint="Leave one of them out.")
        if options["data_dir"] and options.get("models"):
            raise Refusal("invalid_request", "--models uses no database, so --data-dir has no use.")
        yield settings
    except Refusal as refusal:
        fail(refusal.code, refusal.detail, refusal.hint, as_json)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
