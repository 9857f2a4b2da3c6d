"""From a file to a stored dataset."""

import hashlib
from concurrent.futures import Future
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from locallogit.jobs.tasks import ANALYSIS_SECONDS, DataFile, Task
from locallogit.schemas.datasets import Dataset
from locallogit.store.database import OnStored
from locallogit.store.store import Store
from locallogit.tables.table import Table
from locallogit.threads import start_beside


class UploadTask(Task):
    storing_share: ClassVar[float] = 0.35

    kind: str = Field(default="upload", exclude=True)
    file: DataFile
    name: str | None = None

    @property
    def least_seconds(self) -> float:
        return ANALYSIS_SECONDS + self.file.seconds

    @cached_property
    def _sha256(self) -> Future[str]:
        return start_beside(lambda data: hashlib.sha256(data).hexdigest(), self.file.data)

    def work(self, store: Store) -> tuple[Table, str]:
        sha256 = self._sha256
        return self.file.read(store.limits), sha256.result()

    def _keep(self, store: Store, made: tuple[Table, str], on_stored: OnStored | None) -> Dataset:
        table, sha256 = made
        return store.datasets.add(table, self.name, sha256, on_stored)

    def fingerprint(self) -> str:
        file, sha256 = self.file, self._sha256.result()
        options = ", ".join(f"{option}={value!r}" for option, value in file.options.model_dump().items())
        return f"({sha256!r}, ReadOptions({options}), {self.name!r}, {file.filename!r}, {file.content_type!r})"


def upload(store: Store, file: DataFile, *, name: str | None = None, key: str | None = None) -> Dataset:
    dataset: Dataset = UploadTask(file=file, name=name).make(store, key)
    return dataset
