"""From a file to a stored dataset."""

import hashlib

from locallogit.jobs.tasks import DataFile
from locallogit.progress import checkpoint
from locallogit.schemas.datasets import Dataset
from locallogit.store.database import OnStored
from locallogit.store.store import Store
from locallogit.threads import start_beside


def upload(store: Store, file: DataFile, *, name: str | None = None, key: str | None = None) -> Dataset:
    sha256 = start_beside(lambda data: hashlib.sha256(data).hexdigest(), file.data)

    def request() -> str:
        options = ", ".join(f"{option}={value!r}" for option, value in file.options.model_dump().items())
        return f"({sha256.result()!r}, ReadOptions({options}), {name!r}, {file.filename!r}, {file.content_type!r})"

    def make(on_stored: OnStored | None) -> Dataset:
        table = file.read(store.limits)
        checkpoint()
        return store.datasets.add(table, name, sha256.result(), on_stored)

    return store.receipts.once(key, request, "dataset", make, store.datasets.describe)
