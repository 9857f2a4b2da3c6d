"""Transactions, and what a caller is told when the database fails. SQLite and PostgreSQL fill in the differences."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import ColumnElement, Connection, Engine, exc, select

from locallogit.errors import Refusal
from locallogit.store import schema

# Runs in the transaction that stores a new resource, given its id, so that both happen or neither does.
OnStored = Callable[[Connection, str], None]


def unavailable(reason: str) -> Refusal:
    return Refusal("unavailable", f"The database is unavailable: {reason}.", hint="Try again shortly.")


def storage_full() -> Refusal:
    hint = "Delete datasets that are no longer needed, or give the database more space."
    return Refusal("storage_full", "The database has no room left, so nothing was stored.", hint=hint)


class Database(ABC):
    engine: Engine
    now: ColumnElement[float]  # one clock for every replica

    @abstractmethod
    def begin(self, connection: Connection, *, write: bool) -> None: ...

    @abstractmethod
    def explain(self, error: BaseException | None) -> Refusal | None:
        """The refusal for a driver's error, or None if the fault is ours."""

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                self.begin(connection, write=write)
                yield connection
                connection.commit()
        except exc.DBAPIError as error:
            if refusal := self.explain(error.orig):
                raise refusal from error
            raise

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent snapshot."""
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once the block has ended."""
        return self._transaction(write=True)

    def lock_schema(self, connection: Connection) -> None:  # noqa: B027
        """Wait for any other process that is creating or migrating the tables."""

    def require_room(self, nbytes: int) -> None:  # noqa: B027
        """Refuse now what could not be stored."""

    def tidy(self) -> None:  # noqa: B027
        """Do what was put off to keep writes quick."""

    def erase(self) -> None:  # noqa: B027
        """Leave no trace of deleted rows, as far as this database allows."""

    def close(self) -> None:
        self.engine.dispose()


def take_turn(connection: Connection) -> None:
    """Wait for, and then hold off, every other delete, alias change and job submission."""
    connection.execute(select(schema.state).with_for_update())


def announce_change(connection: Connection) -> None:
    """Take a turn, and have every process check its cache and aliases once this transaction is committed."""
    connection.execute(schema.state.update().values(revision=schema.state.c.revision + 1))
