"""Names for models."""

from collections.abc import Callable, Collection, Mapping

from sqlalchemy import ColumnElement, Connection, select

from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.models.succession import breaking_changes
from locallogit.schemas.aliases import Alias, AliasMove, MoveAction
from locallogit.schemas.common import Page
from locallogit.schemas.models import FittedModel, read_fitted_model
from locallogit.store.alias_history import model_before, record_move
from locallogit.store.callers import Role, current_caller
from locallogit.store.database import Database
from locallogit.store.ids import NAME, PREFIXES, not_found
from locallogit.store.mirror import Mirror
from locallogit.store.schema import alias_moves, aliases, models

MOST_CHANGES = 10  # that a refusal lists

IfMatch = Collection[str] | None  # the ids, one of which an alias must point at; "*" stands for any


def describe_model(connection: Connection, name: str) -> FittedModel:
    """The model that has this id or alias."""
    query = select(models.c.document)
    if name.startswith(PREFIXES["models"]):
        query = query.where(models.c.id == name)
    else:
        query = query.join(aliases).where(aliases.c.name == name)
    if NAME.fullmatch(name) and (document := connection.scalar(query)):
        return read_fitted_model(document)
    raise not_found("model", name)


def release_aliases(connection: Connection, database: Database, doomed: ColumnElement[bool], *, force: bool) -> None:
    """Call before deleting models, which takes their aliases with them. That needs `force`, and an admin."""
    for alias in connection.execute(select(aliases).join(models).where(doomed)).all():
        detail = f"Model {alias.model_id} has the alias {alias.name!r}, which callers may be using."
        if not force:
            hint = "An admin can move or delete the alias, or add ?force=true to delete it too."
            raise Refusal("model_in_use", detail, hint=hint)
        if current_caller.get().role < Role.ADMIN:
            raise Refusal("forbidden", detail, hint="Only an admin's key can delete what an alias needs.")
        record_move(connection, database, alias.name, "delete", old=alias.model_id, new=None, forced=True)


def _find(connection: Connection, name: str) -> Alias:
    if NAME.fullmatch(name) and (row := connection.execute(select(aliases).where(aliases.c.name == name)).first()):
        return Alias(**row._mapping)
    raise not_found("alias", name)


def _target(connection: Connection, name: str, if_match: IfMatch) -> str | None:
    """The id that the alias points at, provided that this is what the caller expects."""
    id: str | None = connection.scalar(select(aliases.c.model_id).where(aliases.c.name == name))
    if if_match is not None and (id is None or not {id, "*"}.intersection(if_match)):
        state = f"points at {id}" if id else "does not exist"
        hint = "Someone may have moved it. Look at its history before you try again."
        raise Refusal("precondition_failed", f"{name!r} {state}, which is not what `If-Match` expects.", hint=hint)
    return id


class Aliases:
    def __init__(self, mirror: Mirror, load: Callable[[str], Model]) -> None:
        self._mirror = mirror
        self._load = load
        self._loaded: frozenset[str] = frozenset()

    @property
    def targets(self) -> Mapping[str, str]:
        """The id behind each name, as this process last heard. Never waits."""
        return self._mirror.aliases

    def load_new_targets(self) -> None:
        """So that the first caller need not wait, and an outage finds the model in memory. Each is tried once."""
        self._loaded = self._loaded.intersection(self.targets.values())
        for id in frozenset(self.targets.values()) - self._loaded:
            self._loaded |= {id}
            try:
                self._load(id)
            except Refusal as refusal:
                if refusal.code == "unavailable":
                    self._loaded -= {id}
                raise

    def set(self, name: str, model_id: str, *, force: bool = False, if_match: IfMatch = None) -> Alias:
        if not NAME.fullmatch(name) or name.startswith(PREFIXES["models"]):
            hint = "Use up to 100 letters, digits, '.', '_' and '-'. Start with a letter or digit, but not with 'm_'."
            raise Refusal("invalid_request", f"{name[:100]!r} cannot be an alias.", hint=hint)
        return self._move(name, "set", lambda connection: describe_model(connection, model_id).id, force, if_match)

    def roll_back(self, name: str, *, force: bool = False, if_match: IfMatch = None) -> Alias:
        def destination(connection: Connection) -> str:
            id = model_before(connection, _find(connection, name).name)
            if not connection.scalar(select(models.c.id).where(models.c.id == id)):
                detail = f"{name!r} pointed at {id} before, and that model has been deleted."
                raise Refusal("alias_conflict", detail, hint="Move the alias to a model that exists.")
            return id

        return self._move(name, "rollback", destination, force, if_match)

    def _move(
        self, name: str, action: MoveAction, destination: Callable[[Connection], str], force: bool, if_match: IfMatch
    ) -> Alias:
        def ends(connection: Connection) -> tuple[str | None, str]:
            new = destination(connection)
            return _target(connection, name, if_match), new

        # Loading a model may take long, so the check holds no lock, and is made again if another move overtakes it.
        database = self._mirror.database
        while True:
            with self._mirror.reading() as connection:
                old, new = ends(connection)
                if old == new and action == "set":  # a retry, which must leave the real move as the one to undo
                    return _find(connection, name)
            successor = self._load(new)
            if old and not force:
                self._refuse_if_breaking(name, successor, new)
            with self._mirror.changing() as connection:
                if ends(connection) == (old, new):
                    connection.execute(aliases.delete().where(aliases.c.name == name))
                    connection.execute(aliases.insert().values(name=name, model_id=new, updated_at=database.now))
                    record_move(connection, database, name, action, old=old, new=new, forced=force)
                    return _find(connection, name)

    def _refuse_if_breaking(self, name: str, successor: Model, id: str) -> None:
        self._mirror.refresh()  # so that the name leads to the model that the database has for it
        if changes := list(breaking_changes(self._load(name), successor)):
            detail = f"The move would break callers of {name!r}: {id} {'; and '.join(changes[:MOST_CHANGES])}."
            raise Refusal("alias_conflict", detail, hint="Use another name, or add ?force=true if callers know.")

    def get(self, name: str) -> Alias:
        with self._mirror.reading() as connection:
            return _find(connection, name)

    def history(self, name: str, cursor: str | None = None, limit: int = 100) -> Page[AliasMove]:
        if NAME.fullmatch(name):
            query = select(*alias_moves.c["number", *AliasMove.model_fields]).where(alias_moves.c.name == name)
            moves = self._mirror.page(query, cursor, limit, lambda row: AliasMove(**row._mapping))
            if moves.items or cursor is not None:
                return moves
        raise not_found("alias", name)

    def page(self, cursor: str | None, limit: int) -> Page[Alias]:
        return self._mirror.page(select(aliases), cursor, limit, lambda row: Alias(**row._mapping), descending=False)

    def delete(self, name: str, *, if_match: IfMatch = None) -> None:
        with self._mirror.changing() as connection:
            old = _target(connection, _find(connection, name).name, if_match)
            connection.execute(aliases.delete().where(aliases.c.name == name))
            record_move(connection, self._mirror.database, name, "delete", old=old, new=None)
