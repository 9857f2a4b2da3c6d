"""From a model file to a stored model, and back."""

import hashlib

from pydantic import Field

from locallogit import progress
from locallogit.jobs.tasks import ANALYSIS_SECONDS, DataFile, Task
from locallogit.model_files.reading import OpenedModel, read_model
from locallogit.schemas.models import FittedModel
from locallogit.store.database import OnStored
from locallogit.store.jobs import Result
from locallogit.store.store import Store

MODEL_BYTE_SECONDS = 2e-8


class ImportTask(Task):
    kind: str = Field(default="import", exclude=True)
    file: DataFile
    name: str | None = None

    @property
    def least_seconds(self) -> float:
        return ANALYSIS_SECONDS + self.file.seconds

    def work(self, store: Store) -> OpenedModel:
        with progress.paced(self.least_seconds):
            return read_model(self.file.data, store.limits)

    def _keep(self, store: Store, made: OpenedModel, on_stored: OnStored | None) -> FittedModel:
        return add_opened(store, made, self.name, on_stored)

    def fingerprint(self) -> str:
        return f"import {hashlib.sha256(self.file.data).hexdigest()} {self.name!r}"


class ExportTask(Task):
    kind: str = Field(default="export", exclude=True)
    include_rows: bool = False

    def work(self, store: Store) -> Result:
        stored = store.models.get(self.model_id)
        with progress.paced(self.least_seconds + stored.nbytes * MODEL_BYTE_SECONDS):
            progress.commit()  # the audit trail records it
            return Result(store.models.export(stored, include_rows=self.include_rows), model_id=stored.id)


def add_opened(
    store: Store, opened: OpenedModel, name: str | None = None, on_stored: OnStored | None = None, id: str | None = None
) -> FittedModel:
    """The rows of a local model become a dataset, which is deleted as any other is."""
    model, origin = opened.model, opened.origin
    if name is not None:
        origin = origin.model_copy(update={"name": name})
    if opened.rows is None:
        return store.models.add_imported(model, origin, None, on_stored, id)
    rows_id = store.datasets.add(opened.rows, f"Rows of {origin.name or origin.id}"[:200], opened.checksum).id
    try:
        return store.models.add_imported(model, origin, rows_id, on_stored, id)
    except BaseException:
        store.datasets.delete(rows_id)
        raise
