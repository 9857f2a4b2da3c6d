"""A method for each thing that the service does."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast
from urllib.parse import quote

import httpx

from locallogit.client.batch_warnings import warnings_in
from locallogit.client.connection import Connection, Progress, Request, Shape, parse
from locallogit.client.errors import InvalidInput, ServiceWarning, foreign_answer
from locallogit.client.signatures import documented, keywords_of, signature_of
from locallogit.client.sources import File, Frame, Queries, opened, rows_of, with_queries
from locallogit.client.values import to_json
from locallogit.schemas.aliases import Alias, AliasMove
from locallogit.schemas.analyses import ANALYSES, Analysis
from locallogit.schemas.audit import Action, AuditEntry
from locallogit.schemas.common import Cell, Health, Item, Notice, Page, RowPaging
from locallogit.schemas.contrasts import Contrasts
from locallogit.schemas.datasets import Dataset, ReadOptions, UploadOptions
from locallogit.schemas.evaluation import Comparison, Evaluation
from locallogit.schemas.inference import CoefficientTable, ResidualRow, TermTests
from locallogit.schemas.jobs import Job
from locallogit.schemas.keys import Key, NewKey, RoleName
from locallogit.schemas.models import FitRequest, FittedModel, ModelSchema
from locallogit.schemas.monitor import DEFAULT_DAYS, Monitoring
from locallogit.schemas.options import options_of
from locallogit.schemas.plots import PlotFormat, PlotName, PlotOptions
from locallogit.schemas.predictions import MEDIA_TYPES, AnswerFormat, BatchOptions, Effects, PredictionList

if TYPE_CHECKING:
    import pyarrow

SameFrame = TypeVar("SameFrame", bound=Frame)
Answer = TypeVar("Answer")
ModelName = FittedModel | str  # a model, its id or an alias

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """A connection to one service, which threads may share.

    `url` and `api_key` default to LOCALLOGIT_URL and LOCALLOGIT_API_KEY. `timeout` is the seconds to wait for an
    answer. Pass `http` for your own certificates, proxy or timeouts.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = None,
        retries: int = 4,
        http: httpx.Client | None = None,
    ) -> None:
        url = url or os.environ.get("LOCALLOGIT_URL") or DEFAULT_URL
        key = os.environ.get("LOCALLOGIT_API_KEY") if api_key is None else api_key
        self._connection = Connection(url, key, timeout, retries, http)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def close(self) -> None:
        self._connection.close()

    def health(self) -> Health:
        return self._get(Health, "/health")

    # Datasets

    @keywords_of(UploadOptions)
    def upload(self, data: File | Frame, *, progress: Progress | None = None, **options: Any) -> Dataset:
        """Store a file, by its path or its bytes, or a data frame. `progress` follows the bytes sent."""
        with opened(data) as file:
            request = Request("POST", "/v1/datasets", options, file=file, creates=True)
            return _warn(parse(Dataset, self._connection.send(request, sent=progress)))

    def dataset(self, dataset_id: str) -> Dataset:
        return self._get(Dataset, _path("datasets", dataset_id))

    def datasets(self) -> list[Dataset]:
        """All of them, newest first."""
        return list(self._pages(Page[Dataset], "/v1/datasets"))

    def rows(self, dataset: Dataset | str) -> Iterator[dict[str, Cell]]:
        """The rows as the service read them, fetched a page at a time."""
        return self._pages(Page[dict[str, Cell]], f"{_path('datasets', dataset)}/rows", limit=10_000)

    def rename_dataset(self, dataset: Dataset | str, name: str | None) -> Dataset:
        request = Request("PATCH", _path("datasets", dataset), json=_renaming(name))
        return parse(Dataset, self._connection.send(request))

    def delete_dataset(
        self, dataset: Dataset | str, *, cascade: bool = False, force: bool = False, keep_models: bool = False
    ) -> None:
        """`keep_models` keeps those that need no rows. `cascade` deletes the rest, and `force` even with an alias."""
        options = {"cascade": cascade, "force": force, "keep_models": keep_models}
        self._connection.send(Request("DELETE", _path("datasets", dataset), options))

    # Models

    @keywords_of(FitRequest, leave_out=["dataset_id"])
    def fit(
        self, dataset: Dataset | str, formula: str, *, progress: Progress | None = None, **options: Any
    ) -> FittedModel:
        """Fit a model to a dataset, and store it."""
        body = to_json({"dataset_id": _id(dataset), "formula": formula, **options})
        request = Request("POST", "/v1/models", json=body, creates=True)
        return _warn(parse(FittedModel, self._connection.perform(request, progress)))

    def model(self, model_id: str) -> FittedModel:
        return self._get(FittedModel, _path("models", model_id))

    def models(self, dataset: Dataset | str | None = None) -> list[FittedModel]:
        """All of them, or those of one dataset, newest first."""
        return list(self._pages(Page[FittedModel], "/v1/models", dataset_id=None if dataset is None else _id(dataset)))

    def schema(self, model: ModelName) -> ModelSchema:
        """The columns that a query needs."""
        return self._get(ModelSchema, f"{_path('models', model)}/schema")

    def rename_model(self, model: ModelName, name: str | None) -> FittedModel:
        request = Request("PATCH", _path("models", model), json=_renaming(name))
        return parse(FittedModel, self._connection.send(request))

    def delete_model(self, model: ModelName, *, force: bool = False) -> None:
        """`force` deletes it even if it has an alias."""
        self._connection.send(Request("DELETE", _path("models", model), {"force": force}))

    def export_model(
        self, model: ModelName, file: str | os.PathLike[str] | None = None, *, include_rows: bool = False
    ) -> bytes:
        """The model as a JSON file, also written to `file` if given. A local model needs `include_rows`."""
        request = Request("GET", f"{_path('models', model)}/export", {"include_rows": include_rows})
        response = self._connection.send(request)
        if not response.headers.get("Content-Type", "").startswith("application/json"):
            raise foreign_answer(response)
        if file is not None:
            Path(file).expanduser().write_bytes(response.content)
        return response.content

    def import_model(self, file: File, *, name: str | None = None) -> FittedModel:
        """Store the model in a file, given by its path or its bytes, under a new id."""
        with opened(file) as content:
            request = Request("POST", "/v1/models/import", {"name": name}, file=content, creates=True)
            return _warn(parse(FittedModel, self._connection.send(request)))

    # Predictions

    @keywords_of(BatchOptions, ReadOptions)
    def predict(
        self, model: ModelName, data: Queries, *, progress: Progress | None = None, **options: Any
    ) -> PredictionList:
        """An answer for each row, in order. `data` is a row, rows, a frame, a file's path or bytes, or a dataset."""
        return _warn(parse(PredictionList, self._predict(model, data, "json", progress, options)))

    @keywords_of(BatchOptions, ReadOptions)
    def predict_frame(
        self, model: ModelName, frame: SameFrame, *, progress: Progress | None = None, **options: Any
    ) -> SameFrame:
        """The answers in the same kind of frame, and for pandas under the same index."""
        from locallogit.client.frames import frame_like

        return cast(SameFrame, frame_like(frame, self.predict_arrow(model, frame, progress=progress, **options)))

    @keywords_of(BatchOptions, ReadOptions)
    def predict_arrow(
        self, model: ModelName, data: Queries, *, progress: Progress | None = None, **options: Any
    ) -> "pyarrow.Table":
        """The answers as columns, which for many rows is much faster than `predict`."""
        from locallogit.client.frames import from_parquet

        return from_parquet(self.predict_bytes(model, data, "parquet", progress=progress, **options))

    @keywords_of(BatchOptions, ReadOptions)
    def predict_bytes(
        self,
        model: ModelName,
        data: Queries,
        answer: AnswerFormat,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> bytes:
        """The answers as the content of a JSON, CSV or Parquet file."""
        content = self._predict(model, data, answer, progress, options).content
        _warn_of(warnings_in(content, answer))
        return content

    # Each analysis gets its method below. These lines only tell editors the answer's type.

    coefficients: Callable[..., CoefficientTable]
    tests: Callable[..., TermTests]
    residuals: Callable[..., list[ResidualRow]]
    effects: Callable[..., Effects]
    contrasts: Callable[..., Contrasts]
    evaluate: Callable[..., Evaluation]
    compare: Callable[..., Comparison]
    recalibrate: Callable[..., FittedModel]
    report: Callable[..., str]

    @keywords_of(PlotOptions)
    def plot(self, model: ModelName, name: PlotName = "effect", format: PlotFormat = "svg", **options: Any) -> bytes:
        """A picture of the model. `at` may be a mapping, and a list may be given as its only item."""
        path = f"{_path('models', model)}/plots/{_segment(f'{name}.{format}')}"
        return self._connection.send(Request("GET", path, options)).content

    def monitor(self, model: ModelName, *, days: int = DEFAULT_DAYS) -> Monitoring:
        """Whether the rows that it has scored still look like its training rows."""
        return _warn(self._get(Monitoring, f"{_path('models', model)}/monitor", days=days))

    # Keys and the audit trail

    def add_key(self, name: str, role: RoleName, *, models: Iterable[str] | str | None = None) -> NewKey:
        """The answer's `key` cannot be shown again. `models` are the only aliases that a predict key may use."""
        body = to_json({"name": name, "role": role, "models": [models] if isinstance(models, str) else models})
        # A retry could only find the name taken, by a key that nobody has seen.
        return parse(NewKey, self._connection.send(Request("POST", "/v1/keys", json=body), retries=0))

    def keys(self) -> list[Key]:
        return list(self._pages(Page[Key], "/v1/keys"))

    def revoke_key(self, name: str) -> None:
        self._connection.send(Request("DELETE", _path("keys", name)))

    def audit(self, *, action: Action | None = None, subject: str | None = None) -> list[AuditEntry]:
        """Who changed or exported what, newest first."""
        return list(self._pages(Page[AuditEntry], "/v1/audit", action=action, subject=subject))

    # Aliases and jobs

    def set_alias(self, name: str, model: ModelName, *, force: bool = False, if_match: str | None = None) -> Alias:
        """`force` allows a move that would break callers. `if_match` is the id that the alias must now point at."""
        body, headers = to_json({"model_id": _id(model)}), _condition(if_match)
        request = Request("PUT", _path("aliases", name), {"force": force}, body, headers=headers)
        return parse(Alias, self._connection.send(request))

    def rollback_alias(self, name: str, *, force: bool = False, if_match: str | None = None) -> Alias:
        """Undo the last move."""
        headers = _condition(self.alias(name).model_id if if_match is None else if_match)  # or a retry would undo two
        request = Request("POST", f"{_path('aliases', name)}/rollback", {"force": force}, headers=headers)
        return parse(Alias, self._connection.send(request))

    def alias_history(self, name: str) -> list[AliasMove]:
        """Newest first."""
        return list(self._pages(Page[AliasMove], f"{_path('aliases', name)}/history"))

    def alias(self, name: str) -> Alias:
        return self._get(Alias, _path("aliases", name))

    def aliases(self) -> list[Alias]:
        return list(self._pages(Page[Alias], "/v1/aliases"))

    def delete_alias(self, name: str) -> None:
        """Remove the name. Its model stays."""
        self._connection.send(Request("DELETE", _path("aliases", name)))

    def job(self, job_id: str) -> Job:
        return self._get(Job, _path("jobs", job_id))

    def jobs(self) -> list[Job]:
        return list(self._pages(Page[Job], "/v1/jobs"))

    def cancel_job(self, job: Job | str) -> None:
        """Cancel it or, if it has finished, discard the result that it holds."""
        self._connection.send(Request("DELETE", _path("jobs", job)))

    def _get(self, shape: type[Shape] | UnionType, path: str, **query: object) -> Shape:
        return parse(shape, self._connection.send(Request("GET", path, query)))

    def _pages(
        self, shape: type[Page[Item]], path: str, progress: Progress | None = None, limit: int = 1000, **query: object
    ) -> Iterator[Item]:
        while True:
            page = parse(shape, self._connection.perform(Request("GET", path, {**query, "limit": limit}), progress))
            yield from page.items
            if page.next is None:
                return
            query["cursor"] = page.next

    def _analyse(self, analysis: Analysis, models: Any, progress: Progress | None, options: dict[str, Any]) -> Any:
        for name, option in options_of(analysis.request).items():
            if option.is_list and isinstance(options.get(name), str):
                options[name] = [options[name]]
        if isinstance(options.get("dataset_id"), Dataset):
            options["dataset_id"] = options["dataset_id"].id
        rows = None if (given := options.pop("rows", None)) is None else rows_of(given)
        if not analysis.is_of_one_model:
            options["model_ids"] = map(_id, models)
        path = analysis.collection or f"{_path('models', models)}/{analysis.name}"
        if issubclass(analysis.request, RowPaging):
            return list(self._pages(analysis.answer, path, progress, limit=100_000, **options))
        if analysis.method == "GET":
            request = Request("GET", path, options)
        else:
            request = Request("POST", path, json=to_json(options, rows), creates=analysis.stores_model)
        response = self._connection.perform(request, progress)
        return response.text if analysis.is_page else parse(analysis.answer, response)

    def _predict(
        self, model: ModelName, data: Queries, answer: AnswerFormat, progress: Progress | None, options: dict[str, Any]
    ) -> httpx.Response:
        bare = Request("POST", f"{_path('models', model)}/predict", headers={"Accept": MEDIA_TYPES[answer]})
        keep = options.get("keep")
        keep = [keep] if isinstance(keep, str) else [] if keep is None else list(keep)
        options = options | {"keep": keep or None}

        def needed() -> list[str]:
            return [*(each.name for each in self.schema(model).columns), *keep]

        with with_queries(bare, data, options, needed) as request:
            response = self._connection.perform(request, progress)
        if not response.headers.get("Content-Type", "").startswith(MEDIA_TYPES[answer]):  # such as a proxy's login page
            raise foreign_answer(response)
        return response


def _id(resource: Dataset | FittedModel | Job | str) -> str:
    return resource if isinstance(resource, str) else resource.id


def _path(collection: str, resource: Dataset | FittedModel | Job | str) -> str:
    return f"/v1/{collection}/{_segment(_id(resource))}"


def _renaming(name: str | None) -> bytes:
    return json.dumps({"name": name}).encode()  # `to_json` would leave out the null that clears a name


def _condition(model_id: str | None) -> dict[str, str]:
    return {} if model_id is None else {"If-Match": f'"{quote(model_id, safe="*", errors="replace")}"'}


def _segment(name: str) -> str:
    if "/" in name or not name.strip("."):  # it would lead to another route
        raise InvalidInput("invalid_request", f"{name!r} is not an id or an alias.")
    return quote(name, safe="", errors="replace")


def _warn(answer: Answer) -> Answer:
    _warn_of(getattr(answer, "warnings", ()), stacklevel=4)
    return answer


def _warn_of(notices: Iterable[Notice], stacklevel: int = 3) -> None:
    for notice in notices:
        warnings.warn(f"{notice.detail} [{notice.code}]", ServiceWarning, stacklevel=stacklevel)


def _method_for(analysis: Analysis) -> Callable[..., Any]:
    def method(self: Client, *arguments: Any, progress: Progress | None = None, **options: Any) -> Any:
        # An unknown option goes to the service, which can suggest the one that was meant.
        known = {name: value for name, value in options.items() if name in signature.parameters}
        options |= signature.bind(self, *arguments, **known).arguments
        del options["self"]
        models = options.pop("model" if analysis.is_of_one_model else "models")
        return _warn(self._analyse(analysis, models, progress, options))

    method.__name__, method.__qualname__ = analysis.name, f"Client.{analysis.name}"
    method.__doc__ = documented(analysis.summary, analysis.options)
    vars(method)["__signature__"] = signature = signature_of(analysis)
    return method


for _analysis in ANALYSES.values():
    setattr(Client, _analysis.name, _method_for(_analysis))
