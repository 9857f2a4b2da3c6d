"""Each analysis, declared once. Its route, job, OpenAPI entry, client method and command follow from this list."""

from dataclasses import dataclass, field
from typing import Any, Literal

from locallogit.schemas.common import Options
from locallogit.schemas.contrasts import Contrasts, ContrastsRequest
from locallogit.schemas.evaluation import Comparison, ComparisonRequest, EvaluateRequest, Evaluation, ReportRequest
from locallogit.schemas.inference import (
    CoefficientsRequest,
    CoefficientTable,
    ResidualPage,
    ResidualsRequest,
    TermTests,
)
from locallogit.schemas.kinds.recalibrated import RecalibrateRequest
from locallogit.schemas.models import FittedModel
from locallogit.schemas.options import Option, options_of
from locallogit.schemas.predictions import Effects, EffectsRequest

FILLED_IN = ("model_ids", "cursor", "limit")


@dataclass(frozen=True, kw_only=True)
class Analysis:
    name: str  # of the client's method, the command and the job's kind
    summary: str
    request: type[Options]
    answer: Any  # an `Answer`; `FittedModel` if the function gives a `NewModel` to store; `str` for an HTML page
    module: str  # of analyses/, with `analyse(subject, request)`; only named, since the client must not import NumPy
    package: str = "analyses"  # where the module is, if it needs plots and so cannot be there
    operation: str  # its id and title in the OpenAPI schema
    example: dict[str, Any] = field(default_factory=dict)  # a request that the demo answers
    method: Literal["GET", "POST"] = "POST"  # with GET, the request travels in the query
    collection: str | None = None  # the path of an analysis of `model_ids`, whose function takes a list of subjects

    @property
    def is_of_one_model(self) -> bool:
        return self.collection is None

    @property
    def path(self) -> str:
        return self.collection or f"/v1/models/{{model_id}}/{self.name}"

    @property
    def options(self) -> list[Option]:
        """Those left to the user of the client or the command line, which name the models and fetch every page."""
        return [option for name, option in options_of(self.request).items() if name not in FILLED_IN]

    @property
    def stores_model(self) -> bool:
        return self.answer is FittedModel

    @property
    def is_page(self) -> bool:
        return self.answer is str


_DECLARED = [
    Analysis(
        name="coefficients",
        summary="A global model's coefficients and odds ratios, with their intervals.",
        request=CoefficientsRequest,
        answer=CoefficientTable,
        module="coefficients",
        operation="get_coefficients",
        example={"conf_level": 0.9},
        method="GET",
    ),
    Analysis(
        name="tests",
        summary="A test of each term of a global model, as R's `drop1` gives; Wald tests for a survey design.",
        request=Options,
        answer=TermTests,
        module="tests",
        operation="get_term_tests",
        method="GET",
    ),
    Analysis(
        name="residuals",
        summary="The training rows' residuals, with their fitted values, leverage and Cook's distance.",
        request=ResidualsRequest,
        answer=ResidualPage,
        module="residuals",
        operation="get_residuals",
        example={"type": "pearson", "limit": 3},
        method="GET",
    ),
    Analysis(
        name="effects",
        summary="Predictions on a grid over one or two columns, with the others held fixed.",
        request=EffectsRequest,
        answer=Effects,
        module="effects",
        operation="get_effects",
        example={"vary": ["age"], "at": {"bmi": 27}, "points": 5},
    ),
    Analysis(
        name="contrasts",
        summary="The mean risk with a column set to each of some values, with the differences and ratios of the risks.",
        request=ContrastsRequest,
        answer=Contrasts,
        module="contrasts",
        operation="get_contrasts",
        example={"set": {"bmi": [25, 35]}},
    ),
    Analysis(
        name="evaluate",
        summary="Score a model by 10-fold cross-validation, on a held-out dataset, or on its training rows.",
        request=EvaluateRequest,
        answer=Evaluation,
        module="evaluation",
        operation="evaluate_model",
        example={"folds": 5},
    ),
    Analysis(
        name="compare",
        summary="Score models on the same rows and folds, and give their paired differences. Put the baseline first.",
        request=ComparisonRequest,
        answer=Comparison,
        module="comparison",
        operation="compare_models",
        example={"model_ids": ["pima-global", "pima-local"]},
        collection="/v1/comparisons",
    ),
    Analysis(
        name="recalibrate",
        summary="Store a new model for a new population, whose log-odds are a + b × those of this one.",
        request=RecalibrateRequest,
        answer=FittedModel,
        module="recalibration",
        operation="recalibrate_model",
        example={"dataset_id": "$DATASET", "method": "slope"},
    ),
    Analysis(
        name="report",
        summary="One HTML file for a reviewer: the data, the model, its performance and every warning, but no rows.",
        request=ReportRequest,
        answer=str,
        package="report",
        module="page",
        operation="get_report",
        method="GET",
    ),
]
ANALYSES = {analysis.name: analysis for analysis in _DECLARED}
