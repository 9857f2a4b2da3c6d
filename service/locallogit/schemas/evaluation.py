"""Evaluations and comparisons on the wire."""

from itertools import pairwise
from operator import not_
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from locallogit.schemas.common import Answer, Cell, ConfidenceLevel, Notice, Options, Subset, Threshold, ThresholdOption
from locallogit.schemas.kinds.local import Seed


def _increasing(edges: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("bin edges must increase")
    return edges


Basis = Literal["cross_validation", "held_out", "in_sample"]
Count = int | float  # fractional under sampling weights, or as a mean over repeats
BinEdges = Annotated[
    list[Annotated[float, Field(ge=0, le=1)]],
    Field(max_length=201),
    AfterValidator(_increasing),
]
Thresholds = Annotated[
    list[Annotated[float, Field(ge=0, lt=1)]],
    # Out of a dump until it is used, since stored Idempotency-Keys hold a digest of the request.
    Field(max_length=200, exclude_if=not_, description="Risks at which to act; by default a grid that suits the model"),
]


class BasisOptions(Options):
    """Which rows are scored: by default the training rows, each by a model refitted without it."""

    dataset_id: str | None = Field(default=None, description="Score this held-out dataset")
    subset: Subset = None
    in_sample: bool = Field(default=False, description="Score the training rows with the model as it stands")
    folds: int = Field(default=10, ge=2, le=1000, description="Of the cross-validation")
    repeats: int = Field(default=1, ge=1, le=100, description="Of the whole cross-validation, with new folds")
    seed: Seed = 0
    conf_level: ConfidenceLevel = 0.95

    @model_validator(mode="after")
    def _one_basis(self) -> Self:
        if self.in_sample and self.dataset_id is not None:
            raise ValueError("give dataset_id or in_sample, not both")
        if self.in_sample or self.dataset_id is not None:
            for name in ("folds", "repeats", "seed"):
                if getattr(self, name) != BasisOptions.model_fields[name].default:
                    raise ValueError(f"{name} applies only to cross-validation, not with dataset_id or in_sample")
        return self


class EvaluateRequest(BasisOptions):
    threshold: ThresholdOption = None
    thresholds: Thresholds = Field(default=[])
    bins: BinEdges = Field(default=[], description="Edges of the calibration bins; 0 and 1 are always edges")
    by: str | None = Field(default=None, description="Also score each subgroup of this column")


class ReportRequest(BasisOptions):
    threshold: Threshold | None = Field(default=None, description="To mark; by default the model's")
    thresholds: Thresholds = Field(default=[])
    by: str | None = Field(default=None, description="Also score each subgroup of this column")


class ComparisonRequest(BasisOptions):
    model_ids: list[str] = Field(min_length=2, max_length=10, description="Ids or aliases; put the baseline first")
    thresholds: Thresholds = Field(default=[])


class Confusion(Answer):
    tn: Count
    fp: Count
    fn: Count
    tp: Count


class NullAccuracy(Answer):
    """The scores of giving everyone the event rate of the training rows."""

    log_loss: float | None
    brier: float | None
    auc: float | None


class NullScores(NullAccuracy):
    misclassification: float | None
    confusion: Confusion


class CalibrationBin(Answer):
    low: float
    high: float
    n: Count
    predicted: float = Field(description="Mean probability")
    observed: float = Field(description="Share of events")
    conf_low: float
    conf_high: float


class CurvePoint(Answer):
    predicted: float
    observed: float


class Calibration(Answer):
    intercept: float | None = Field(description="From y ~ offset(logit(p)); 0 is perfect")
    intercept_std_error: float | None
    slope: float | None = Field(description="From y ~ logit(p); 1 is perfect, and less is overconfident")
    slope_std_error: float | None
    observed_to_expected: float | None
    ici: float | None = Field(description="Mean absolute distance between the probability and the smooth curve")
    bins: list[CalibrationBin]
    curve: list[CurvePoint]


class RocPoint(Answer):
    threshold: float = Field(description="The class is the event where the probability is above this")
    sensitivity: float
    specificity: float


class ThresholdScores(Answer):
    """Of treating the rows whose probability is above the threshold. The limits are Wilson's."""

    threshold: float
    sensitivity: float | None = Field(description="Share of the events that are treated")
    sensitivity_low: float | None
    sensitivity_high: float | None
    specificity: float | None = Field(description="Share of the non-events that are not treated")
    specificity_low: float | None
    specificity_high: float | None
    ppv: float | None = Field(description="Share of the treated that are events")
    ppv_low: float | None
    ppv_high: float | None
    npv: float | None = Field(description="Share of the untreated that are non-events")
    npv_low: float | None
    npv_high: float | None
    net_benefit: float | None = Field(description="(TP − FP × t / (1 − t)) / n; treating no one gives 0")
    net_benefit_all: float | None = Field(description="The same, of treating everyone")


class Accuracy(Answer):
    log_loss: float | None
    brier: float | None
    auc: float | None
    auc_low: float | None
    auc_high: float | None


class Tally(Answer):
    rows: int = Field(description="Rows of the dataset that were scored")
    rows_unscored: int = Field(description="The other rows of the dataset, or of its subset")
    n: Count = Field(description="Cases scored, counting frequency weights and trials")
    events: Count


class Scores(Accuracy, Tally):
    misclassification: float | None
    sensitivity: float | None
    specificity: float | None
    confusion: Confusion
    null_model: NullScores
    calibration: Calibration
    roc: list[RocPoint] = Field(description="About 200 points at most")
    thresholds: list[ThresholdScores]


class Subgroup(Scores):
    value: Cell = Field(description="Of the `by` column; null for the rows where it is missing")


class ScoringHeader(Answer):
    basis: Basis
    event: bool | int | float | str
    folds: int | None = Field(default=None, description="Fewer than asked for if there were too few rows or clusters")
    repeats: int | None = None
    seed: int | None = None
    conf_level: float
    warnings: list[Notice]


class Evaluation(Scores, ScoringHeader):
    threshold: float
    by: str | None
    groups: list[Subgroup] | None


class ModelScores(Accuracy):
    model_id: str
    rows_unscored: int = Field(description="Rows that this model could not score")
    thresholds: list[ThresholdScores]


class Difference(Answer):
    difference: float | None = Field(description="The model's score minus the baseline's")
    std_error: float | None
    conf_low: float | None
    conf_high: float | None
    p_value: float | None


class PairedDifferences(Answer):
    """Lower is better for log loss and Brier, and higher for AUC."""

    model_id: str
    baseline_id: str
    log_loss: Difference
    brier: Difference
    auc: Difference


class Comparison(Tally, ScoringHeader):
    models: list[ModelScores]
    null_model: NullAccuracy
    differences: list[PairedDifferences] = Field(description="Each model against each one listed before it")
