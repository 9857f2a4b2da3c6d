"""The `locallogit` command. The client and the service are imported only when needed, so that `--help` stays quick."""

import gc
from typing import Annotated

import typer

from locallogit import __version__
from locallogit.cli import analysing, catalogue, fitting, hosting, operating, predicting, shipping
from locallogit.cli.session import Command
from locallogit.schemas.analyses import ANALYSES

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help is quicker, and prints users' text as it is
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

COMMANDS: list[Command] = [
    hosting.serve,
    hosting.example,
    fitting.upload,
    fitting.fit,
    predicting.predict,
    *map(analysing.command_for, ANALYSES.values()),
    analysing.plot,
    catalogue.list_,
    catalogue.show,
    catalogue.delete,
    catalogue.alias,
    operating.history,
    operating.rollback,
    operating.monitor,
    operating.audit,
    shipping.export,
    shipping.import_,
    hosting.backup,
    hosting.restore,
]
for command in COMMANDS:
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(operating.keys, name="keys")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"locallogit {__version__}")
        raise typer.Exit


@app.callback()
def commands(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Risk prediction by global and locally weighted logistic regression.

    Start the service with `locallogit serve`. The other commands find it through --url or LOCALLOGIT_URL, and send it
    --api-key or LOCALLOGIT_API_KEY.
    """


def main() -> None:
    gc.freeze()  # or the collections on the way out would go through every schema
    app(prog_name="locallogit")
