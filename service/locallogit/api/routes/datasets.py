"""Datasets."""

from fastapi import APIRouter, Response
from pydantic import Field

from locallogit.api.call import PlainCall, QueryCall, json_response
from locallogit.api.files import sent_file
from locallogit.api.openapi import takes
from locallogit.api.options import from_text
from locallogit.jobs.uploads import upload
from locallogit.schemas.common import Cell, Force, Page, Paging, RowPaging
from locallogit.schemas.datasets import Dataset, ReadOptions
from locallogit.tables.summary import records

router = APIRouter(prefix="/v1/datasets", tags=["Datasets"])

MAX_CELLS_A_PAGE = 1_000_000


class UploadOptions(ReadOptions):
    name: str | None = Field(default=None, max_length=200, description="A label for people")


class DeleteOptions(Force):
    cascade: bool = Field(default=False, description="Delete the dataset's models too")


class RowPage(Page[dict[str, Cell]]):
    """Rows as they were read, by column name."""


@router.post("", status_code=201, response_model=Dataset)
@takes(query=UploadOptions, file=True, idempotent=True)
async def upload_dataset(call: QueryCall) -> Response:
    """Read and store a table, sent as the body or as the form field `file`. Options may be form fields too."""
    call.query_options(UploadOptions)  # a misspelt option is refused before the file is sent
    await call.read_body(is_json=False)

    def store_it() -> Response:
        file = sent_file(call.take_body(), call.header(b"content-type"))
        options = from_text(UploadOptions, call.query_fields() + file.fields)
        dataset = upload(
            call.store,
            file.data,
            ReadOptions(**options.model_dump(exclude={"name"})),
            name=options.name,
            filename=file.filename,
            content_type=file.content_type,
            key=call.idempotency_key,
        )
        return json_response(dataset, 201, {"Location": f"/v1/datasets/{dataset.id}"})

    return await call.run_long(store_it)


@router.get("", response_model=Page[Dataset])
@takes(query=Paging)
async def list_datasets(call: QueryCall) -> Response:
    """The datasets, newest first."""
    paging = call.query_options(Paging)
    return await call.look_up(lambda: call.store.datasets.page(paging.cursor, paging.limit))


@router.get("/{dataset_id}", response_model=Dataset)
async def get_dataset(call: PlainCall, dataset_id: str) -> Response:
    """A dataset's columns, and the warnings from reading it."""
    return await call.look_up(lambda: call.store.datasets.describe(dataset_id))


@router.get("/{dataset_id}/rows", response_model=RowPage)
@takes(query=RowPaging)
async def get_rows(call: QueryCall, dataset_id: str) -> Response:
    """The stored rows, in the file's order. A page holds at most a million cells."""
    paging = call.query_options(RowPaging)

    def read() -> RowPage:
        table = call.store.datasets.table(dataset_id)
        start, stop, following = paging.window(table.rows, most=MAX_CELLS_A_PAGE // len(table.columns))
        return RowPage(items=records(table, start, stop), next=following)

    return await call.look_up(read)


@router.delete("/{dataset_id}", status_code=204)
@takes(query=DeleteOptions)
async def delete_dataset(call: QueryCall, dataset_id: str) -> None:
    """Erase a dataset. If models use it, the answer is `dataset_in_use`, unless `cascade` is set."""
    options = call.query_options(DeleteOptions)
    datasets = call.store.datasets
    await call.run_in_store(lambda: datasets.delete(dataset_id, cascade=options.cascade, force=options.force))
