"""Models. An alias works wherever a model's id does."""

from fastapi import APIRouter, Response
from pydantic import Field

from locallogit.api.call import PlainCall, QueryCall, json_response
from locallogit.api.openapi import takes
from locallogit.jobs.tasks import FitTask
from locallogit.schemas.common import Force, Page, Paging
from locallogit.schemas.models import FitRequest, FittedModel, ModelSchema

router = APIRouter(prefix="/v1/models", tags=["Models"])


class ModelPaging(Paging):
    dataset_id: str | None = Field(default=None, description="Only the models of this dataset")


@router.post("", status_code=201, response_model=FittedModel)
@takes(body=FitRequest, job=True)
async def fit_model(call: PlainCall) -> Response:
    """Fit a global or a local logistic regression, and store it."""
    return await call.perform(FitTask(request=await call.json_options(FitRequest)), status=201)


@router.get("", response_model=Page[FittedModel])
@takes(query=ModelPaging)
async def list_models(call: QueryCall) -> Response:
    """The models, newest first."""
    paging = call.query_options(ModelPaging)
    return await call.look_up(lambda: call.store.models.page(paging.cursor, paging.limit, paging.dataset_id))


@router.get("/{model_id}", response_model=FittedModel)
async def get_model(call: PlainCall, model_id: str) -> Response:
    """A model's resolved options, and what the fit found."""
    return await call.look_up(lambda: call.store.models.describe(model_id))


@router.get("/{model_id}/schema", response_model=ModelSchema)
async def get_schema(call: PlainCall, model_id: str) -> Response:
    """The columns that a query needs, with their types, levels and training ranges."""
    stored = await call.model(model_id)
    fit, columns = stored.description, stored.model.encoding.describe_inputs()
    return json_response(ModelSchema(model_id=stored.id, outcome=fit.outcome, event=fit.event, columns=columns))


@router.delete("/{model_id}", status_code=204)
@takes(query=Force)
async def delete_model(call: QueryCall, model_id: str) -> None:
    """Erase a model. If it has an alias, the answer is `model_in_use`, unless `force` is set."""
    force = call.query_options(Force).force
    await call.run_in_store(lambda: call.store.models.delete(model_id, force=force))
