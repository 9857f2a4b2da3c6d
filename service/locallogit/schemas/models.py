"""Models on the wire."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from locallogit.schemas.common import Answer, Notice, Options
from locallogit.schemas.datasets import ColumnType

Kernel = Literal["epanechnikov", "tricube", "biweight", "triangular", "uniform", "gaussian"]
Criterion = Literal["log_loss", "brier", "auc"]
Positive = Annotated[float, Field(gt=0)]
Bandwidth = Positive | dict[str, Positive]
Span = Annotated[float, Field(gt=0, le=1e6)]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="Seed of the random folds")]

LOCAL_OPTIONS = ("kernel", "bandwidth", "span", "scale", "degree", "smooth", "match", "selection", "tolerance")


class Weights(Options):
    column: str
    type: Literal["frequency", "sampling"] = Field(description="Counts of repeated rows, or survey weights")


class Ridge(Options):
    ridge: Positive = Field(description="λ in λ/2·Σβ², over standardised columns")


class SelectionOptions(Options):
    """Choose the window by repeated stratified k-fold cross-validation."""

    criterion: Criterion = "log_loss"
    folds: int = Field(default=10, ge=2, le=100)
    repeats: int = Field(default=1, ge=1, le=100)
    seed: Seed = 0
    bandwidths: list[Bandwidth] | None = Field(default=None, min_length=1, max_length=100)
    spans: list[Span] | None = Field(default=None, min_length=1, max_length=100)

    @model_validator(mode="after")
    def _one_kind_of_candidate(self) -> Self:
        if self.bandwidths and self.spans:
            raise ValueError("give bandwidths or spans, not both")
        return self


class FitOptions(Options):
    formula: str = Field(description="An R formula, such as `type ~ I(npreg > 0) + bp`")
    kind: Literal["global", "local"] = "global"
    event: bool | int | float | str | None = Field(default=None, description="The outcome value that is modelled")
    trials: str | None = Field(default=None, description="Column of trial counts; the outcome then counts successes")
    weights: Weights | None = None
    cluster: str | None = Field(default=None, description="Column of sampling units or of repeated subjects")
    strata: str | None = Field(default=None, description="Column of survey strata")
    penalty: Literal["auto", "none", "firth"] | Ridge = Field(
        default="auto", description="`auto` gives Firth's estimate on separated data, and no penalty otherwise"
    )
    kernel: Kernel | None = Field(default=None, description="Local; `epanechnikov` by default")
    bandwidth: Bandwidth | None = Field(default=None, description="Local: half-widths, in the terms' own units")
    span: Span | None = Field(default=None, description="Local: the share of rows in each window; chosen by default")
    scale: dict[str, Annotated[float, Field(ge=1e-6, le=1e6)]] | None = Field(
        default=None, description="Local, with `span`: stretches the window along a term by this factor"
    )
    degree: Literal[0, 1, 2] | None = Field(default=None, description="Local; 1 by default")
    smooth: list[str] | None = Field(default=None, description="Local: the numeric terms that define distance")
    match: list[str] | None = Field(default=None, description="Local: categories that neighbours share with the query")
    selection: SelectionOptions | None = None
    tolerance: float | None = Field(
        default=None, ge=1e-6, le=0.1, description="Local: answer from a surface, this close to the exact probability"
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        given = [name for name in LOCAL_OPTIONS if getattr(self, name) is not None]
        if given and self.kind != "local":
            raise ValueError(f'{given[0]} applies only to a local model: add "kind": "local"')
        windows = [name for name in ("bandwidth", "span", "selection") if name in given]
        if len(windows) > 1:
            raise ValueError(f"give {windows[0]} or {windows[1]}, not both")
        if self.scale is not None and self.span is None:
            raise ValueError("scale needs a span")
        return self


class FitRequest(FitOptions):
    dataset_id: str
    name: str | None = Field(default=None, max_length=200, description="A label for people")


class Coefficient(Answer):
    term: str
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None


class FitSummary(Answer):
    deviance: float | None
    null_deviance: float | None
    df_residual: float | None
    df_null: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    converged: bool


class Candidate(Answer):
    span: float | None = None
    bandwidth: dict[str, float] | None = None
    scale: dict[str, float] | None = Field(
        default=None, description="With `span`: the smoothed terms and their stretch"
    )
    score: float | None
    std_error: float | None = Field(default=None, description="Of the paired difference from the best score")
    effective_df: float | None = None
    chosen: bool = False


class Selection(Answer):
    criterion: Criterion
    method: Literal["leave_one_out", "k_fold"]
    candidates: list[Candidate]
    global_score: float | None


class SurfaceSummary(Answer):
    vertices: int = Field(description="Exact fits that the surface rests on")
    checked_points: int
    max_error: float | None = Field(description="Largest error in a probability or its limits, at the checked points")
    share_covered: float = Field(description="Share of the checked points that the surface answers; the rest are exact")


class Fit(Answer):
    """The resolved options of a model, and what was found."""

    kind: Literal["global", "local"]
    formula: str
    outcome: str
    event: bool | int | float | str
    trials: str | None = None
    weights: Weights | None = None
    cluster: str | None = None
    strata: str | None = None
    penalty: Literal["auto", "none", "firth"] | Ridge
    rows_used: int
    rows_dropped: int
    warnings: list[Notice]
    coefficients: list[Coefficient] | None = Field(default=None, description="Global models only")
    summary: FitSummary | None = None
    kernel: Kernel | None = None
    bandwidth: dict[str, float] | None = None
    span: float | None = None
    scale: dict[str, float] | None = None
    degree: int | None = None
    smooth: list[str] | None = None
    smoothable: dict[str, float] | None = Field(
        default=None, description="The terms that are or could be smoothed, with their standard deviations"
    )
    match: list[str] | None = None
    typical_window: dict[str, float] | None = Field(default=None, description="Half-widths at the median, in own units")
    selection: Selection | None = None
    tolerance: float | None = None
    surface: SurfaceSummary | None = None


class ModelOrigin(Answer):
    id: str
    name: str | None
    created_at: datetime
    dataset_id: str
    dataset_sha256: str
    service_version: str


class FittedModel(Fit, ModelOrigin):
    """A stored model."""


class InputColumn(Answer):
    name: str
    type: ColumnType
    levels: list[str] | None = None
    min: float | str | None = Field(default=None, description="Least training value: a number, or an ISO date")
    max: float | str | None = None


class ModelSchema(Answer):
    """What a query must hold."""

    model_id: str
    outcome: str
    event: bool | int | float | str
    columns: list[InputColumn]
