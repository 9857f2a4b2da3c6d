"""What the options and the answers of every kind have in common."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from pydantic import Field, computed_field

from locallogit.schemas.common import Answer, Notice, Options, Subset, Threshold

Positive = Annotated[float, Field(gt=0)]
Capability = Literal["coefficients", "contrasts", "curves", "terms", "windows"]


class Weights(Options):
    column: str
    type: Literal["frequency", "sampling"] = Field(description="Counts of repeated rows, or survey weights")


class RidgeOption(Options):
    ridge: Positive | Literal["auto"] = Field(description="λ in λ/2·Σβ², over standardised columns; `auto` chooses it")


class Ridge(RidgeOption):
    ridge: Positive = Field(description="λ in λ/2·Σβ², over standardised columns")


Penalty = Literal["auto", "none", "firth"] | Ridge
GlobalPenalty = Literal["auto", "none", "firth"] | RidgeOption
ABOUT_PENALTY = Field(description="`auto` gives Firth's estimate on separated data, and no penalty otherwise")
PenaltyOption = Annotated[Penalty, ABOUT_PENALTY]


Words = Annotated[str, Field(min_length=1, max_length=200)]


class ColumnLabel(Options):
    label: Words | None = Field(default=None, description="Such as `Tumour size`")
    unit: Words | None = Field(default=None, description="Such as `mm`")


class Labels(Options):
    """Words for people, which plots, the report and the page show in place of the columns' names."""

    title: Words | None = None
    event: Words | None = Field(default=None, description="What follows `Probability of`, such as `relapse in 5 years`")
    columns: dict[str, ColumnLabel] = Field(default={}, description="By the column's name")

    def of_column(self, name: str) -> str:
        own = self.columns.get(name, ColumnLabel())
        return (own.label or name) + (f" ({own.unit})" if own.unit else "")


# Stored Idempotency-Keys hold a digest of a request, so these stay out of a dump until they are used.
StoredThreshold = Annotated[
    Threshold | None,
    Field(exclude_if=lambda value: value is None, description="The default threshold of the model's predictions"),
]
LabelsOption = Annotated[
    Labels | None,
    Field(
        exclude_if=lambda value: value is None,
        description='Words for plots and the report: {"title", "event", "columns": {NAME: {"label", "unit"}}}',
    ),
]


class FitOptions(Options):
    formula: str = Field(description="An R formula, such as `type ~ I(npreg > 0) + bp`")
    kind: str
    event: bool | int | float | str | None = Field(default=None, description="The outcome value that is modelled")
    trials: str | None = Field(default=None, description="Column of trial counts; the outcome then counts successes")
    weights: Weights | None = None
    cluster: str | None = Field(default=None, description="Column of sampling units or of repeated subjects")
    strata: str | None = Field(default=None, description="Column of survey strata")
    subset: Subset = None
    threshold: StoredThreshold = None
    labels: LabelsOption = None


class FitSource(Options):
    dataset_id: str
    name: str | None = Field(default=None, max_length=200, description="A label for people")


class Fit(Answer):
    """The resolved options of a model, and what was found."""

    can: ClassVar[tuple[Capability, ...]]

    kind: str
    formula: str
    outcome: str
    event: bool | int | float | str
    trials: str | None = None
    weights: Weights | None = None
    cluster: str | None = None
    strata: str | None = None
    subset: str | None = None
    threshold: float | None = None
    labels: Labels | None = None
    rows_used: int
    rows_dropped: int
    event_rate: float | None = Field(default=None, description="In the rows used, by their weights")
    mean_probability: float | None = Field(default=None, description="Over the training rows, for the monitor")
    warnings: list[Notice]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def capabilities(self) -> tuple[Capability, ...]:
        """`coefficients`, with tests and leverages; `contrasts`; `curves` learned from the data; `windows`"""
        return self.can

    @property
    def borrowed_rows(self) -> str | None:
        """The id of a dataset other than its own that the model predicts from."""
        return None


class ModelOrigin(Answer):
    id: str
    name: str | None
    created_at: datetime
    dataset_id: str | None = Field(description="Null if the model was imported, or kept when its dataset was deleted")
    dataset_sha256: str
    service_version: str
    imported_from: str | None = Field(default=None, description="The id that the model had where it was exported")
