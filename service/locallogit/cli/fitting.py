"""`upload` and `fit`."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from locallogit.cli.flags import numbers
from locallogit.cli.layout import present
from locallogit.cli.session import Given, Json, Quiet, calls_service, dataset_for, file_named, label_of
from locallogit.cli.terminal import note, progress_bar
from locallogit.schemas.datasets import UploadOptions
from locallogit.schemas.kinds.local import SelectionOptions
from locallogit.schemas.models import DEFAULT_KIND, FitRequest, kind_taking

if TYPE_CHECKING:
    from locallogit.client import Client


@calls_service(UploadOptions)
def upload(
    client: "Client",
    options: Given,
    file: Annotated[str, Argument(help="A CSV, JSON, Parquet or xlsx file, or - for standard input.")],
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Store a file as a dataset, and show how it was read."""
    options.setdefault("name", label_of(file))
    with progress_bar("Uploading") as progress:
        dataset = client.upload(file_named(file), progress=progress, **options)
    present(dataset, as_json, quiet)


@calls_service(FitRequest, SelectionOptions, leave_out=("dataset_id", "selection", "bandwidths", "spans"))
def fit(
    client: "Client",
    options: Given,
    data: Annotated[str, Argument(help="A dataset's id, or a file to upload first.")],
    formula: Annotated[str, Argument(help="An R formula, such as 'type ~ age + bmi'.")],
    alias: Annotated[str | None, Option(help="Set or move this alias to the new model.")] = None,
    weights: Annotated[str | None, Option(help="COLUMN:frequency or COLUMN:sampling.")] = None,
    penalty: Annotated[str | None, Option(help="auto, none, firth, ridge:auto, or ridge:LAMBDA.")] = None,
    bandwidth: Annotated[list[str] | None, Option(help="Local: 200, or age:10,bmi:5. Repeatable.")] = None,
    span: Annotated[list[float] | None, Option(help="Local: the share of rows in a window. Repeatable.")] = None,
    quiet: Quiet = False,
    as_json: Json = False,
) -> None:
    """Fit a global, a local or an additive logistic regression.

    An option of one kind implies that --kind. Repeated bandwidths or spans are chosen among by cross-validation.
    """
    options |= _window(options, [numbers(text, "--bandwidth") for text in bandwidth or ()], span or [])
    options["weights"] = weights and _weights(weights)
    options["penalty"] = penalty and _penalty(penalty)
    if implied := {kind_taking(name) for name in options if options[name] is not None} - {DEFAULT_KIND, None}:
        options.setdefault("kind", min(implied, key=str))
    with dataset_for(client, data, keep=True) as dataset_id, progress_bar("Fitting") as progress:
        model = client.fit(dataset_id, formula, progress=progress, **options)
    try:
        if alias is not None:  # before printing, which `| head` may cut short
            client.set_alias(alias, model)
    finally:  # the model's id must be known even if the alias is refused
        present(model, as_json, quiet)
    if alias is not None and not (as_json or quiet):
        note(f"{alias} now names this model.")


def _window(options: Given, bandwidths: list[object], spans: list[float]) -> Given:
    """One window, or a `selection` among several, which takes its own flags out of `options`."""
    selection = {name: options.pop(name) for name in SelectionOptions.model_fields if name in options}
    if selection or len(bandwidths) > 1 or len(spans) > 1:
        return {"selection": selection | {"bandwidths": bandwidths or None, "spans": spans or None}}
    return {"bandwidth": bandwidths[0] if bandwidths else None, "span": spans[0] if spans else None}


def _penalty(text: str) -> object:
    if text in ("auto", "none", "firth"):
        return text
    name, _, value = text.partition(":")
    with suppress(ValueError):
        if name == "ridge" and (value == "auto" or 0 < float(value) < math.inf):
            return {name: value if value == "auto" else float(value)}
    forms = "--penalty auto, none or firth, --penalty ridge:auto, or --penalty ridge:LAMBDA with LAMBDA above 0"
    raise typer.BadParameter(f"write {forms}.", param_hint="--penalty")


def _weights(text: str) -> dict[str, str]:
    column, colon, kind = text.rpartition(":")
    if not colon or kind not in ("frequency", "sampling"):
        raise typer.BadParameter(
            "write --weights COLUMN:frequency for counts, or COLUMN:sampling.", param_hint="--weights"
        )
    return {"column": column, "type": kind}
