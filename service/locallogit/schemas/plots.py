"""The options of a plot. They travel in a query string, so every value is flat and a list repeats its key."""

from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Threshold
from locallogit.schemas.evaluation import BasisOptions, BinEdges
from locallogit.schemas.kinds.local import Span
from locallogit.schemas.monitor import DEFAULT_DAYS, MOST_DAYS
from locallogit.schemas.predictions import Interval

PlotName = Literal[
    "effect",
    "contrast",
    "surface",
    "coefficients",
    "calibration",
    "roc",
    "decision",
    "residuals",
    "selection",
    "terms",
    "explanation",
    "drift",
]
PlotFormat = Literal["svg", "png"]

MEDIA_TYPES: dict[PlotFormat, str] = {"svg": "image/svg+xml", "png": "image/png"}
MAX_PANELS = 12


class PlotOptions(BasisOptions):
    """An option that the chosen plot has no use for is refused."""

    width: int = Field(default=640, ge=280, le=2000, description="In CSS pixels; text keeps its size")
    height: int | None = Field(default=None, ge=200, le=2000, description="By default, what suits the plot")
    dpi: int = Field(default=192, ge=48, le=600, description="Of a PNG; 96 gives one dot for each CSS pixel")
    title: str | None = Field(default=None, max_length=200)

    vary: list[str] = Field(
        default=[], max_length=2, description="Columns along the axes; by default the model's first"
    )
    by: str | None = Field(default=None, description="A curve or a panel for each level of this column")
    at: list[str] = Field(default=[], description="Values to hold, each as `name:value`")
    range: list[str] = Field(default=[], max_length=4, description="The ends of an axis, as `name:low,high`")
    points: int | None = Field(default=None, ge=2, le=1000, description="Along each numeric axis")
    interval: Interval | None = None
    simultaneous: bool = Field(default=False, description="A band that holds each whole curve")
    bandwidth: list[str] = Field(
        default=[], max_length=MAX_PANELS, description="A panel for each window, as `200` or `age:10,bmi:5`"
    )
    span: list[Span] = Field(default=[], max_length=MAX_PANELS, description="A panel for each span")
    rug: bool = Field(default=True, description="Mark where the training rows lie")
    overlay: bool = Field(default=True, description="Draw the global fit beside a local or an additive one")

    reference: str | None = Field(default=None, description="Of a contrast; by default the median or the first level")
    measure: Literal["difference", "ratio"] = Field(default="difference", description="Of a contrast")

    term: list[str] = Field(default=[], max_length=MAX_PANELS, description="A panel for each; by default the largest")
    days: int = Field(default=DEFAULT_DAYS, ge=1, le=MOST_DAYS, description="Of the drift plot, ending today")
    method: Literal["profile", "wald"] | None = Field(default=None, description="Of the odds ratios' intervals")
    type: Literal["deviance", "pearson", "response"] = Field(default="deviance", description="Of the residuals")
    bins: BinEdges = Field(default=[], description="Edges of the calibration bins; 0 and 1 are always edges")
    threshold: Threshold | None = Field(default=None, description="To mark on a curve; by default the model's")
