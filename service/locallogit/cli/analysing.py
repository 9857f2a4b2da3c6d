"""A command for each analysis, made from its declaration, and `plot`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from locallogit.cli.layout import present
from locallogit.cli.score_views import show_comparison
from locallogit.cli.session import Given, Json, Model, calls_service, suffix_of
from locallogit.cli.terminal import progress_bar, warn, write_file
from locallogit.schemas.analyses import FILLED_IN, Analysis
from locallogit.schemas.evaluation import Comparison
from locallogit.schemas.plots import PlotName, PlotOptions

if TYPE_CHECKING:
    from locallogit.client import Client

Models = Annotated[list[str], Argument(help="Ids or aliases.")]


def command_for(analysis: Analysis) -> Callable[..., None]:
    def of_one(client: "Client", options: Given, model: Model, as_json: Json = False) -> None:
        _analyse(client, analysis, model, options, as_json)

    def of_several(client: "Client", options: Given, models: Models, as_json: Json = False) -> None:
        _analyse(client, analysis, models, options, as_json)

    command = of_one if analysis.is_of_one_model else of_several
    command.__name__, command.__doc__ = analysis.name, analysis.summary.replace("`", "")
    return calls_service(analysis.request, leave_out=FILLED_IN)(command)


def _analyse(client: "Client", analysis: Analysis, models: str | list[str], options: Given, as_json: bool) -> None:
    with progress_bar("Evaluating") as progress:
        if analysis.method == "POST":  # progress takes a job, and a mere look should not queue behind other jobs
            options["progress"] = progress
        answer = getattr(client, analysis.name)(models, **options)
    if analysis.is_page:
        write_file(answer.encode())
    elif isinstance(answer, Comparison) and not as_json:
        show_comparison(answer, models)
        warn(answer.warnings)
    else:
        present(answer, as_json)


@calls_service(PlotOptions)
def plot(
    client: "Client",
    options: Given,
    model: Model,
    name: Annotated[PlotName, Argument(help="Which plot.")] = "effect",
    output: Annotated[Path | None, Option("--output", "-o", help="A .svg or .png file; NAME.svg by default.")] = None,
) -> None:
    """Draw a model, as SVG or PNG."""
    output = output or Path(f"{name}.svg")
    format = suffix_of(output, ("svg", "png"))
    with progress_bar("Drawing"):
        content = client.plot(model, name, format, **options)
    write_file(content, output)
