"""Commands for running models in production: keys, the audit trail, an alias's past, and drift."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import BaseModel
from typer import Argument, Option

from locallogit.cli.catalogue import Force, IfMatch
from locallogit.cli.layout import present
from locallogit.cli.session import Json, Model, calls_service
from locallogit.cli.terminal import figure, note, say, table, warn, write_json
from locallogit.schemas.audit import Action
from locallogit.schemas.keys import RoleName
from locallogit.schemas.monitor import DEFAULT_DAYS

if TYPE_CHECKING:
    from locallogit.client import Client

AliasName = Annotated[str, Argument(help="The alias.")]
KeyName = Annotated[str, Argument(help="What the log and the audit trail call the key.")]
TIME = "%Y-%m-%d %H:%M:%S"

keys = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Make, list and revoke named keys.")


@keys.command("add")
@calls_service()
def add_key(
    client: "Client",
    name: KeyName,
    role: Annotated[RoleName, Option(help="An analyst uploads and fits. An admin also manages aliases and keys.")],
    model: Annotated[
        list[str] | None, Option(metavar="ALIAS", help="Tie a predict key to this. Repeat for more.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a key, and print it. It cannot be shown again."""
    made = client.add_key(name, role, models=model)
    if as_json:
        write_json(made)
    else:
        say(made.key)
        note(f"That is the {role} key {name}. Keep it now: only its hash is stored.")


@keys.command("list")
@calls_service()
def list_keys(client: "Client", as_json: Json = False) -> None:
    """List the named keys that are in force."""
    found = client.keys()
    rows = [[key.name, key.role, ", ".join(key.models or ["any"]), f"{key.created_at:{TIME}}"] for key in found]
    _list(found, ["name", "role", "models", "made (UTC)"], rows, as_json)


@keys.command("revoke")
@calls_service()
def revoke_key(client: "Client", name: KeyName) -> None:
    """Revoke a key, on every worker and replica."""
    client.revoke_key(name)
    say(f"Revoked the key {name}.")


@calls_service()
def audit(
    client: "Client",
    action: Annotated[Action | None, Option(help="Only entries of this action.")] = None,
    subject: Annotated[str | None, Option(help="Only entries about this dataset, model, alias or key.")] = None,
    as_json: Json = False,
) -> None:
    """List who changed or exported what, newest first."""
    entries, rows = client.audit(action=action, subject=subject), []
    for entry in entries:
        details = " ".join(f"{name}={value}" for name, value in entry.details.items() if value)
        rows.append([f"{entry.at:{TIME}}", entry.key_name or "-", entry.action, entry.subject, details])
    _list(entries, ["time (UTC)", "key", "action", "subject", "details"], rows, as_json)


@calls_service()
def history(client: "Client", name: AliasName, as_json: Json = False) -> None:
    """List an alias's moves, newest first."""
    moves = client.alias_history(name)
    rows = [
        [f"{move.at:{TIME}}", move.key_name or "-", move.action + " (forced)" * move.forced, move.model_id or "-"]
        for move in moves
    ]
    _list(moves, ["time (UTC)", "key", "action", "model"], rows, as_json)


@calls_service()
def rollback(
    client: "Client", name: AliasName, force: Force = False, if_match: IfMatch = None, as_json: Json = False
) -> None:
    """Undo an alias's last move."""
    present(client.rollback_alias(name, force=force, if_match=if_match), as_json)


@calls_service()
def monitor(
    client: "Client",
    model: Model,
    days: Annotated[int, Option(help="Days to count, in UTC, ending today.")] = DEFAULT_DAYS,
    as_json: Json = False,
) -> None:
    """Say whether the rows being scored still look like the training rows."""
    answer = client.monitor(model, days=days)
    if as_json:
        write_json(answer)
    else:
        period = "today" if days == 1 else f"in {days} days"
        counts = [f"{name} {count:,}" for name, count in (answer.statuses | answer.flags).items() if count]
        say(f"Rows scored by {answer.model_id} {period}: {answer.predictions:,}", *filter(None, [", ".join(counts)]))
        now, then = figure(answer.mean_probability), figure(answer.training_mean_probability)
        say(f"Mean probability {now}; in training {then}")
        say("")
        rows = [[column.name, figure(column.psi, 3), "yes" if column.drifted else "no"] for column in answer.columns]
        table(["column", "psi", "drifted"], rows)
    warn(answer.warnings)


def _list(items: Sequence[BaseModel], headings: list[str], rows: list[list[str]], as_json: bool) -> None:
    if as_json:
        write_json(items)
    elif rows:
        table(headings, rows)
    else:
        say("There are none.")
