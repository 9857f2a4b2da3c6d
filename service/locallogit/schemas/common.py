"""Shapes that every resource uses."""

from collections.abc import Sequence
from operator import not_
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")

Cell = bool | int | float | str | None
ConfidenceLevel = Annotated[
    float, Field(ge=1e-6, le=1 - 1e-12, description="The share of intervals that hold the truth")
]
Threshold = Annotated[
    float, Field(ge=0, le=1, description="The class is the event where the probability is above this")
]
ThresholdOption = Annotated[
    Threshold | None,
    Field(description="The class is the event where the probability is above this; by default the model's, or 0.5"),
]
Subset = Annotated[
    str | None,
    Field(
        description='Use only the rows that meet this condition, such as `age >= 40 & sex == "male"`',
        exclude_if=lambda subset: subset is None,  # stored Idempotency-Keys know a request by its text
    ),
]


class Options(BaseModel):
    """What a caller sends. A misspelt field is refused, never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


class Answer(BaseModel):
    """What the service sends. A number that is undefined or infinite is written as null."""

    model_config = ConfigDict(defer_build=True)


class Remedy(Answer):
    """One way out, for a program to offer as a choice."""

    label: str
    options: dict[str, Cell | list[str]] = Field(
        description="To add to the upload, or for `event` to the fit, and send it again. A list adds to a list."
    )


Remedies = Annotated[list[Remedy], Field(exclude_if=not_, description="The hint, as choices")]


class Notice(Answer):
    code: str
    detail: str
    hint: str | None = Field(default=None, exclude_if=not_, description="The end of `detail` that `remedies` stand for")
    remedies: Remedies = Field(default=[])

    @classmethod
    def advising(cls, code: str, cause: str, hint: str, remedies: Sequence[Remedy]) -> Self:
        return cls(code=code, detail=f"{cause} {hint}", hint=hint if remedies else None, remedies=list(remedies))


class Problem(Answer):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    code: str = Field(description="Stable name of the cause")
    detail: str
    hint: str | None = Field(default=None, description="The remedy, where there is one")
    column: str | None = None
    row: int | None = Field(default=None, description="Counted from one")
    remedies: Remedies = Field(default=[])


class Page(Answer, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `cursor` for the next page; null on the last")


class Paging(Options):
    cursor: str | None = Field(default=None, description="The `next` of the page before")
    limit: int = Field(default=100, ge=1, le=1000, description="Items on a page")


class RowPaging(Options):
    cursor: str = Field(default="0", pattern=r"^[0-9]{1,15}$", description="The `next` of the page before")
    limit: int = Field(default=100, ge=1, le=100_000, description="Rows on a page")

    def window(self, rows: int, most: int = 100_000) -> tuple[int, int, str | None]:
        """Where the page starts and stops among `rows`, and the cursor of the next."""
        start = min(int(self.cursor), rows)
        stop = min(start + max(1, min(self.limit, most)), rows)
        return start, stop, str(stop) if stop < rows else None


class Force(Options):
    force: bool = Field(default=False, description="Go ahead even if callers of an alias would notice")


class Renaming(Options):
    name: str | None = Field(max_length=200, description="A label for people; null for none")


class Health(Answer):
    status: Literal["ok"]
    version: str
