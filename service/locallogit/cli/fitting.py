"""`upload` and `fit`. Options named as the client's keywords reach it through `given`."""

import re
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from locallogit.cli import session
from locallogit.cli.session import ApiKey, Folds, Json, Quiet, Repeats, Seed, Url, connected, given
from locallogit.cli.terminal import note, progress_bar, say, warn, write_json

Name = Annotated[str | None, Option(help="A label for people.")]
TERM_AND_NUMBER = re.compile(r"\s*(.+?)\s*:\s*([^:,]+)(?:,|$)")  # a term may hold commas, as poly(x, 2) does


def upload(
    context: typer.Context,
    file: Annotated[str, Argument(help="A CSV, JSON, Parquet or xlsx file, or - for standard input.")],
    name: Name = None,
    format: session.Format = None,
    delimiter: session.Delimiter = None,
    decimal: session.Decimal = None,
    encoding: session.Encoding = None,
    header: session.Header = None,
    missing: session.Missing = None,
    missing_in: session.MissingIn = None,
    not_missing: session.NotMissing = None,
    skip: session.Skip = None,
    sheet: session.Sheet = None,
    types: session.Types = None,
    date_format: session.DateFormat = None,
    case: session.Case = None,
    quiet: Quiet = False,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Store a file as a dataset, and show how it was read."""
    from locallogit.cli.views import show_dataset
    from locallogit.client.keywords import Reading

    with connected(context) as client, progress_bar("Uploading") as progress:
        data, label = session.file_named(file), name or session.label_of(file)
        dataset = client.upload(data, name=label, progress=progress, **given(context, Reading))
    if as_json:
        write_json(dataset)
    elif quiet:
        say(dataset.id)
    else:
        show_dataset(dataset)
    warn(dataset.warnings)


def fit(
    context: typer.Context,
    data: Annotated[str, Argument(help="A dataset's id, or a file to upload first.")],
    formula: Annotated[str, Argument(help="An R formula, such as 'type ~ age + bmi'.")],
    kind: Annotated[Literal["global", "local"] | None, Option(help="global, unless a local option is given.")] = None,
    event: Annotated[str | None, Option(help="The outcome value whose probability is modelled.")] = None,
    alias: Annotated[str | None, Option(help="Set or move this alias to the new model.")] = None,
    name: Name = None,
    trials: Annotated[str | None, Option(help="Column of trial counts; the outcome then counts successes.")] = None,
    weights: Annotated[str | None, Option(help="COLUMN:frequency or COLUMN:sampling.")] = None,
    cluster: Annotated[str | None, Option(help="Column of sampling units or of repeated subjects.")] = None,
    strata: Annotated[str | None, Option(help="Column of survey strata.")] = None,
    penalty: Annotated[str | None, Option(help="auto, none, firth, or ridge:LAMBDA.")] = None,
    bandwidth: Annotated[
        list[str] | None, Option(help="Local: 200, or age:10,bmi:5. Repeat it to choose by cross-validation.")
    ] = None,
    span: Annotated[
        list[float] | None, Option(help="Local: the share of rows in a window. Repeat it likewise.")
    ] = None,
    criterion: Annotated[str | None, Option(help="Local: choose the window by log_loss, brier or auc.")] = None,
    folds: Folds = None,
    repeats: Repeats = None,
    seed: Seed = None,
    scale: Annotated[str | None, Option(help="Local, with --span: stretch the window, as age:2.5.")] = None,
    kernel: Annotated[str | None, Option(help="Local: such as epanechnikov, tricube or gaussian.")] = None,
    degree: Annotated[int | None, Option(help="Local: 0, 1 or 2.")] = None,
    smooth: Annotated[list[str] | None, Option(help="Local: a term that defines distance. Repeatable.")] = None,
    match: Annotated[list[str] | None, Option(help="Local: a category that neighbours share. Repeatable.")] = None,
    tolerance: Annotated[float | None, Option(help="Local: answer from a surface this close to exact.")] = None,
    quiet: Quiet = False,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Fit a global or a local logistic regression."""
    from locallogit.cli.views import show_model
    from locallogit.client.keywords import Fitting
    from locallogit.schemas.models import DEFAULT_KIND, kind_taking

    widths = [
        _by_term(text, "--bandwidth") if ":" in text else _number(text, "--bandwidth") for text in bandwidth or ()
    ]
    selection: dict[str, object] = {"criterion": criterion, "folds": folds, "repeats": repeats, "seed": seed}
    selection = {name: value for name, value in selection.items() if value is not None}
    window: dict[str, object]
    if selection or len(widths) > 1 or len(span or ()) > 1:
        window = {
            "selection": selection | {"bandwidths": widths or None, "spans": span},
            "bandwidth": None,
            "span": None,
        }
    else:
        window = {"bandwidth": widths[0] if widths else None, "span": span[0] if span else None}
    options = given(
        context,
        Fitting,
        weights=weights and _weights(weights),
        penalty=_by_term(penalty, "--penalty") if penalty and ":" in penalty else penalty,
        scale=scale and _by_term(scale, "--scale"),
        **window,
    )
    if implied := {kind_taking(name) for name in options} - {DEFAULT_KIND, None}:
        options.setdefault("kind", implied.pop())
    with connected(context) as client:
        with session.dataset_for(client, data, keep=True) as dataset_id, progress_bar("Fitting") as progress:
            model = client.fit(dataset_id, formula, progress=progress, **options)
        try:
            if alias is not None:  # before printing, which `| head` may cut short
                client.set_alias(alias, model)
        finally:  # the model's id must be known even if the alias is refused
            if as_json:
                write_json(model)
            elif quiet:
                say(model.id)
            else:
                show_model(model)
            warn(model.warnings)
    if alias is not None and not (as_json or quiet):
        note(f"{alias} now names this model.")


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number.", param_hint=option) from None


def _by_term(text: str, option: str) -> dict[str, float]:
    pairs = TERM_AND_NUMBER.findall(text)
    if TERM_AND_NUMBER.sub("", text) or len(dict(pairs)) < len(pairs):
        raise typer.BadParameter("give each name once, as NAME:NUMBER,NAME:NUMBER.", param_hint=option)
    return {term: _number(number, option) for term, number in pairs}


def _weights(text: str) -> dict[str, str]:
    column, colon, kind = text.rpartition(":")
    if not colon:
        raise typer.BadParameter("write COLUMN:frequency for counts, or COLUMN:sampling.", param_hint="--weights")
    return {"column": column, "type": kind}
