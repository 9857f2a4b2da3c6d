"""Stored datasets."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, func, select

from locallogit.errors import Refusal
from locallogit.schemas.common import Page
from locallogit.schemas.datasets import Dataset
from locallogit.store import audit, blobs
from locallogit.store.aliases import release_aliases
from locallogit.store.callers import Role, beyond_predict_key, current_caller
from locallogit.store.database import OnStored
from locallogit.store.ids import PREFIXES, find, new_id, not_found
from locallogit.store.keeping import part_from_dataset
from locallogit.store.mirror import Mirror
from locallogit.store.schema import datasets, job_sources, jobs, models
from locallogit.tables.storage import from_bytes, to_bytes
from locallogit.tables.summary import summarise
from locallogit.tables.table import Table


def hold(connection: Connection, id: str) -> None:
    """Keep the dataset from being deleted until this transaction ends."""
    find(connection, datasets, id, select(datasets.c.id).with_for_update(read=True, key_share=True))


def training_rows(load: Callable[[str], Table], dataset_id: str | None) -> Table:
    """A model's dataset, which another worker may have deleted since the model was cached."""
    try:
        if dataset_id is not None:
            return load(dataset_id)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
    raise no_training_rows()


def no_training_rows() -> Refusal:
    return Refusal(
        "no_training_rows",
        "This needs the model's training rows, which are not here: it was imported, or its dataset was deleted.",
        hint="Ask the service that has the rows. To score the model here, give the `dataset_id` of new rows.",
    )


def _to_dataset(row: Row[Any]) -> Dataset:
    return Dataset.model_validate_json(row.document)


class Datasets:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def add(self, table: Table, name: str | None, sha256: str, on_stored: OnStored | None = None) -> Dataset:
        dataset = Dataset(
            id=new_id(datasets),
            name=name,
            created_at=datetime.now(UTC),
            rows=table.rows,
            sha256=sha256,
            warnings=list(table.warnings),
            columns=summarise(table),
        )
        row = {"id": dataset.id, "document": dataset.model_dump_json().encode()}
        record = audit.recorder(self._mirror.database, "upload", rows=table.rows, sha256=sha256)

        def store() -> Table:
            pieces = list(to_bytes(table))
            with self._mirror.writing() as connection:
                connection.execute(datasets.insert(), row)
                record(connection, dataset.id)
                if on_stored:
                    on_stored(connection, dataset.id)
                blobs.write(self._mirror.database, connection, dataset.id, pieces)
            return table

        self._mirror.cache.get(dataset.id, store)  # as a load, so that a delete on its heels is not missed
        return dataset

    def describe(self, id: str) -> Dataset:
        with self._mirror.reading() as connection:
            return _to_dataset(find(connection, datasets, id))

    def table(self, id: str) -> Table:
        def load() -> Table:
            with self._mirror.reading() as connection:
                find(connection, datasets, id, select(datasets.c.id))
                data = blobs.read(connection, id)
            return from_bytes(data)

        if current_caller.get().role < Role.ANALYST:  # whichever route it came by; a model loads under no key
            raise beyond_predict_key("use stored rows")
        if not id.startswith(PREFIXES["datasets"]):  # the cache holds models too
            raise not_found("dataset", id)
        return self._mirror.cache.get(id, load)

    def page(self, cursor: str | None, limit: int) -> Page[Dataset]:
        return self._mirror.page(select(datasets), cursor, limit, _to_dataset)

    def rename(self, id: str, name: str | None) -> Dataset:
        with self._mirror.writing() as connection:
            dataset = _to_dataset(find(connection, datasets, id, select(datasets).with_for_update()))
            dataset.name = name
            document = dataset.model_dump_json().encode()
            connection.execute(datasets.update().where(datasets.c.id == id).values(document=document))
            audit.recorder(self._mirror.database, "rename")(connection, id)
        return dataset

    def delete(self, id: str, *, cascade: bool = False, force: bool = False, keep_models: bool = False) -> None:
        """Erase the dataset and all that came of it: models, their aliases, jobs, results and idempotency keys.

        With `keep_models`, those that need no rows stay.
        """
        database = self._mirror.database
        with self._mirror.deleting() as connection:
            find(connection, datasets, id, select(datasets.c.id).with_for_update())
            kept = part_from_dataset(connection, database, id) if keep_models else []
            fitted = (models.c.dataset_id == id) | (models.c.rows_dataset_id == id)
            if not cascade and (count := connection.scalar(select(func.count()).where(fitted))):
                raise _in_use(id, count, keep_models)
            release_aliases(connection, database, fitted, force=force)
            for model_id in connection.scalars(select(models.c.id).where(fitted)).all():
                audit.recorder(database, "delete_model", dataset_id=id)(connection, model_id)
            audit.recorder(database, "delete_dataset", **({"models_kept": len(kept)} if kept else {}))(connection, id)
            readers = select(job_sources.c.job_id).where(job_sources.c.dataset_id == id)
            connection.execute(jobs.delete().where(jobs.c.id.in_(readers)))
            connection.execute(datasets.delete().where(datasets.c.id == id))
        self._mirror.cache.discard(kept)


def _in_use(id: str, count: int, keep_models: bool) -> Refusal:
    if keep_models:
        detail = (
            f"Dataset {id} is used by {count} local model{'s' * (count > 1)}, which cannot predict without its rows."
        )
        return Refusal("dataset_in_use", detail, hint="Add ?cascade=true to delete those, and keep the others.")
    hint = "Add ?keep_models=true to keep its models, or ?cascade=true to delete them too."
    return Refusal("dataset_in_use", f"Dataset {id} is used by {count} model{'s' * (count > 1)}.", hint=hint)
