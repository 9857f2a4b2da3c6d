"""Jobs, which `Prefer: respond-async` starts."""

from functools import reduce
from operator import or_

from fastapi import Response

from locallogit.api.description import gives
from locallogit.api.request import ServiceRequest, json_response
from locallogit.api.routes.predictions import CSV_TYPE, PARQUET_TYPE
from locallogit.api.routing import InQuery, strict_router
from locallogit.schemas.analyses import ANALYSES
from locallogit.schemas.common import Page, Paging
from locallogit.schemas.datasets import Dataset
from locallogit.schemas.jobs import Job
from locallogit.schemas.models import FittedModel
from locallogit.schemas.plots import MEDIA_TYPES
from locallogit.schemas.predictions import PredictionList

router = strict_router("/v1/jobs", "Jobs")

RESULTS = reduce(or_, [analysis.answer for analysis in ANALYSES.values()], FittedModel | Dataset | PredictionList)


@router.get("", response_model=Page[Job])
async def list_jobs(request: ServiceRequest, query: InQuery[Paging]) -> Response:
    """The jobs that have not expired, newest first."""
    return await request.look_up(lambda: request.store.jobs.page(query.cursor, query.limit))


@router.get("/{job_id}", response_model=Job)
async def get_job(request: ServiceRequest, job_id: str) -> Response:
    """A job's status and progress, and then its `result_url` or its `error`."""
    return await request.look_up(lambda: request.store.jobs.get(job_id))


@router.get("/{job_id}/result", response_model=RESULTS, responses=gives(CSV_TYPE, PARQUET_TYPE, *MEDIA_TYPES.values()))
async def get_job_result(request: ServiceRequest, job_id: str) -> Response:
    """What the request would have answered. Until the job has succeeded, this is `no_result`."""

    def read() -> Response:
        job = request.store.jobs.get(job_id)
        collection, _, id = (job.result_url or "").rpartition("/")
        if collection == "/v1/models":
            return json_response(request.store.models.describe(id))
        if collection == "/v1/datasets":
            return json_response(request.store.datasets.describe(id))
        return request.answer_with(request.store.jobs.result(job_id))

    return await request.run_in_store(read)


@router.delete("/{job_id}", status_code=204)
async def cancel_job(request: ServiceRequest, job_id: str) -> None:
    """Cancel a job, or erase the result or the error's detail of one that has finished."""
    await request.run_in_store(lambda: request.service.runner.cancel(job_id))
