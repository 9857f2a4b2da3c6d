"""Parting models from a dataset that is about to be erased."""

from functools import cache

from sqlalchemy import Connection, select

from locallogit.model_files.privacy import without_training_values
from locallogit.models.base import ModelState
from locallogit.models.kinds import restore_model
from locallogit.schemas.common import Notice
from locallogit.schemas.models import read_fitted_model
from locallogit.store import blobs
from locallogit.store.database import Database
from locallogit.store.schema import models
from locallogit.tables.storage import from_bytes


def part_from_dataset(connection: Connection, database: Database, dataset_id: str) -> list[str]:
    """Leave each model that needs none of the rows as its file would be, with no training value. Gives their ids."""
    load_table = cache(lambda: from_bytes(blobs.read(connection, dataset_id)))
    parted = []
    for row in connection.execute(select(models).where(models.c.dataset_id == dataset_id).with_for_update()).all():
        description = read_fitted_model(row.document)
        if "windows" in description.capabilities or description.borrowed_rows == dataset_id:
            continue
        description.dataset_id = None
        if not description.borrowed_rows:
            model = restore_model(ModelState(*blobs.unpack(blobs.read(connection, row.id))), load_table)
            state = without_training_values(model)
            description.warnings = [Notice(**warning) for warning in state.document["fit"]["warnings"]]
            blobs.delete(connection, row.id)
            blobs.write(database, connection, row.id, [blobs.pack(state.document, state.arrays)])
        changes = {"dataset_id": None, "document": description.model_dump_json().encode()}
        connection.execute(models.update().where(models.c.id == row.id).values(changes))
        parted.append(row.id)
    return parted
