"""Models. An alias works wherever a model's id does."""

from fastapi import Response
from pydantic import Field

from locallogit.api.description import AS_JOB
from locallogit.api.request import ServiceRequest, json_response
from locallogit.api.routing import InQuery, strict_router
from locallogit.jobs.tasks import FitTask
from locallogit.schemas.common import Force, Page, Paging
from locallogit.schemas.models import FitRequest, FittedModel, ModelSchema

router = strict_router("/v1/models", "Models")


class ModelPaging(Paging):
    dataset_id: str | None = Field(default=None, description="Only the models of this dataset")


@router.post("", status_code=201, response_model=FittedModel, openapi_extra=AS_JOB)
async def fit_model(request: ServiceRequest, body: FitRequest) -> Response:
    """Fit a global, a local or an additive logistic regression, and store it."""
    return await request.perform(FitTask(request=body))


@router.get("", response_model=Page[FittedModel])
async def list_models(request: ServiceRequest, query: InQuery[ModelPaging]) -> Response:
    """The models, newest first."""
    return await request.look_up(lambda: request.store.models.page(query.cursor, query.limit, query.dataset_id))


@router.get("/{model_id}", response_model=FittedModel)
async def get_model(request: ServiceRequest, model_id: str) -> Response:
    """A model's resolved options, and what the fit found."""
    return await request.look_up(lambda: request.store.models.describe(model_id))


@router.get("/{model_id}/schema", response_model=ModelSchema)
async def get_schema(request: ServiceRequest, model_id: str) -> Response:
    """The columns that a query needs, with their types, levels and training ranges."""
    stored = await request.model(model_id)
    fit, columns = stored.description, stored.model.encoding.describe_inputs()
    if not request.sees_rows:
        columns = [column.as_shown.describe() for column in stored.model.encoding.inputs.values()]
    return json_response(ModelSchema(model_id=stored.id, outcome=fit.outcome, event=fit.event, columns=columns))


@router.delete("/{model_id}", status_code=204)
async def delete_model(request: ServiceRequest, model_id: str, query: InQuery[Force]) -> None:
    """Erase a model. If it has an alias, the answer is `model_in_use`, unless `force` is set."""
    await request.run_in_store(lambda: request.store.models.delete(model_id, force=query.force))
