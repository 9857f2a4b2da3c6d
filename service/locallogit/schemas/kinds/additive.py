"""Additive models on the wire."""

from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer
from locallogit.schemas.kinds.shared import Fit, FitOptions, FitSource, ModelOrigin

Interactions = Literal["auto", "none"]


class AdditiveOptions(FitOptions):
    kind: Literal["additive"] = "additive"
    interactions: Interactions = Field(
        default="auto", description="Additive: `auto` searches for pairs, besides those that the formula names"
    )


class AdditiveTerm(Answer):
    term: str = Field(description="A predictor, such as `age`, or a pair, such as `age:bmi`")
    effective_df: float = Field(description="About 1 for a clear straight line, more for a curve, 0 for no effect")
    importance: float = Field(description="The term's standard deviation over the training rows, in log-odds")


class AdditiveFit(Fit):
    can = ("contrasts", "curves", "terms")

    kind: Literal["additive"] = "additive"
    interactions: Interactions
    terms: list[AdditiveTerm] = Field(description="The most important first")


class AdditiveRequest(FitSource, AdditiveOptions):
    """Fit a curve for each predictor, and a surface for each pair that matters."""


class FittedAdditiveModel(AdditiveFit, ModelOrigin):
    """A stored additive model."""
