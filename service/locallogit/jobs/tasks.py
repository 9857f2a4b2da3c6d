"""The long operations. A route runs one at once, and the job runner runs the very same one later."""

import hashlib
import io
import json
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field

from locallogit.encoding.encoding import Encoding
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.comparison import compare
from locallogit.models.doubts import numbers_of, range_notices
from locallogit.models.evaluation import evaluate
from locallogit.models.kinds import fit_model
from locallogit.models.prediction import Predictions, predict, predict_in_parts
from locallogit.progress import checkpoint
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.evaluation import ComparisonRequest, EvaluateRequest
from locallogit.schemas.jobs import JobKind
from locallogit.schemas.models import FitRequest, FittedModel
from locallogit.schemas.predictions import Interval, PredictOptions, PredictRequest
from locallogit.store import blobs
from locallogit.store.database import OnStored
from locallogit.store.jobs import Claim, Result
from locallogit.store.models import StoredModel
from locallogit.store.store import Store
from locallogit.tables.table import Table
from locallogit.tables.writing import write_csv, write_parquet

AnswerFormat = Literal["json", "csv", "parquet"]
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
JSON_SLICE_ROWS = 10_000
# Those that bear on which rows of a file are answered, and from what values. The rest mostly concern unused columns.
READING_WARNINGS = {
    "formulas_not_calculated",
    "header_repeated",
    "hidden_rows",
    "multiline_cell",
    "notes_skipped",
    "sheet_chosen",
}


class Task(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ClassVar[JobKind]

    @abstractmethod
    def run(self, store: Store, key: str | None = None) -> Result:
        """`key` is the request's Idempotency-Key, which matters only to a task that stores something."""

    @abstractmethod
    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        """The task with ids in place of aliases, which may move while it waits, and the datasets that it reads."""

    def run_as_job(self, store: Store, claim: Claim) -> None:
        store.jobs.succeed(claim, self.run(store))

    def fingerprint(self) -> str:
        return self.kind + json.dumps(self.model_dump(), sort_keys=True)

    def pack(self) -> memoryview:
        return blobs.pack(self.model_dump(exclude_unset=True), {})

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        document, arrays = blobs.unpack(data)
        if arrays:
            document["file"]["data"] = arrays["file"].tobytes()
        return cls.model_validate(document)


class FitTask(Task):
    kind = "fit"
    request: FitRequest

    def run(self, store: Store, key: str | None = None) -> Result:
        model = store.receipts.once(key, self.fingerprint, "model", partial(self._fit, store), store.models.describe)
        return Result(model.model_dump_json().encode(), location=f"/v1/models/{model.id}")

    def run_as_job(self, store: Store, claim: Claim) -> None:
        self._fit(store, partial(store.jobs.succeed_with_model, claim))

    def _fit(self, store: Store, on_stored: OnStored | None) -> FittedModel:
        request = self.request
        model = fit_model(store.datasets.table(request.dataset_id), request, store.limits)
        checkpoint()
        return store.models.add(model, request.dataset_id, request.name, on_stored)

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        return self, {self.request.dataset_id}


class _ModelTask(Task):
    model_id: str
    request: EvaluateRequest | PredictRequest

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        model = store.models.describe(self.model_id)
        return self.model_copy(update={"model_id": model.id}), {model.dataset_id, self.request.dataset_id}


class EvaluateTask(_ModelTask):
    kind = "evaluate"
    request: EvaluateRequest

    def run(self, store: Store, key: str | None = None) -> Result:
        stored = store.models.get(self.model_id)
        training = store.datasets.table(stored.description.dataset_id)
        held_out = _held_out(store, self.request.dataset_id)
        return Result(evaluate(stored.model, training, held_out, self.request, store.limits).model_dump_json().encode())


class CompareTask(Task):
    kind = "compare"
    request: ComparisonRequest

    def run(self, store: Store, key: str | None = None) -> Result:
        models = [store.models.get(name) for name in self.request.model_ids]
        tables = {id: store.datasets.table(id) for id in {stored.description.dataset_id for stored in models}}
        entries = [(stored.id, stored.model, tables[stored.description.dataset_id]) for stored in models]
        held_out = _held_out(store, self.request.dataset_id)
        return Result(compare(entries, held_out, self.request, store.limits).model_dump_json().encode())

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        models = [store.models.describe(name) for name in self.request.model_ids]
        request = self.request.model_copy(update={"model_ids": [model.id for model in models]})
        return self.model_copy(update={"request": request}), {request.dataset_id, *(m.dataset_id for m in models)}


class DataFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    data: bytes = Field(exclude=True, repr=False)
    options: ReadOptions
    filename: str | None = None
    content_type: str | None = None

    def read(self, encoding: Encoding, limits: Limits) -> Table:
        from locallogit.tables.reading import read_table

        types = {name: column.type for name, column in encoding.inputs.items()}
        return read_table(
            self.data,
            self.options,
            limits,
            filename=self.filename,
            content_type=self.content_type,
            expected=types,
            trained={name: column.notation_to_follow for name, column in encoding.inputs.items()},
        )


class PredictTask(_ModelTask):
    kind = "predict"
    request: PredictRequest
    format: AnswerFormat = "json"
    file: DataFile | None = None
    counts: bool = True

    def run(self, store: Store, key: str | None = None) -> Result:
        self._require_one_source()
        stored = store.models.get(self.model_id)
        model = stored.model
        table = self._table(store, model.encoding)
        # A stored dataset gave its warnings when it was uploaded.
        from_reading = [notice for notice in table.warnings if self.file and notice.code in READING_WARNINGS]
        if self.format == "json":
            predictions = predict(model, model.encoding.queries(table), self.request)
            return Result(answer_predictions(stored, predictions, self.request, self.counts, from_reading))
        warnings = [*from_reading, *range_notices(model.encoding, numbers_of(model.encoding, table))]
        parts = predict_in_parts(model, table, self.request)
        tables = (part.to_arrow(details=self.counts, backticks=self.format == "csv") for part in parts)
        write = write_csv if self.format == "csv" else write_parquet
        return Result(write(tables, warnings), MEDIA_TYPES[self.format])

    def _table(self, store: Store, encoding: Encoding) -> Table:
        if self.file:
            return self.file.read(encoding, store.limits)
        if self.request.dataset_id is not None:
            return store.datasets.table(self.request.dataset_id)
        return encoding.table_from_rows(self.request.rows or [])

    def _require_one_source(self) -> None:
        if sum(source is not None for source in (self.request.rows, self.request.dataset_id, self.file)) != 1:
            hint = 'For example: {"rows": [{"age": 45, "bmi": 27}]}'
            raise Refusal("invalid_request", "Give exactly one of `rows`, `dataset_id` and a file.", hint=hint)

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        self._require_one_source()
        return super().pinned(store)

    def fingerprint(self) -> str:
        return super().fingerprint() + (hashlib.sha256(self.file.data).hexdigest() if self.file else "")

    def pack(self) -> memoryview:
        arrays = {"file": np.frombuffer(self.file.data, np.uint8)} if self.file else {}
        return blobs.pack(self.model_dump(exclude_unset=True), arrays)


TASKS: dict[JobKind, type[Task]] = {task.kind: task for task in (FitTask, EvaluateTask, CompareTask, PredictTask)}


def _held_out(store: Store, dataset_id: str | None) -> Table | None:
    return None if dataset_id is None else store.datasets.table(dataset_id)


def prediction_header(stored: StoredModel, options: PredictOptions, interval: Interval) -> dict[str, object]:
    event = stored.description.event
    return {"model_id": stored.id, "event": event, "conf_level": options.conf_level, "interval": interval}


def answer_predictions(
    stored: StoredModel,
    predictions: Predictions,
    options: PredictOptions,
    counts: bool = True,
    from_reading: Sequence[Notice] = (),
) -> bytes:
    """As JSON. Without `counts`, the answer says nothing of how many stored rows are near each query."""
    header = prediction_header(stored, options, predictions.interval)
    header["warnings"] = [notice.model_dump() for notice in (*from_reading, *predictions.warnings())]
    rows = len(predictions)
    if rows <= JSON_SLICE_ROWS:
        return orjson.dumps({**header, "predictions": predictions.records(details=counts)})
    # In slices: a dict for each of a million rows would take gigabytes, and dumping them would stall the event loop.
    body = io.BytesIO()
    body.write(orjson.dumps({**header, "predictions": []}).removesuffix(b"]}"))
    for start in range(0, rows, JSON_SLICE_ROWS):
        checkpoint()
        stop = min(start + JSON_SLICE_ROWS, rows)
        body.writelines(
            [orjson.dumps(predictions.records(start, stop, details=counts))[1:-1], b"," if stop < rows else b"]}"]
        )
    return body.getvalue()
