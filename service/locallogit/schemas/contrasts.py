"""Contrasts on the wire: the mean risk with a value set in every row, and how it changes with the value."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from locallogit.schemas.common import Answer, Cell, ConfidenceLevel, Notice, Options, Subset


class ContrastsRequest(Options):
    set: dict[str, Annotated[list[Cell], Field(min_length=1)]] = Field(
        min_length=1, description="The values to give a column in every row, the reference first"
    )
    by: str | None = Field(default=None, description="Also give the contrasts in each subgroup of this column")
    rows: list[dict[str, Any]] | None = Field(
        default=None, min_length=1, description="Average over these, not the training rows; one row is a what-if"
    )
    dataset_id: str | None = Field(default=None, description="Average over this dataset, not the training rows")
    subset: Subset = None
    conf_level: ConfidenceLevel = 0.95

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.rows is not None and self.dataset_id is not None:
            raise ValueError("give rows or dataset_id, not both")
        if self.rows is not None and self.subset is not None:
            raise ValueError("subset applies to a dataset, not to rows")
        return self


class Risk(Answer):
    set: dict[str, Cell]
    probability: float = Field(description="The weighted mean of the rows' predictions")
    std_error: float | None
    conf_low: float | None
    conf_high: float | None


class RiskDifference(Answer):
    set: dict[str, Cell]
    difference: float = Field(description="This risk minus the first")
    std_error: float | None
    conf_low: float | None
    conf_high: float | None
    ratio: float | None = Field(description="This risk over the first")
    ratio_low: float | None
    ratio_high: float | None


class ContrastTable(Answer):
    rows: int = Field(description="Those averaged over")
    risks: list[Risk] = Field(description="For each combination of the values, the first column's running fastest")
    differences: list[RiskDifference] = Field(description="Of each later risk from the first")


class SubgroupContrasts(ContrastTable):
    value: Cell = Field(description="Of the `by` column; null for the rows where it is missing")


class ContrastsHeader(Answer):
    model_id: str
    event: bool | int | float | str
    conf_level: float
    degrees_of_freedom: float | None = Field(description="Of the t distribution, in a survey design")
    warnings: list[Notice]


class Contrasts(ContrastTable, ContrastsHeader):
    by: str | None
    groups: list[SubgroupContrasts] | None
