"""A backup is one SQLite file, whichever database it came from, so it also moves data between the two."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, func, select

from locallogit.errors import Refusal
from locallogit.settings import Settings
from locallogit.store import audit, blobs, schema
from locallogit.store.database import announce_change
from locallogit.store.opening import bring_up_to_date, connect, for_operator, open_database, stored_format
from locallogit.store.sqlite import FILE_NAME, SQLite

# A restore adds to these and takes nothing away, so that it can neither revive a revoked key nor erase the trail.
MERGED = (schema.api_keys, schema.audit)
CONTENTS = [table for table in schema.metadata.sorted_tables if table is not schema.state]
COUNTED = (schema.datasets, schema.models, schema.aliases, schema.jobs)


def backup(settings: Settings, path: Path, *, overwrite: bool = False) -> dict[str, int]:
    """Write one moment of a running or stopped service to a private file, and count what it holds."""
    live = (settings.data_dir.expanduser() / FILE_NAME).resolve()
    if settings.in_memory or not (settings.database_url or live.exists()):
        hint = "Give the service's own --data-dir or LOCALLOGIT_DATABASE_URL."
        raise Refusal("not_found", "There is no stored database to back up.", hint=hint)
    if str(path.resolve()) in (f"{live}{suffix}" for suffix in ("", "-wal", "-shm", "-lock")):
        raise Refusal("invalid_request", f"{path} is part of the database itself.", hint="Choose another file.")
    _refuse_existing(path, overwrite)
    try:
        with for_operator(), _draft_in(path.parent) as draft:
            with closing(connect(settings)) as source, closing(SQLite(draft.as_uri())) as target:
                bring_up_to_date(target)
                with source.reading() as old, target.writing() as new:
                    if stored_format(old) != schema.FORMAT:  # migrating would pull the tables from under the service
                        hint = "Back up with the version of locallogit that serves it."
                        raise Refusal("invalid_request", "The database is empty or in an older format.", hint=hint)
                    _copy(old, new)
                    counts = _count(new)
            _refuse_existing(path, overwrite)
            draft.replace(path)  # so that a file under this name is always whole
    except OSError as error:
        raise Refusal("invalid_request", f"Cannot write {path}: {error.strerror}.") from error
    return counts


def restore(settings: Settings, path: Path, *, replace: bool = False) -> dict[str, int]:
    """Load a backup in one transaction, and count what it held. A running service follows within two seconds."""
    if settings.in_memory:
        raise Refusal("invalid_request", "--in-memory has no database to restore to.")
    with for_operator(), _opened(path) as source, closing(open_database(settings)) as target:
        with source.reading() as old, target.writing() as new:
            announce_change(new)
            if not replace and any(_count(new).values()):
                hint = "Restore to an empty one, or add --replace to delete all that it holds."
                raise Refusal("invalid_request", "The database already holds data.", hint=hint)
            _empty(new)
            target.require_room(path.stat().st_size)
            for owner in old.scalars(select(schema.chunks.c.owner).distinct()).all():
                blobs.delete(new, owner)
            _copy(old, new)
            counts = _count(old)
            audit.recorder(target, "restore", **counts)(new, "database")
        blobs.sweep(target)
    return counts


@contextmanager
def _opened(path: Path) -> Iterator[SQLite]:
    """The backup, checked and in the current format. The file itself is never changed."""
    if not path.is_file():
        raise Refusal("not_found", f"There is no file {path}.")
    with closing(SQLite(f"{path.resolve().as_uri()}?mode=ro")) as source:
        try:
            with source.reading() as connection:
                found = stored_format(connection)
                sound = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
        except Refusal as refusal:
            if not refusal.__cause__:
                raise
            found, sound = None, False
        if not (found and sound):
            raise Refusal("unreadable_file", f"{path} is not a locallogit backup, or is damaged.")
        if found == schema.FORMAT:
            yield source
            return
    with _draft_in(None) as draft, closing(SQLite(draft.as_uri())) as migrated:
        shutil.copyfile(path, draft)
        bring_up_to_date(migrated)
        yield migrated


@contextmanager
def _draft_in(folder: Path | None) -> Iterator[Path]:
    """A private file that goes unless it is renamed."""
    descriptor, name = tempfile.mkstemp(prefix="locallogit-", suffix=".partial", dir=folder)
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise Refusal("invalid_request", f"{path} already exists.", hint="Choose another name, or add --overwrite.")


def _empty(connection: Connection) -> None:
    """The other tables follow by cascade, and the chunks by a sweep."""
    for table in (schema.datasets, schema.models, schema.jobs, schema.alias_moves):
        connection.execute(table.delete())


def _copy(source: Connection, target: Connection) -> None:
    for table in CONTENTS:
        query = select(table).execution_options(yield_per=blobs.BATCH_CHUNKS)
        if table is schema.chunks:
            query = query.where(~blobs.OWNERLESS)  # a delete may be half-way through its sweep
        present = set(target.scalars(select(table.c[0]))) if table in MERGED else set()
        for rows in source.execute(query).partitions():
            if absent := [row._asdict() for row in rows if row[0] not in present]:
                target.execute(table.insert(), absent)


def _count(connection: Connection) -> dict[str, int]:
    return {table.name: connection.execute(select(func.count()).select_from(table)).scalar_one() for table in COUNTED}
