"""Opening the database that the settings name, at the current format."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, exc, inspect, select

from locallogit.errors import Refusal
from locallogit.settings import Settings
from locallogit.store import schema
from locallogit.store.database import Database
from locallogit.store.postgres import Postgres
from locallogit.store.sqlite import SQLiteFolder, SQLiteInMemory

MIGRATIONS = Path(__file__).with_name("migrations")

# Alembic's own table. It is read here, because importing Alembic would slow every start.
version = Table("locallogit_format", MetaData(), Column("version_num", String(32), primary_key=True))


def connect(settings: Settings) -> Database:
    if settings.database_url:
        return Postgres(settings.database_url.get_secret_value())
    if settings.in_memory:
        return SQLiteInMemory(settings.max_storage_bytes)
    return SQLiteFolder(settings.data_dir, settings.max_storage_bytes)


def open_database(settings: Settings) -> Database:
    with for_operator(), ExitStack() as on_failure:
        database = on_failure.enter_context(closing(connect(settings)))
        bring_up_to_date(database)
        on_failure.pop_all()
    return database


@contextmanager
def for_operator() -> Iterator[None]:
    """Refuse in the driver's own words, which name hosts and users, and so are kept from callers."""
    try:
        yield
    except (Refusal, exc.DBAPIError) as error:
        cause = error.__cause__ if isinstance(error, Refusal) else error
        if not isinstance(cause, exc.DBAPIError):
            raise
        raise Refusal("unavailable", f"Cannot use the database: {cause.orig}") from None


def stored_format(connection: Connection) -> int | None:
    """None where there are no tables of ours. A format from the future is refused."""
    if not inspect(connection).has_table(version.name):
        return None
    found = int(connection.execute(select(version)).scalar_one())
    if found > schema.FORMAT:
        detail = f"The data are in format {found}, and this version of locallogit reads only up to {schema.FORMAT}."
        raise Refusal("unavailable", detail, hint="Upgrade locallogit.")
    return found


def bring_up_to_date(database: Database) -> None:
    """Create or migrate the tables, in one transaction, and once however many processes start together."""
    with database.reading() as connection:
        if stored_format(connection) == schema.FORMAT:
            return
    with database.writing() as connection:
        database.lock_schema(connection)
        found = stored_format(connection)
        if found is None:
            _create(connection)
        elif found < schema.FORMAT:
            _migrate(connection)


def _create(connection: Connection) -> None:
    if taken := sorted(schema.metadata.tables.keys() & inspect(connection).get_table_names()):
        detail = f"The database has a table {taken[0]!r} that locallogit did not make."
        raise Refusal("unavailable", detail, hint="Give locallogit a database or a schema of its own.")
    schema.metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=str(schema.FORMAT)))
    connection.execute(schema.state.insert().values(revision=0))


def _migrate(connection: Connection) -> None:
    from alembic import command, config

    setup = config.Config(attributes={"connection": connection, "version_table": version.name})
    setup.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(setup, str(schema.FORMAT))
