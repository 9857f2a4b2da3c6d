"""Models. An alias works wherever a model's id does."""

from fastapi import Response
from pydantic import Field

from locallogit.api.description import AS_JOB, FORM, reads
from locallogit.api.forms import receive_file
from locallogit.api.request import JSON_TYPE, ServiceRequest, json_response
from locallogit.api.routing import InQuery, strict_router
from locallogit.jobs.imports import ExportTask, ImportTask
from locallogit.jobs.tasks import FitTask
from locallogit.schemas.common import Force, Options, Page, Paging, Renaming
from locallogit.schemas.models import FitRequest, FittedModel, ModelSchema

router = strict_router("/v1/models", "Models")

MODEL_FILE = {JSON_TYPE: {"schema": {"type": "object", "description": "As docs/model-files.md describes it"}}}
EXPORTED: dict[int | str, dict[str, object]] = {200: {"content": MODEL_FILE}}
IMPORT = AS_JOB | reads(FORM | MODEL_FILE)


class ModelPaging(Paging):
    dataset_id: str | None = Field(default=None, description="Only the models of this dataset")


class ExportOptions(Options):
    include_rows: bool = Field(default=False, description="Let a local model take the training rows that it needs")


class ImportOptions(Options):
    name: str | None = Field(default=None, max_length=200, description="A label for people; the file's by default")


@router.post("", status_code=201, response_model=FittedModel, openapi_extra=AS_JOB)
async def fit_model(request: ServiceRequest, body: FitRequest) -> Response:
    """Fit a global, a local or an additive logistic regression, and store it."""
    return await request.perform(FitTask(request=body))


@router.post("/import", status_code=201, response_model=FittedModel, openapi_extra=IMPORT)
async def import_model(request: ServiceRequest, query: InQuery[ImportOptions]) -> Response:
    """Check and store an exported model under a new id. Send it as the body or as the form field `file`."""
    file, options = await receive_file(request, ImportOptions)
    return await request.perform(ImportTask(file=file, name=options.name))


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
    about = fit.model_dump(include={"outcome", "event", "labels", "trials", "capabilities"})
    return json_response(ModelSchema(model_id=stored.id, columns=columns, **about))


@router.get("/{model_id}/export", response_class=Response, responses=EXPORTED, openapi_extra=AS_JOB)
async def export_model(request: ServiceRequest, model_id: str, query: InQuery[ExportOptions]) -> Response:
    """The model as one JSON file, with no training rows. A local model is its rows, and needs `include_rows`."""
    stored = await request.model(model_id)
    response = await request.perform(ExportTask(model_id=stored.id, include_rows=query.include_rows))
    if not request.wants_job:
        response.headers["Content-Disposition"] = f'attachment; filename="{stored.id}.json"'
    return response


@router.patch("/{model_id}", response_model=FittedModel)
async def rename_model(request: ServiceRequest, model_id: str, body: Renaming) -> Response:
    """Change a model's name, which is all of it that can change. Callers use its id or an alias, and never this."""
    return await request.look_up(lambda: request.store.models.rename(model_id, body.name))


@router.delete("/{model_id}", status_code=204)
async def delete_model(request: ServiceRequest, model_id: str, query: InQuery[Force]) -> None:
    """Erase a model. If it has an alias, the answer is `model_in_use`, unless `force` is set."""
    await request.run_in_store(lambda: request.store.models.delete(model_id, force=query.force))
