"""Predictions and effect grids on the wire."""

from operator import not_
from typing import Any, Literal

from pydantic import Field

from locallogit.schemas.common import Answer, Cell, ConfidenceLevel, Notice, Options, ThresholdOption
from locallogit.schemas.kinds.local import Bandwidth, Span

Interval = Literal["wald", "bias_corrected", "sandwich", "information", "quasibinomial"]
Status = Literal["ok", "missing_input", "insufficient_data", "invalid_value", "unknown_level"]
Flag = Literal["extrapolated", "penalized", "reduced", "few_events", "unusual", "missing_value", "unseen_level"]

AnswerFormat = Literal["json", "csv", "parquet"]
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class PredictOptions(Options):
    conf_level: ConfidenceLevel = 0.95
    interval: Interval | None = Field(default=None, description="`bias_corrected` if local, and otherwise `wald`")
    threshold: ThresholdOption = None
    explain: bool = Field(default=False, description="Add each column's odds ratio and its share of the log-odds")
    hypothetical: bool = Field(
        default=False, exclude_if=not_, description="The rows are what-ifs, which the monitor does not count"
    )


class BatchOptions(PredictOptions):
    # At their defaults these are left out of a dump, whose hash is stored with an Idempotency-Key.
    keep: list[str] | None = Field(
        default=None, max_length=100, exclude_if=not_, description="Columns to copy into each answer; `*` is all"
    )
    invalid_rows: Literal["refuse", "mark"] = Field(
        default="refuse",
        exclude_if=lambda choice: choice == "refuse",
        description="`mark` gives a bad row a status of its own, and answers the rest",
    )


class PredictRequest(BatchOptions):
    rows: list[dict[str, Any]] | None = Field(default=None, description="Values by column name; others are ignored")
    dataset_id: str | None = Field(default=None, description="Predict for a stored dataset in place of `rows`")


class TermEffect(Answer):
    term: str = Field(description="A column, or a column and one of its levels")
    odds_ratio: float | None = Field(description="Per unit of a number, or against the reference level")
    odds_ratio_low: float | None
    odds_ratio_high: float | None


class Contribution(Answer):
    term: str = Field(description="A column, the columns of an interaction joined by colons, or `(offset)`")
    log_odds: float = Field(description="What it adds at this row, less what it adds on average in training")


class Explanation(Answer):
    terms: list[TermEffect]
    baseline: float | None = Field(default=None, description="With the contributions, it adds up to `log_odds`")
    contributions: list[Contribution] | None = Field(default=None, description="Of a global or an additive model")
    half_widths: dict[str, float] | None = Field(default=None, description="Of the window, in each term's own units")


class Prediction(Answer):
    probability: float | None
    conf_low: float | None
    conf_high: float | None
    log_odds: float | None
    log_odds_std_error: float | None
    predicted_class: Cell
    status: Status
    flags: list[Flag]
    causes: list[str] = Field(default=[], description="The columns behind the status and the flags")
    neighbors: float | None = Field(default=None, description="Local: rows with positive weight")
    effective_n: float | None = Field(default=None, description="Local: (Σw)² / Σw²")
    explanation: Explanation | None = None
    inputs: dict[str, Any] | None = Field(default=None, exclude_if=not_, description="The columns named in `keep`")


class PredictionHeader(Answer):
    model_id: str
    event: bool | int | float | str
    conf_level: float
    interval: Interval


class PredictionList(PredictionHeader):
    warnings: list[Notice] = Field(default=[], description="About the batch as a whole")
    predictions: list[Prediction]


class EffectsRequest(Options):
    vary: list[str] = Field(min_length=1, max_length=2, description="The columns along the grid")
    by: str | None = Field(default=None, description="A grid for each level of this column")
    at: dict[str, Cell] = Field(default={}, description="Values to hold; by default the mean or most frequent level")
    range: dict[str, list[Cell]] | list[Cell] | None = Field(
        default=None,
        description="The two ends of a varied column; by default all but the extreme 0.5% of training rows at each",
        exclude_if=lambda ends: ends is None,
    )
    points: int = Field(default=100, ge=2, le=1000, description="Along each numeric column")
    conf_level: ConfidenceLevel = 0.95
    interval: Interval | None = None
    simultaneous: bool = Field(default=False, description="A band that holds each whole curve")
    bandwidth: Bandwidth | None = Field(default=None, description="Preview this window")
    span: Span | None = Field(default=None, description="Preview this window")


class EffectPoint(Prediction):
    inputs: dict[str, Cell]


class Effects(PredictionHeader):
    simultaneous: bool
    predictions: list[EffectPoint]
