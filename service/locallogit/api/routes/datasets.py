"""Datasets."""

from fastapi import Response
from pydantic import Field

from locallogit import progress
from locallogit.api.description import AS_JOB, FILE_CONTENT, reads
from locallogit.api.forms import receive_file
from locallogit.api.request import ServiceRequest, json_response
from locallogit.api.routing import InQuery, strict_router
from locallogit.jobs.uploads import UploadTask
from locallogit.schemas.common import Cell, Force, Page, Paging, Renaming, RowPaging
from locallogit.schemas.datasets import Dataset, UploadOptions
from locallogit.tables.summary import records

router = strict_router("/v1/datasets", "Datasets")

MAX_CELLS_A_PAGE = 1_000_000
CELL_SECONDS = 1e-6
UPLOAD = AS_JOB | reads(FILE_CONTENT)


class DeleteOptions(Force):
    cascade: bool = Field(default=False, description="Delete the dataset's models too")
    keep_models: bool = Field(
        default=False, description="Keep the models that need no rows, which is all but local ones"
    )


class RowPage(Page[dict[str, Cell]]):
    """Rows as they were read, by column name."""


@router.post("", status_code=201, response_model=Dataset, openapi_extra=UPLOAD)
async def upload_dataset(request: ServiceRequest, query: InQuery[UploadOptions]) -> Response:
    """Read and store a table, sent as the body or as the form field `file`. Options may be form fields too."""
    file, options = await receive_file(request, UploadOptions)
    return await request.perform(UploadTask(file=file, name=options.name))


@router.get("", response_model=Page[Dataset])
async def list_datasets(request: ServiceRequest, query: InQuery[Paging]) -> Response:
    """The datasets, newest first."""
    return await request.look_up(lambda: request.store.datasets.page(query.cursor, query.limit))


@router.get("/{dataset_id}", response_model=Dataset)
async def get_dataset(request: ServiceRequest, dataset_id: str) -> Response:
    """A dataset's columns, and the warnings from reading it."""
    return await request.look_up(lambda: request.store.datasets.describe(dataset_id))


@router.get("/{dataset_id}/rows", response_model=RowPage)
async def get_rows(request: ServiceRequest, dataset_id: str, query: InQuery[RowPaging]) -> Response:
    """The stored rows, in the file's order. A page holds at most a million cells."""

    def read() -> Response:
        table = request.store.datasets.table(dataset_id)
        start, stop, following = query.window(table.rows, most=MAX_CELLS_A_PAGE // len(table.columns))
        progress.expect((stop - start) * len(table.columns) * CELL_SECONDS)
        return json_response(RowPage(items=records(table, start, stop), next=following))

    return await request.run(read, 0)


@router.patch("/{dataset_id}", response_model=Dataset)
async def rename_dataset(request: ServiceRequest, dataset_id: str, body: Renaming) -> Response:
    """Change a dataset's name, which is all of it that can change."""
    return await request.look_up(lambda: request.store.datasets.rename(dataset_id, body.name))


@router.delete("/{dataset_id}", status_code=204)
async def delete_dataset(request: ServiceRequest, dataset_id: str, query: InQuery[DeleteOptions]) -> None:
    """Erase a dataset. If models use it, the answer is `dataset_in_use`, without `cascade` or `keep_models`."""
    await request.run_in_store(lambda: request.store.datasets.delete(dataset_id, **query.model_dump()))
