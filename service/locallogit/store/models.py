"""Stored models."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import false, select

from locallogit import __version__
from locallogit.errors import Refusal
from locallogit.model_files.layout import Origin
from locallogit.model_files.writing import write_model
from locallogit.models.base import Model, ModelState
from locallogit.models.kinds import restore_model
from locallogit.schemas.common import Page
from locallogit.schemas.kinds.shared import ModelOrigin
from locallogit.schemas.models import FittedModel, described, read_fitted_model
from locallogit.store import audit, blobs
from locallogit.store.aliases import describe_model, release_aliases
from locallogit.store.database import OnStored
from locallogit.store.datasets import Datasets, hold, no_training_rows
from locallogit.store.ids import NAME, find, new_id
from locallogit.store.mirror import Mirror
from locallogit.store.schema import models
from locallogit.tables.table import Table


@dataclass(frozen=True, slots=True)
class StoredModel:
    id: str
    model: Model
    description: FittedModel

    @property
    def nbytes(self) -> int:
        return self.model.nbytes


class Models:
    """Every `name` is an id or an alias."""

    def __init__(self, mirror: Mirror, datasets: Datasets) -> None:
        self._mirror = mirror
        self._datasets = datasets

    def add(self, model: Model, dataset_id: str, name: str | None, on_stored: OnStored | None = None) -> FittedModel:
        origin = ModelOrigin(
            id=new_id(models),
            name=name,
            created_at=datetime.now(UTC),
            dataset_id=dataset_id,
            dataset_sha256=self._datasets.describe(dataset_id).sha256,
            service_version=__version__,
        )
        record = audit.recorder(self._mirror.database, "fit", dataset_id=dataset_id, kind=model.fit.kind)
        return self._store(model, origin, record, on_stored)

    def add_imported(
        self,
        model: Model,
        source: Origin,
        rows_id: str | None,
        on_stored: OnStored | None = None,
        id: str | None = None,
    ) -> FittedModel:
        """`rows_id` is the dataset that was made of a local model's rows."""
        id, dataset_id = id or new_id(models), rows_id
        if model.fit.borrowed_rows:  # they are its base's, and the rows that recalibrated it did not come
            model.fit, dataset_id = model.fit.model_copy(update={"rows_dataset_id": rows_id}), None
        own = {"id": id, "created_at": datetime.now(UTC), "dataset_id": dataset_id, "imported_from": source.id}
        record = audit.recorder(self._mirror.database, "import", imported_from=source.id, kind=model.fit.kind)
        return self._store(model, ModelOrigin(**source.model_dump() | own), record, on_stored)

    def _store(self, model: Model, origin: ModelOrigin, *on_stored: OnStored | None) -> FittedModel:
        id, description = origin.id, described(model.fit, origin)
        row = {"id": id, "dataset_id": origin.dataset_id, "rows_dataset_id": model.fit.borrowed_rows}

        def store() -> StoredModel:
            state = model.state()
            packed = blobs.pack(state.document, state.arrays)
            with self._mirror.writing() as connection:
                for dataset_id in filter(None, (origin.dataset_id, model.fit.borrowed_rows)):
                    hold(connection, dataset_id)
                connection.execute(models.insert(), row | {"document": description.model_dump_json().encode()})
                for note in filter(None, on_stored):
                    note(connection, id)
                blobs.write(self._mirror.database, connection, id, [packed])
            return StoredModel(id, model, description)

        return self._mirror.cache.get(id, store).description  # as a load, so that a delete on its heels is not missed

    def export(self, stored: StoredModel, *, include_rows: bool) -> bytes:
        """Nothing leaves unless the audit trail has it."""
        description, has_rows = self.describe(stored.id), stored.model.row_encoding is not None
        content = write_model(stored.model, description, partial(self._rows_of, description), include_rows=include_rows)
        with self._mirror.writing() as connection:
            audit.recorder(self._mirror.database, "export", include_rows=has_rows)(connection, stored.id)
        return content

    def _rows_of(self, description: FittedModel) -> Table:
        if (id := description.borrowed_rows or description.dataset_id) is None:
            raise no_training_rows()
        return self._datasets.table(id)

    def peek(self, name: str) -> StoredModel | None:
        """The model if it is in memory. Never waits."""
        found = self._mirror.cache.peek(self._mirror.aliases.get(name, name))
        return found if isinstance(found, StoredModel) else None

    def get(self, name: str) -> StoredModel:
        while not (stored := self.peek(name)):
            id = self.describe(name).id
            try:
                return self._mirror.cache.get(id, partial(self._load, id))
            except Refusal as refusal:
                # An alias may have moved on, and its old model been deleted, since it was looked up.
                if refusal.code != "not_found" or self.describe(name).id == id:
                    raise
        return stored

    def _load(self, id: str) -> StoredModel:
        with self._mirror.reading() as connection:
            description = describe_model(connection, id)
            data = blobs.read(connection, id)
        model = restore_model(ModelState(*blobs.unpack(data)), partial(self._rows_of, description))
        return StoredModel(id, model, description)

    def describe(self, name: str) -> FittedModel:
        if self._mirror.outage and (stored := self.peek(name)):
            return stored.description
        with self._mirror.reading() as connection:
            return describe_model(connection, name)

    def page(self, cursor: str | None, limit: int, dataset_id: str | None = None) -> Page[FittedModel]:
        query = select(models)
        if dataset_id is not None:
            query = query.where(models.c.dataset_id == dataset_id if NAME.fullmatch(dataset_id) else false())
        return self._mirror.page(query, cursor, limit, lambda row: read_fitted_model(row.document))

    def rename(self, name: str, label: str | None) -> FittedModel:
        """A cached model keeps its old label, so whatever shows the label asks `describe`."""
        with self._mirror.writing() as connection:
            id = describe_model(connection, name).id
            description = read_fitted_model(find(connection, models, id, select(models).with_for_update()).document)
            description.name = label
            document = description.model_dump_json().encode()
            connection.execute(models.update().where(models.c.id == id).values(document=document))
            audit.recorder(self._mirror.database, "rename")(connection, id)
        return description

    def delete(self, name: str, *, force: bool = False) -> None:
        with self._mirror.deleting() as connection:
            id = describe_model(connection, name).id
            release_aliases(connection, self._mirror.database, models.c.id == id, force=force)
            connection.execute(models.delete().where(models.c.id == id))
            audit.recorder(self._mirror.database, "delete_model")(connection, id)
