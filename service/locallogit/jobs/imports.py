"""From a model file to a stored model."""

import hashlib

from locallogit.model_files.reading import OpenedModel, read_model
from locallogit.progress import checkpoint
from locallogit.schemas.models import FittedModel
from locallogit.store.database import OnStored
from locallogit.store.store import Store


def import_file(store: Store, data: bytes, *, name: str | None = None, key: str | None = None) -> FittedModel:
    def make(on_stored: OnStored | None) -> FittedModel:
        opened = read_model(data, store.limits)
        checkpoint()
        return add_opened(store, opened, name, on_stored)

    def request() -> str:
        return f"import {hashlib.sha256(data).hexdigest()} {name!r}"

    return store.receipts.once(key, request, "model", make, store.models.describe)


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
