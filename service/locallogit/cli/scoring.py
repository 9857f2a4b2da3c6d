"""Commands that judge a model. Options named as the client's keywords reach it through `given`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from locallogit.cli import session
from locallogit.cli.session import ApiKey, ConfLevel, Folds, Json, Model, Repeats, Seed, Url, connected, given
from locallogit.cli.terminal import note, progress_bar, warn, write_json

HeldOut = Annotated[str | None, Option("--on", help="Score a held-out dataset, or a file, which is not kept.")]
InSample = Annotated[bool | None, Option("--in-sample", help="Score the training rows, which flatters the model.")]
Bins = Annotated[list[float] | None, Option(help="An edge of the calibration bins. Repeatable.")]
Method = Annotated[Literal["profile", "wald"] | None, Option(help="Of the odds ratios' intervals.")]
PlotName = Literal["effect", "surface", "coefficients", "calibration", "roc", "residuals", "selection"]


def coefficients(
    context: typer.Context,
    model: Model,
    conf_level: ConfLevel = None,
    method: Method = None,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Give a global model's odds ratios, with their intervals."""
    from locallogit.cli.views import show_coefficients

    with connected(context) as client:
        answer = client.coefficients(model, conf_level=conf_level, method=method)
    (write_json if as_json else show_coefficients)(answer)
    warn(answer.warnings)


def evaluate(
    context: typer.Context,
    model: Model,
    held_out: HeldOut = None,
    in_sample: InSample = None,
    folds: Folds = None,
    repeats: Repeats = None,
    seed: Seed = None,
    threshold: session.Threshold = None,
    by: Annotated[str | None, Option(help="Also score each subgroup of this column.")] = None,
    bins: Bins = None,
    conf_level: ConfLevel = None,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Score a model, by default by cross-validation."""
    from locallogit.cli.score_views import show_evaluation
    from locallogit.client.keywords import Evaluating

    with (
        connected(context) as client,
        nullcontext() if held_out is None else session.dataset_for(client, held_out) as dataset_id,
        progress_bar("Evaluating") as progress,
    ):
        answer = client.evaluate(model, progress=progress, **given(context, Evaluating, dataset_id=dataset_id))
    (write_json if as_json else show_evaluation)(answer)
    warn(answer.warnings)


def compare(
    context: typer.Context,
    models: Annotated[list[str], Argument(help="Ids or aliases, with the baseline first.")],
    held_out: HeldOut = None,
    in_sample: InSample = None,
    folds: Folds = None,
    repeats: Repeats = None,
    seed: Seed = None,
    conf_level: ConfLevel = None,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Score models on the same folds, and test their differences."""
    from locallogit.cli.score_views import show_comparison
    from locallogit.client.keywords import Scoring

    with (
        connected(context) as client,
        nullcontext() if held_out is None else session.dataset_for(client, held_out) as dataset_id,
        progress_bar("Comparing") as progress,
    ):
        answer = client.compare(models, progress=progress, **given(context, Scoring, dataset_id=dataset_id))
    if as_json:
        write_json(answer)
    else:
        show_comparison(answer, models)
    warn(answer.warnings)


def plot(
    context: typer.Context,
    model: Model,
    name: Annotated[PlotName, Argument(help="Which plot.")] = "effect",
    output: Annotated[Path | None, Option("--output", "-o", help="A .svg or .png file; NAME.svg by default.")] = None,
    vary: Annotated[list[str] | None, Option(help="The column along an axis. Twice for a surface.")] = None,
    by: Annotated[str | None, Option(help="A curve or a panel for each level of this column.")] = None,
    at: Annotated[list[str] | None, Option(help="Hold a column at a value, as bmi:27. Repeatable.")] = None,
    bandwidth: Annotated[list[str] | None, Option(help="A panel at 200, or at age:10,bmi:5. Repeatable.")] = None,
    span: Annotated[list[float] | None, Option(help="A panel at this span. Repeatable.")] = None,
    points: Annotated[int | None, Option(help="Along each numeric axis.")] = None,
    conf_level: ConfLevel = None,
    interval: session.Interval = None,
    simultaneous: Annotated[bool | None, Option("--simultaneous", help="A band that holds the whole curve.")] = None,
    rug: Annotated[bool | None, Option("--rug/--no-rug", help="Mark where the training rows lie.")] = None,
    overlay: Annotated[bool | None, Option("--overlay/--no-overlay", help="Draw the global fit too.")] = None,
    method: Method = None,
    type: Annotated[Literal["deviance", "pearson", "response"] | None, Option(help="Of the residuals.")] = None,
    held_out: HeldOut = None,
    in_sample: InSample = None,
    folds: Folds = None,
    repeats: Repeats = None,
    seed: Seed = None,
    bins: Bins = None,
    threshold: Annotated[float | None, Option(help="Mark this threshold on the ROC curve.")] = None,
    title: Annotated[str | None, Option(help="Above the plot.")] = None,
    width: Annotated[int | None, Option(help="In CSS pixels.")] = None,
    height: Annotated[int | None, Option(help="In CSS pixels.")] = None,
    dpi: Annotated[int | None, Option(help="Of a PNG.")] = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Draw a model, as SVG or PNG."""
    from locallogit.client.keywords import Plotting

    output = output or Path(f"{name}.svg")
    format = session.suffix_of(output, ("svg", "png"))
    with (
        connected(context) as client,
        nullcontext() if held_out is None else session.dataset_for(client, held_out) as dataset_id,
        progress_bar("Drawing"),
    ):
        output.write_bytes(client.plot(model, name, format, **given(context, Plotting, dataset_id=dataset_id)))
    if sys.stderr.isatty():
        note(f"Wrote {output}.")
