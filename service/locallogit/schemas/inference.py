"""Coefficient tables, tests of terms and residuals on the wire."""

from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer, ConfidenceLevel, Notice, Options, Page, RowPaging
from locallogit.schemas.kinds.global_ import Coefficient

IntervalMethod = Literal["profile", "wald"]
Measure = Literal["odds", "odds_ratio", "ratio_of_odds_ratios", "part_of_curve"]
ResidualType = Literal["deviance", "pearson", "response"]


class CoefficientsRequest(Options):
    conf_level: ConfidenceLevel = 0.95
    method: IntervalMethod | None = Field(default=None, description="`profile` wherever a likelihood applies")


class ResidualsRequest(RowPaging):
    type: ResidualType = "deviance"


class CoefficientInterval(Coefficient):
    conf_low: float | None
    conf_high: float | None
    odds_ratio: float | None
    odds_ratio_low: float | None
    odds_ratio_high: float | None
    label: str = Field(description="The term in words, such as `sex: male against female`")
    measure: Measure = Field(description="What `odds_ratio`, which is always exp(estimate), is for this term")
    where: str | None = Field(description="In a model with interactions, the values at which it holds")


class CoefficientTable(Answer):
    conf_level: float
    method: IntervalMethod
    coefficients: list[CoefficientInterval]
    warnings: list[Notice] = Field(default=[])


class TermTest(Answer):
    term: str
    df: int = Field(description="Coefficients lost with the term; 0 if other terms can stand in for it")
    statistic: float | None = Field(description="Chi-squared, or F for a Wald test")
    p_value: float | None


class TermTests(Answer):
    method: Literal["likelihood_ratio", "penalized_likelihood_ratio", "wald"]
    df_denominator: float | None = Field(default=None, description="Of a Wald test: the survey design's")
    tests: list[TermTest] = Field(description="One for each term that no interaction contains")
    warnings: list[Notice] = Field(default=[])


class ResidualSummary(Answer):
    min: float | None
    q1: float | None
    median: float | None
    mean: float | None
    q3: float | None
    max: float | None


class ResidualRow(Answer):
    row: int = Field(description="In the dataset, counted from one")
    fitted: float | None
    residual: float | None
    leverage: float | None = Field(description="Global models only")
    cooks_distance: float | None = Field(description="Global models only")


class ResidualPage(Page[ResidualRow]):
    type: ResidualType
    summary: ResidualSummary
