"""Aliases on the wire."""

from datetime import datetime

from pydantic import Field

from locallogit.schemas.common import Answer, Options


class AliasRequest(Options):
    model_id: str = Field(description="A model's id, or another alias")


class Alias(Answer):
    """A name that works wherever a model's id does."""

    name: str
    model_id: str
    updated_at: datetime
