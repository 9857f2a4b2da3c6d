"""Names for models."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from locallogit.errors import Refusal
from locallogit.schemas.aliases import Alias
from locallogit.schemas.common import Page
from locallogit.schemas.models import FittedModel, read_fitted_model
from locallogit.store.ids import NAME, PREFIXES, not_found, read_page
from locallogit.store.mirror import Mirror
from locallogit.store.schema import aliases, models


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


def refuse_if_named(connection: Connection, doomed: ColumnElement[bool]) -> None:
    if alias := connection.execute(select(aliases).join(models).where(doomed).limit(1)).first():
        detail = f"Model {alias.model_id} has the alias {alias.name!r}, which callers may be using."
        raise Refusal("model_in_use", detail, hint="Move or delete the alias, or add ?force=true to delete it too.")


def _meaning(model: FittedModel) -> tuple[object, ...]:
    return model.outcome, model.event, isinstance(model.event, bool)  # since True == 1


def _to_alias(row: Row[Any]) -> Alias:
    return Alias.model_validate(row, from_attributes=True)


def _find(connection: Connection, name: str) -> Alias:
    if NAME.fullmatch(name) and (row := connection.execute(select(aliases).where(aliases.c.name == name)).first()):
        return _to_alias(row)
    raise not_found("alias", name)


class Aliases:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def set(self, name: str, model_id: str, *, force: bool = False) -> Alias:
        if not NAME.fullmatch(name) or name.startswith(PREFIXES["models"]):
            hint = "Use up to 100 letters, digits, '.', '_' and '-'. Start with a letter or digit, but not with 'm_'."
            raise Refusal("invalid_request", f"{name[:100]!r} cannot be an alias.", hint=hint)
        with self._mirror.changing() as connection:
            new = describe_model(connection, model_id)
            moved = connection.scalar(aliases.delete().where(aliases.c.name == name).returning(aliases.c.model_id))
            if moved and not force and _meaning(old := describe_model(connection, moved)) != _meaning(new):
                detail = (
                    f"{name!r} gives the probability that {old.outcome} is {old.event!r}, "
                    f"but {new.id} gives the probability that {new.outcome} is {new.event!r}."
                )
                raise Refusal("alias_conflict", detail, hint="Use another name, or add ?force=true if callers know.")
            row = {"name": name, "model_id": new.id, "updated_at": self._mirror.database.now}
            connection.execute(aliases.insert().values(row))
            return _find(connection, name)

    def get(self, name: str) -> Alias:
        with self._mirror.reading() as connection:
            return _find(connection, name)

    def page(self, cursor: str | None, limit: int) -> Page[Alias]:
        with self._mirror.reading() as connection:
            return read_page(connection, select(aliases), cursor, limit, _to_alias, descending=False)

    def delete(self, name: str) -> None:
        with self._mirror.changing() as connection:
            _find(connection, name)
            connection.execute(aliases.delete().where(aliases.c.name == name))
