"""Aliases on the wire."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer, Options, Paging

MoveAction = Literal["set", "rollback", "delete"]


class AliasRequest(Options):
    model_id: str = Field(description="A model's id, or another alias")


class Alias(Answer):
    """A name that works wherever a model's id does."""

    name: str
    model_id: str
    updated_at: datetime


class HistoryPaging(Paging):
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,9}$", description="The `next` of the page before")


class AliasMove(Answer):
    """One step in an alias's history."""

    at: datetime
    key_name: str | None = Field(description="Who moved it; null if no key was needed, or none was recorded")
    action: MoveAction
    model_id: str | None = Field(description="Where it pointed afterwards; null if it was deleted")
    previous_model_id: str | None
    forced: bool
