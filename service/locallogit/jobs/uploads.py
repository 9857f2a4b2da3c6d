"""From a file to a stored dataset."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from locallogit.progress import checkpoint
from locallogit.schemas.datasets import Dataset, ReadOptions
from locallogit.store.database import OnStored
from locallogit.store.store import Store


def upload(
    store: Store,
    data: bytes,
    options: ReadOptions,
    *,
    name: str | None = None,
    filename: str | None = None,
    content_type: str | None = None,
    key: str | None = None,
) -> Dataset:
    from locallogit.tables.reading import read_table

    with ThreadPoolExecutor(1) as beside:
        sha256 = beside.submit(lambda: hashlib.sha256(data).hexdigest())

        def request() -> str:
            return repr((sha256.result(), options, name, filename, content_type))

        def make(on_stored: OnStored | None) -> Dataset:
            table = read_table(data, options, store.limits, filename=filename, content_type=content_type)
            checkpoint()
            return store.datasets.add(table, name, sha256.result(), on_stored)

        return store.receipts.once(key, request, "dataset", make, store.datasets.describe)
