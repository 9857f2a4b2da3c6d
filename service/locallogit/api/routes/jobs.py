"""Jobs, which `Prefer: respond-async` starts."""

from fastapi import APIRouter, Response

from locallogit.api.call import PlainCall, QueryCall, json_response, result_response
from locallogit.api.openapi import gives, takes
from locallogit.api.routes.predictions import CSV_TYPE, PARQUET_TYPE
from locallogit.schemas.common import Page, Paging
from locallogit.schemas.evaluation import Comparison, Evaluation
from locallogit.schemas.jobs import Job
from locallogit.schemas.models import FittedModel
from locallogit.schemas.predictions import PredictionList

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])


@router.get("", response_model=Page[Job])
@takes(query=Paging)
async def list_jobs(call: QueryCall) -> Response:
    """The jobs that have not expired, newest first."""
    paging = call.query_options(Paging)
    return await call.look_up(lambda: call.store.jobs.page(paging.cursor, paging.limit))


@router.get("/{job_id}", response_model=Job)
async def get_job(call: PlainCall, job_id: str) -> Response:
    """A job's status and progress, and then its `result_url` or its `error`."""
    return await call.look_up(lambda: call.store.jobs.get(job_id))


@router.get(
    "/{job_id}/result",
    response_model=FittedModel | PredictionList | Evaluation | Comparison,
    responses=gives(CSV_TYPE, PARQUET_TYPE),
)
async def get_job_result(call: PlainCall, job_id: str) -> Response:
    """What the request would have answered. Until the job has succeeded, this is `no_result`."""

    def read() -> Response:
        job = call.store.jobs.get(job_id)
        if job.kind == "fit" and job.result_url:  # its result is the model, which is stored as any other
            return json_response(call.store.models.describe(job.result_url.rpartition("/")[2]))
        return result_response(call.store.jobs.result(job_id))

    return await call.run_in_store(read)


@router.delete("/{job_id}", status_code=204)
async def cancel_job(call: PlainCall, job_id: str) -> None:
    """Cancel a job, or discard the stored result of one that has finished."""
    await call.run_in_store(lambda: call.service.runner.cancel(job_id))
