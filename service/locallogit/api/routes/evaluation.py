"""How well models predict."""

from fastapi import APIRouter, Response

from locallogit.api.call import PlainCall
from locallogit.api.openapi import takes
from locallogit.jobs.tasks import CompareTask, EvaluateTask
from locallogit.schemas.evaluation import Comparison, ComparisonRequest, EvaluateRequest, Evaluation

router = APIRouter(prefix="/v1", tags=["Evaluation"])


@router.post("/models/{model_id}/evaluate", response_model=Evaluation)
@takes(body=EvaluateRequest, job=True)
async def evaluate_model(call: PlainCall, model_id: str) -> Response:
    """Score a model by 10-fold cross-validation, on a held-out dataset, or on its training rows."""
    return await call.perform(EvaluateTask(model_id=model_id, request=await call.json_options(EvaluateRequest)))


@router.post("/comparisons", response_model=Comparison)
@takes(body=ComparisonRequest, job=True)
async def compare_models(call: PlainCall) -> Response:
    """Score models on the same rows and folds, and give their paired differences."""
    return await call.perform(CompareTask(request=await call.json_options(ComparisonRequest)))
