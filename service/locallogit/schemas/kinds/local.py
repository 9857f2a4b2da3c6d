"""Local models on the wire."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from locallogit.schemas.common import Answer, Options
from locallogit.schemas.kinds.additive import AdditiveTerm
from locallogit.schemas.kinds.shared import Fit, FitOptions, FitSource, ModelOrigin, Penalty, PenaltyOption, Positive

Kernel = Literal["epanechnikov", "tricube", "biweight", "triangular", "uniform", "gaussian"]
Criterion = Literal["log_loss", "brier", "auc"]
Winner = Literal["window", "global", "additive"]
Bandwidth = Positive | dict[str, Positive]
Span = Annotated[float, Field(gt=0, le=1e6)]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="Seed of the random folds")]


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


class LocalOptions(FitOptions):
    kind: Literal["local"] = "local"
    penalty: PenaltyOption = "auto"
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
        windows = [name for name in ("bandwidth", "span", "selection") if getattr(self, name) is not None]
        if len(windows) > 1:
            raise ValueError(f"give {windows[0]} or {windows[1]}, not both")
        if self.scale is not None and self.span is None:
            raise ValueError("scale needs a span")
        return self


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
    barred: str | None = Field(default=None, description="Why it could not win, whatever its score")


class Selection(Answer):
    criterion: Criterion
    method: Literal["leave_one_out", "k_fold"]
    winner: Winner | None = None
    candidates: list[Candidate] = Field(description="The windows that were scored")
    global_score: float | None
    additive_score: float | None = None
    not_searched: str | None = Field(default=None, description="Why the search for a window was cut short")


class SurfaceSummary(Answer):
    vertices: int = Field(description="Exact fits that went into building the surface")
    patches: int
    checked_points: int = Field(description="Fresh points, drawn once the surface was finished")
    max_error: float | None = Field(description="Largest error in a probability or its 99% limits, at those points")
    share_covered: float = Field(description="Share of those points that the surface answers; the rest are exact")


class LocalFit(Fit):
    can = ("curves", "windows")

    kind: Literal["local"] = "local"
    penalty: Penalty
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
    terms: list[AdditiveTerm] | None = Field(default=None, description="Of the additive model, if it won")

    @model_validator(mode="before")
    @classmethod
    def _without_a_first_release_surface(cls, stored: Any) -> Any:
        """Those had no `patches`, and are not loaded."""
        surface = stored.get("surface") if isinstance(stored, dict) else None
        if not isinstance(surface, dict) or "patches" in surface:
            return stored
        detail = "The surface that 0.1.0 stored could miss its tolerance, so every answer is exact. Fit again for one."
        return stored | {"surface": None, "warnings": [*stored["warnings"], {"code": "no_surface", "detail": detail}]}


class LocalRequest(FitSource, LocalOptions):
    """Fit a logistic regression afresh around each query."""


class FittedLocalModel(LocalFit, ModelOrigin):
    """A stored local model."""
