"""Recalibrated models on the wire."""

from typing import Literal

from pydantic import Field, computed_field

from locallogit.schemas.common import Answer, Options, Subset
from locallogit.schemas.kinds.shared import Capability, Fit, FitOptions, LabelsOption, ModelOrigin, StoredThreshold

Method = Literal["intercept", "slope"]
BaseKind = Literal["global", "local", "additive"]

# A recalibrated model keeps its base's shapes, but has no coefficients to test and no window to preview.
INHERITED: dict[BaseKind, tuple[Capability, ...]] = {
    "global": ("contrasts",),
    "local": ("curves",),
    "additive": ("contrasts", "curves", "terms"),
}


class RecalibrateRequest(Options):
    dataset_id: str = Field(description="Rows of the new population, with their outcomes")
    method: Method = Field(default="intercept", description="`intercept` fits a alone, and `slope` fits both a and b")
    subset: Subset = None
    name: str | None = Field(default=None, max_length=200, description="A label for people")
    threshold: StoredThreshold = None
    labels: LabelsOption = None


class RecalibratedOptions(FitOptions):
    kind: Literal["recalibrated"] = "recalibrated"
    method: Method


class Line(Answer):
    """New log-odds = intercept + slope × old log-odds."""

    intercept: float
    slope: float


class FittedLine(Line):
    intercept_std_error: float
    slope_std_error: float | None = Field(description="Null if the slope was held at 1")


class RecalibratedFit(Fit):
    kind: Literal["recalibrated"] = "recalibrated"
    parent_id: str = Field(description="The model that was recalibrated, which may since have been deleted")
    method: Method
    recalibration: FittedLine = Field(description="From the parent's log-odds")
    base_kind: BaseKind = Field(description="Of the model that was first fitted")
    from_base: Line = Field(description="From that model's log-odds, through every recalibration since")
    rows_dataset_id: str | None = Field(description="The dataset that a local base predicts from")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def capabilities(self) -> tuple[Capability, ...]:
        """Those of its base that recalibration keeps"""
        return INHERITED[self.base_kind]

    @property
    def borrowed_rows(self) -> str | None:
        return self.rows_dataset_id


class FittedRecalibratedModel(RecalibratedFit, ModelOrigin):
    """A stored recalibrated model."""
