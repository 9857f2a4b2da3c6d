"""The monitor on the wire."""

from pydantic import Field

from locallogit.schemas.common import Answer, Cell, Notice, Options

DEFAULT_DAYS, MOST_DAYS = 7, 366


class MonitorRequest(Options):
    days: int = Field(default=DEFAULT_DAYS, ge=1, le=MOST_DAYS, description="Days to count, in UTC, ending today")


class Bin(Answer):
    label: str = Field(description="A range, a level, `(missing)` or `(new level)`")
    low: Cell = Field(description="The range holds values above this; null if it has no lower end")
    high: Cell = Field(description="The range holds values up to this; null if it has no upper end")
    count: int
    share: float | None = Field(description="Of the rows that were scored; null if there are none")
    training_share: float


class ColumnDrift(Answer):
    name: str
    psi: float | None = Field(description="The population stability index; null if no row was scored")
    drifted: bool = Field(description="`psi` is at least 0.1, and more than chance would give with so few rows")
    bins: list[Bin]


class Monitoring(Answer):
    """Whether the rows that a model scores still look like those that it was trained on."""

    model_id: str
    days: int
    predictions: int = Field(description="Rows sent, whatever their status")
    statuses: dict[str, int]
    flags: dict[str, int]
    mean_probability: float | None = Field(description="Over the rows that got one")
    training_mean_probability: float | None
    columns: list[ColumnDrift] = Field(description="Rows whose inputs could not be used are left out, as in training")
    warnings: list[Notice]
