"""The audit trail on the wire."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer, Paging

Action = Literal[
    "upload",
    "fit",
    "import",
    "export",
    "rename",
    "delete_dataset",
    "delete_model",
    "set_alias",
    "rollback_alias",
    "delete_alias",
    "add_key",
    "revoke_key",
    "restore",
]
Detail = bool | int | str | list[str] | None


class AuditPaging(Paging):
    action: Action | None = Field(default=None, description="Only entries of this action")
    subject: str | None = Field(default=None, description="Only entries about this dataset, model, alias or key")


class AuditEntry(Answer):
    """One change, or one export. It holds ids and names, and never a cell's value."""

    id: str
    at: datetime
    key_name: str | None = Field(description="Who did it; null if no key was needed")
    action: Action
    subject: str = Field(description="The id of the dataset or model, or the name of the alias or key")
    details: dict[str, Detail]
