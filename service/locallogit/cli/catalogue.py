"""Commands for what the service holds. An id's prefix says what it names, and anything else is an alias."""

import re
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from locallogit.cli.session import ApiKey, Json, Model, Url, connected
from locallogit.cli.terminal import say, table, warn, write_json

Force = Annotated[bool, Option("--force", help="Go ahead even if callers of an alias would notice.")]


def list_(
    context: typer.Context,
    what: Annotated[Literal["models", "datasets", "aliases", "jobs"], Argument(help="What to list.")] = "models",
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only the ids, or the aliases' names.")] = False,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """List the models, datasets, aliases or jobs."""
    from locallogit.cli.views import LISTINGS

    with connected(context) as client:
        items = getattr(client, what)()
        if as_json:
            write_json(items)
            return
        headings, rows = LISTINGS[what](client, items)
    if quiet:
        for row in rows:
            say(row[0])
    elif rows:
        table(headings, rows)
    else:
        say(f"There are no {what}.")


def show(
    context: typer.Context,
    name: Annotated[str, Argument(help="The id of a dataset, a model or a job, or an alias.")],
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Describe a dataset, a model or a job."""
    from locallogit.cli import views

    with connected(context) as client:
        if _kind(name) == "dataset":
            dataset = client.dataset(name)
            (write_json if as_json else views.show_dataset)(dataset)
            warn(dataset.warnings)
        elif _kind(name) == "job":
            (write_json if as_json else views.show_job)(client.job(name))
        else:
            model = client.model(name)
            if as_json:
                write_json(model)
            else:
                views.show_model(model)
                views.show_inputs(client.schema(model))
            warn(model.warnings)


def delete(
    context: typer.Context,
    names: Annotated[list[str], Argument(help="Ids of datasets, models or jobs, or aliases.")],
    cascade: Annotated[bool, Option("--cascade", help="Delete a dataset's models too.")] = False,
    force: Force = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Delete datasets, models or aliases, or cancel jobs.

    An alias loses only its name; to delete its model, give the model's id.
    """
    with connected(context) as client:
        for name in names:
            match _kind(name):
                case "dataset":
                    client.delete_dataset(name, cascade=cascade, force=force)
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


def alias(
    context: typer.Context,
    name: Annotated[str, Argument(help="The name to set or move.")],
    model: Model,
    force: Force = False,
    as_json: Json = False,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Give a model a name that callers can keep across refits."""
    with connected(context) as client:
        answer = client.set_alias(name, model, force=force)
    if as_json:
        write_json(answer)
    else:
        say(f"{answer.name} now names {answer.model_id}.")


def _kind(name: str) -> str:
    prefix = re.fullmatch(r"(ds|m|job)_[0-9a-f]+", name)
    return {"ds": "dataset", "m": "model", "job": "job"}[prefix[1]] if prefix else "alias"
