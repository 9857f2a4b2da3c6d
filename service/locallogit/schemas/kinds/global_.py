"""Global models on the wire."""

from typing import Annotated, Literal

from locallogit.schemas.common import Answer
from locallogit.schemas.kinds.shared import (
    ABOUT_PENALTY,
    Fit,
    FitOptions,
    FitSource,
    GlobalPenalty,
    ModelOrigin,
    Penalty,
)


class GlobalOptions(FitOptions):
    kind: Literal["global"] = "global"
    penalty: Annotated[GlobalPenalty, ABOUT_PENALTY] = "auto"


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


class GlobalFit(Fit):
    can = ("coefficients", "contrasts")

    kind: Literal["global"] = "global"
    penalty: Penalty
    coefficients: list[Coefficient]
    summary: FitSummary


class GlobalRequest(FitSource, GlobalOptions):
    """Fit an ordinary logistic regression."""


class FittedGlobalModel(GlobalFit, ModelOrigin):
    """A stored global model."""
