"""Where each alias has pointed. The history outlives the alias and its models."""

from typing import Any

from sqlalchemy import Connection, func, select

from locallogit.errors import Refusal
from locallogit.schemas.aliases import MoveAction
from locallogit.schemas.audit import Action
from locallogit.store import audit
from locallogit.store.callers import current_caller
from locallogit.store.database import Database
from locallogit.store.schema import alias_moves

AUDITED_AS: dict[MoveAction, Action] = {"set": "set_alias", "rollback": "rollback_alias", "delete": "delete_alias"}


def record_move(
    connection: Connection,
    database: Database,
    name: str,
    action: MoveAction,
    *,
    old: str | None,
    new: str | None,
    forced: bool = False,
) -> None:
    """In the history and the audit trail. The transaction must hold the turn, which keeps the numbers in order."""
    last = connection.scalar(select(func.max(alias_moves.c.number)).where(alias_moves.c.name == name)) or 0
    move: dict[str, Any] = {"model_id": new, "previous_model_id": old, "forced": forced}
    signed = {"at": database.now, "key_name": current_caller.get().key_name}
    connection.execute(alias_moves.insert().values(name=name, number=last + 1, action=action, **signed, **move))
    audit.recorder(database, AUDITED_AS[action], **move)(connection, name)


def model_before(connection: Connection, name: str) -> str:
    """The model that undoing the last move leads to. Each further rollback undoes one more."""
    trail: list[str] = []
    for move in connection.execute(select(alias_moves).where(alias_moves.c.name == name).order_by("number")):
        if move.action == "set":
            trail.append(move.model_id)
        elif move.action == "rollback":
            trail.pop()
        else:
            trail.clear()
    if len(trail) < 2:
        hint = f"/v1/aliases/{name}/history lists its moves."
        raise Refusal("alias_conflict", f"{name!r} has no move left to undo.", hint=hint)
    return trail[-2]
