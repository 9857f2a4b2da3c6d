"""The long operations. A route runs one at once, and the job runner runs the very same one later."""

import hashlib
import io
import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from operator import not_
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field

from locallogit import progress
from locallogit.analyses.subject import NewModel, Subject
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.marking import Rows, with_offer_to_mark
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.batches import predict_batch
from locallogit.models.disclosure import withhold_narrow_windows
from locallogit.models.kinds import fit_model
from locallogit.models.prediction import Predictions, resolve_interval
from locallogit.schemas.analyses import ANALYSES
from locallogit.schemas.common import Notice
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.kinds.local import LocalOptions
from locallogit.schemas.models import FitRequest
from locallogit.schemas.predictions import MEDIA_TYPES, AnswerFormat, Interval, PredictOptions, PredictRequest
from locallogit.store import blobs
from locallogit.store.database import OnStored
from locallogit.store.datasets import training_rows
from locallogit.store.jobs import Claim, Result
from locallogit.store.models import StoredModel
from locallogit.store.store import Store
from locallogit.tables.kept import Kept
from locallogit.tables.memory import writing_an_answer
from locallogit.tables.table import Table
from locallogit.tables.writing import with_model_id, write_csv, write_parquet

Content = TypeVar("Content")

JSON_SLICE_ROWS = 2_000
ANSWER_BYTES: dict[AnswerFormat, int] = {"json": 230, "csv": 140, "parquet": 45}  # for each row, roughly
# Costs, in seconds of one core.
ANALYSIS_SECONDS = 0.5  # an analyst's work may wait for a lock or a write, so it is never taken for short
CELL_SECONDS, JSON_CELL_SECONDS = 3e-8, 2e-7
ANSWER_SECONDS: dict[AnswerFormat, float] = {"json": 2e-6, "csv": 1e-6, "parquet": 3e-7}  # for each row
READING_SHARE = 0.15  # of the time that it takes to score a file
TEXT_BYTE_SECONDS, BYTE_SECONDS_OF_MAGIC = 1e-8, {b"PK": 1e-6, b"\x1f\x8b": 5e-8}  # xlsx and gzip
# Those that bear on which rows of a file are answered, and from what values. The rest mostly concern unused columns.
READING_WARNINGS = {
    "formulas_not_calculated",
    "header_repeated",
    "hidden_rows",
    "multiline_cell",
    "notes_skipped",
    "sheet_chosen",
}
MAKES: dict[str, Literal["model", "dataset"]] = {"upload": "dataset", "fit": "model", "import": "model"}  # by kind
MAKES |= {name: "model" for name, analysis in ANALYSES.items() if analysis.stores_model}


class Task(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    storing_share: ClassVar[float] = 0.02  # of the time

    kind: str = Field(exclude=True)  # stored in the job's own row
    model_id: str = Field(default="", exclude_if=not_)  # none for a fit, or for a request with `model_ids`
    request: Any = None

    @property
    def least_seconds(self) -> float:
        """What it is known to cost before anything is loaded."""
        return ANALYSIS_SECONDS

    @abstractmethod
    def work(self, store: Store) -> Any:
        """What `_keep` takes if the task stores something, and otherwise its `Result`."""

    def run(self, store: Store, key: str | None = None) -> Result:
        """`key` is the request's Idempotency-Key, which matters only to a task that stores something."""
        if self.kind not in MAKES:
            return cast(Result, self.work(store))
        made = self.make(store, key)
        return Result(made.model_dump_json().encode(), location=f"/v1/{MAKES[self.kind]}s/{made.id}")

    def make(self, store: Store, key: str | None = None) -> Any:
        """The description of the model or the dataset that the task stores."""
        recall = store.models.describe if MAKES[self.kind] == "model" else store.datasets.describe
        return store.receipts.once(key, self.fingerprint, MAKES[self.kind], partial(self._add, store), recall)

    def run_as_job(self, store: Store, claim: Claim) -> None:
        if self.kind in MAKES:
            self._add(store, partial(store.jobs.succeed_with, claim, f"{MAKES[self.kind]}s"))
        else:
            store.jobs.succeed(claim, self.work(store))

    def _add(self, store: Store, on_stored: OnStored | None) -> Any:
        with progress.between(0, 1 - self.storing_share):
            made = self.work(store)
        progress.commit()
        with progress.between(1 - self.storing_share, 1), progress.paced(self.storing_share * self.least_seconds):
            return self._keep(store, made, on_stored)

    def _keep(self, store: Store, made: Any, on_stored: OnStored | None) -> Any:
        return store.models.add(made.model, made.dataset_id, made.name, on_stored)

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        """The task with ids in place of aliases, which may move while it waits, and the datasets that it reads."""
        models = [store.models.describe(name) for name in self._model_names]
        datasets = {self._dataset_id, *(id for model in models for id in (model.dataset_id, model.borrowed_rows))}
        ids = [model.id for model in models]
        if self.model_id:
            return self.model_copy(update={"model_id": ids[0]}), datasets
        request = self.request.model_copy(update={"model_ids": ids}) if ids else self.request
        return self.model_copy(update={"request": request}), datasets

    def fingerprint(self) -> str:
        task = self.model_dump()
        if (task["request"] or {}).get("threshold", 0.5) is None:  # which stored Idempotency-Keys count as a half
            task["request"]["threshold"] = 0.5
        return self.kind + json.dumps(task, sort_keys=True)

    def pack(self) -> memoryview:
        file = getattr(self, "file", None)
        arrays = {"file": np.frombuffer(file.data, np.uint8)} if file else {}
        return blobs.pack(self.model_dump(exclude_unset=True), arrays)

    def _subjects(self, store: Store, models: list[StoredModel], *, are_named: bool = False) -> list[Subject]:
        """`are_named` if the answer shows their names, which may have changed since they were cached."""
        table = cache(partial(load_table, store))  # models of one dataset share one copy, however large
        held_out = None if self._dataset_id is None else table(self._dataset_id)
        held_out_sha256 = self._dataset_id and store.datasets.describe(self._dataset_id).sha256
        return [
            Subject(
                stored.id,
                stored.model,
                partial(training_rows, table, stored.description.dataset_id),
                held_out,
                store.limits,
                store.models.describe(stored.id) if are_named else stored.description,
                store.datasets.describe,
                stored.description.dataset_sha256 == held_out_sha256,
            )
            for stored in models
        ]

    @property
    def _model_names(self) -> list[str]:
        return [self.model_id] if self.model_id else getattr(self.request, "model_ids", [])

    @property
    def _dataset_id(self) -> str | None:
        return getattr(self.request, "dataset_id", None)


class FitTask(Task):
    kind: str = Field(default="fit", exclude=True)
    request: FitRequest

    def work(self, store: Store) -> NewModel:
        request = self.request
        with progress.between(0, 0.02):
            table = load_table(store, request.dataset_id)
        with progress.between(0.02, 1):
            model = fit_model(table, request, store.limits)
        return NewModel(model, request.dataset_id, request.name)

    def fingerprint(self) -> str:
        """Stored Idempotency-Keys count a local option that was not given as a null, whatever the kind."""
        request = dict.fromkeys(LocalOptions(formula="").model_dump()) | self.request.model_dump()
        return self.kind + json.dumps({"request": request}, sort_keys=True)


class AnalysisTask(Task):
    def work(self, store: Store) -> Any:
        analysis = ANALYSES[self.kind]
        models = [store.models.get(name) for name in self._model_names]
        subjects = self._subjects(store, models, are_named=analysis.is_page)
        analyse = import_module(f"locallogit.{analysis.package}.{analysis.module}").analyse
        answer = analyse(subjects[0] if analysis.is_of_one_model else subjects, self.request)
        if analysis.stores_model:
            return answer
        return Result(answer.encode(), "text/html") if analysis.is_page else Result(answer.model_dump_json().encode())


class DataFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    data: bytes = Field(exclude=True, repr=False)
    options: ReadOptions = Field(default_factory=ReadOptions)
    filename: str | None = None
    content_type: str | None = None

    @property
    def seconds(self) -> float:
        """Of reading it."""
        return len(self.data) * BYTE_SECONDS_OF_MAGIC.get(self.data[:2], TEXT_BYTE_SECONDS)

    def read(self, limits: Limits, **as_trained: Any) -> Table:
        from locallogit.tables.reading import read_table

        with progress.paced(self.seconds):
            return read_table(
                self.data, self.options, limits, filename=self.filename, content_type=self.content_type, **as_trained
            )


class PredictTask(Task):
    kind: str = Field(default="predict", exclude=True)
    request: PredictRequest
    format: AnswerFormat = "json"
    file: DataFile | None = None
    counts: bool = True  # whether the answer may count the rows near a query, which a predict key may not see

    @property
    def least_seconds(self) -> float:
        return self.file.seconds if self.file else len(self.request.rows or ()) * JSON_CELL_SECONDS

    def work(self, store: Store) -> Result:
        self._require_one_source()
        stored = store.models.get(self.model_id)
        request, source = self.request, self._source(store, stored.model.encoding)
        progress.expect(seconds_to_answer(stored.model.encoding, source, request, self.format))
        kept = Kept.of(source, request.keep) if request.keep else None
        size = self._answer_bytes(stored.model.encoding, source, kept)
        # A stored dataset gave its warnings when it was uploaded.
        from_file = source.warnings if self.file and isinstance(source, Table) else ()
        warnings = [notice for notice in from_file if notice.code in READING_WARNINGS]
        try:
            with writing_an_answer(size), progress.between(READING_SHARE if self.file else 0, 1):
                batch = predict_batch(stored.model, source, request)
                write = partial(self._written, stored, warnings=[*warnings, *batch.warnings], kept=kept)
                content = released(batch.parts, write, stored, store, self.counts, request)
        except Refusal as refusal:
            raise (refusal if request.invalid_rows == "mark" else with_offer_to_mark(refusal)) from None
        return Result(content, MEDIA_TYPES[self.format], model_id=stored.id)

    def _answer_bytes(self, encoding: Encoding, source: Table | Rows, kept: Kept | None) -> float:
        rows = source.rows if isinstance(source, Table) else len(source)
        effects = len(encoding.explainer.effects) if self.request.explain else 0
        columns, text = (len(kept.columns), kept.text_bytes) if kept else (0, 0)
        return rows * ANSWER_BYTES[self.format] * (1 + 0.6 * effects + 0.07 * columns) + 2 * text

    def _written(
        self, stored: StoredModel, parts: Iterator[Predictions], warnings: list[Notice], kept: Kept | None
    ) -> bytes | memoryview:
        if self.format == "json":
            return write_json(stored, parts, self.request, self.counts, warnings, kept)
        tables = (part.to_arrow(details=self.counts, backticks=self.format == "csv") for part in parts)
        named = (with_model_id(table, stored.id) for table in tables)
        write = write_csv if self.format == "csv" else write_parquet
        return write(kept.before(named) if kept else named, warnings)

    def _source(self, store: Store, encoding: Encoding) -> Table | Rows:
        if self.file:
            types = {name: column.type for name, column in encoding.inputs.items()}
            notations = {name: column.notation_to_follow for name, column in encoding.inputs.items()}
            with progress.between(0, READING_SHARE):
                return self.file.read(store.limits, expected=types, trained=notations, keep=self.request.keep or ())
        if self.request.dataset_id is not None:
            return store.datasets.table(self.request.dataset_id)
        return self.request.rows or []

    def _require_one_source(self) -> None:
        if sum(source is not None for source in (self.request.rows, self.request.dataset_id, self.file)) != 1:
            hint = 'For example: {"rows": [{"age": 45, "bmi": 27}]}'
            raise Refusal("invalid_request", "Give exactly one of `rows`, `dataset_id` and a file.", hint=hint)

    def pinned(self, store: Store) -> tuple[Self, set[str | None]]:
        self._require_one_source()
        return super().pinned(store)

    def fingerprint(self) -> str:
        return super().fingerprint() + (hashlib.sha256(self.file.data).hexdigest() if self.file else "")


def load_table(store: Store, dataset_id: str) -> Table:
    """For work that reads all of it."""
    table = store.datasets.table(dataset_id)
    progress.expect(table.rows * len(table.columns) * CELL_SECONDS)
    return table


def seconds_to_answer(encoding: Encoding, source: Table | Rows, options: PredictOptions, format: AnswerFormat) -> float:
    """Of reading the rows and writing their answers. The model tells its own cost once they are encoded."""
    rows, cell = (source.rows, CELL_SECONDS) if isinstance(source, Table) else (len(source), JSON_CELL_SECONDS)
    effects = len(encoding.explainer.effects) if options.explain else 0
    return rows * (len(encoding.inputs) * cell + (1 + 2 * effects) * ANSWER_SECONDS[format])


def released(
    parts: Iterable[Predictions],
    write: Callable[[Iterator[Predictions]], Content],
    stored: StoredModel,
    store: Store,
    sees_rows: bool,
    options: PredictOptions,
) -> Content:
    """Every prediction passes through here to a caller. None is counted until all are written, as the work may stop."""
    counts = []

    def shown(part: Predictions) -> Predictions:
        if not sees_rows:
            withhold_narrow_windows(part)
        if not options.hypothetical:
            counts.append(store.monitor.prepare_count(stored, part))
        return part

    content = write(map(shown, parts))
    progress.commit()
    for count in counts:
        count()
    return content


def prediction_header(stored: StoredModel, options: PredictOptions, interval: Interval) -> dict[str, object]:
    event = stored.description.event
    return {"model_id": stored.id, "event": event, "conf_level": options.conf_level, "interval": interval}


def answer_predictions(stored: StoredModel, predictions: Predictions, options: PredictOptions, counts: bool) -> bytes:
    return write_json(stored, [predictions], options, counts, predictions.warnings())


def write_json(
    stored: StoredModel,
    parts: Iterable[Predictions],
    options: PredictOptions,
    counts: bool,
    warnings: Sequence[Notice],
    kept: Kept | None = None,
) -> bytes:
    """Without `counts`, the answer says nothing of how many stored rows are near each query."""
    header = prediction_header(stored, options, resolve_interval(stored.model, options.interval))
    header |= {"warnings": [notice.model_dump() for notice in warnings], "predictions": []}
    body, written = io.BytesIO(), 0
    body.write(orjson.dumps(header).removesuffix(b"]}"))
    # In slices: a dict for each of a million rows would take gigabytes, and dumping them would stall the event loop.
    effects = len(stored.model.encoding.explainer.effects) if options.explain else 0
    length = JSON_SLICE_ROWS // (1 + effects // 10) + 1
    for part in parts:
        for start in range(0, len(part), length):
            progress.checkpoint()
            records = part.records(start, start + length, details=counts)
            if kept:
                inputs = kept.records(written, written + len(records))
                records = [{"inputs": own, **record} for own, record in zip(inputs, records, strict=True)]
            body.writelines([b"," if written else b"", orjson.dumps(records)[1:-1]])
            written += len(records)
    body.write(b"]}")
    return body.getvalue()
