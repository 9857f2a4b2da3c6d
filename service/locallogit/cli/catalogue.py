"""Commands for what the service holds. An id's prefix says what it names, and anything else is an alias."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from locallogit.cli.layout import present
from locallogit.cli.session import Json, Model, calls_service
from locallogit.cli.terminal import say, table, write_json
from locallogit.cli.views import listing, show_candidates, show_inputs
from locallogit.schemas.models import FittedModel

if TYPE_CHECKING:
    from locallogit.client import Client

Force = Annotated[bool, Option("--force", help="Go ahead even if callers of an alias would notice.")]
IfMatch = Annotated[str | None, Option(metavar="ID", help="Go ahead only if the alias still points at this model.")]


@calls_service()
def list_(
    client: "Client",
    what: Annotated[Literal["models", "datasets", "aliases", "jobs"], Argument(help="What to list.")] = "models",
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only the ids, or the aliases' names.")] = False,
    as_json: Json = False,
) -> None:
    """List the models, datasets, aliases or jobs."""
    items = getattr(client, what)()
    if as_json:
        write_json(items)
        return
    headings, rows = listing(what, items, client.aliases)
    if quiet:
        for row in rows:
            say(row[0])
    elif rows:
        table(headings, rows)
    else:
        say(f"There are no {what}.")


@calls_service()
def show(
    client: "Client",
    name: Annotated[str, Argument(help="The id of a dataset, a model or a job, or an alias.")],
    as_json: Json = False,
) -> None:
    """Describe a dataset, a model or a job."""
    answer = {"dataset": client.dataset, "job": client.job}.get(_kind(name), client.model)(name)
    present(answer, as_json)
    if isinstance(answer, FittedModel) and not as_json:
        if selection := getattr(answer, "selection", None):
            show_candidates(selection)
        show_inputs(client.schema(answer))


@calls_service()
def delete(
    client: "Client",
    names: Annotated[list[str], Argument(help="Ids of datasets, models or jobs, or aliases.")],
    cascade: Annotated[bool, Option("--cascade", help="Delete a dataset's models too.")] = False,
    keep_models: Annotated[bool, Option("--keep-models", help="Keep a dataset's models that need no rows.")] = False,
    force: Force = False,
) -> None:
    """Delete datasets, models or aliases, or cancel jobs.

    An alias loses only its name; to delete its model, give the model's id.
    """
    for name in names:
        match _kind(name):
            case "dataset":
                client.delete_dataset(name, cascade=cascade, force=force, keep_models=keep_models)
                say(f"Deleted dataset {name}.")
            case "model":
                client.delete_model(name, force=force)
                say(f"Deleted model {name}.")
            case "job":
                client.cancel_job(name)
                say(f"Job {name} is stopped, and holds no result.")
            case _:
                client.delete_alias(name)
                say(f"Deleted the alias {name}. Its model stays.")


@calls_service()
def alias(
    client: "Client",
    name: Annotated[str, Argument(help="The name to set or move.")],
    model: Model,
    force: Force = False,
    if_match: IfMatch = None,
    as_json: Json = False,
) -> None:
    """Give a model a name that callers can keep across refits."""
    present(client.set_alias(name, model, force=force, if_match=if_match), as_json)


def _kind(name: str) -> str:
    prefix = re.fullmatch(r"(ds|m|job)_[0-9a-f]+", name)
    return {"ds": "dataset", "m": "model", "job": "job"}[prefix[1]] if prefix else "alias"
