"""Named keys on the wire."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from locallogit.schemas.common import Answer, Options

RoleName = Literal["predict", "analyst", "admin"]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]


class KeyRequest(Options):
    name: Name = Field(description="What the log and the audit trail will call it")
    role: RoleName = Field(description="`predict` scores rows, `analyst` also uploads and fits, and `admin` does all")
    models: list[Name] | None = Field(
        default=None, min_length=1, max_length=100, description="The only aliases that a predict key may use"
    )

    @model_validator(mode="after")
    def _only_predict_keys_are_tied(self) -> Self:
        if self.models and self.role != "predict":
            raise ValueError("only a predict key can be tied to models, since other roles can read the datasets")
        return self


class Key(Answer):
    name: str
    role: RoleName
    models: list[str] | None = Field(description="The only aliases that it may use; null for any model")
    created_at: datetime


class NewKey(Key):
    key: str = Field(repr=False, description="The secret. Only its hash is stored, so it cannot be shown again")
