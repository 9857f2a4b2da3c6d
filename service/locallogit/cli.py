"""The `locallogit` command. Each command imports what it needs, so that `--help` stays quick."""

from pathlib import Path
from typing import Annotated

import typer

from locallogit.errors import Refusal

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def commands() -> None:
    """Risk prediction by global and locally weighted logistic regression."""


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Any but loopback needs a key.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(help="The port to listen on.", show_default="8000")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where datasets and models are kept.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that answer requests.", show_default="1")] = None,
    in_memory: Annotated[bool, typer.Option("--in-memory", help="Write nothing to disk.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Load the models pima-global and pima-local.")] = False,
) -> None:
    """Run the service. Each option is also a variable, such as LOCALLOGIT_DATA_DIR."""
    from locallogit.api import server
    from locallogit.settings import load_settings

    given = {"host": host, "port": port, "data_dir": data_dir, "workers": workers}
    given |= {"in_memory": in_memory or None, "demo": demo or None}
    server.serve(load_settings(**{name: value for name, value in given.items() if value is not None}))


def main() -> None:
    try:
        app()
    except Refusal as refusal:
        typer.echo(" ".join(filter(None, (refusal.detail, refusal.hint))), err=True)
        raise SystemExit(1) from None
