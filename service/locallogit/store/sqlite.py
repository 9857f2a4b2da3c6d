"""SQLite, in a private folder or in memory."""

import errno
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Double, QueuePool, create_engine, literal_column

from locallogit.errors import Refusal
from locallogit.store.database import Database, storage_full, unavailable
from locallogit.store.schema import PAGE_BYTES

FILE_NAME = "locallogit.db"
PATIENCE_SECONDS = 60
CHECKPOINT_BYTES = 4 * 2**20
RESERVE_BYTES = 32 * 2**20  # deleting needs room too


class SQLite(Database):
    now = literal_column("((julianday('now') - 2440587.5) * 86400.0)", Double)

    def __init__(self, uri: str, *, max_bytes: int | None = None, shared: bool = True) -> None:
        self._uri = uri
        self._max_bytes = max_bytes
        self.engine = create_engine(
            "sqlite://",
            creator=self.connect,
            poolclass=QueuePool,
            pool_size=4 if shared else 1,
            max_overflow=-1 if shared else 0,
            pool_timeout=None,
            hide_parameters=True,
        )

    def connect(self, timeout: float = PATIENCE_SECONDS) -> sqlite3.Connection:
        connection = sqlite3.connect(self._uri, timeout, uri=True, isolation_level=None, check_same_thread=False)
        connection.executescript(f"""
            PRAGMA page_size = {PAGE_BYTES};
            PRAGMA foreign_keys = ON;
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY;
            PRAGMA wal_autocheckpoint = 0;
        """)
        if self._max_bytes:
            connection.execute(f"PRAGMA max_page_count = {max(1, self._max_bytes // PAGE_BYTES)}")
        return connection

    def begin(self, connection: Connection, *, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def explain(self, error: BaseException | None) -> Refusal | None:
        name = getattr(error, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") or getattr(error, "errno", 0) == errno.ENOSPC:
            return storage_full()
        outside = ("BUSY", "CANTOPEN", "CORRUPT", "IOERR", "NOTADB", "PERM", "PROTOCOL", "READONLY")
        return unavailable(str(error)) if name.removeprefix("SQLITE_").startswith(outside) else None


class SQLiteInMemory(SQLite):
    """The one connection is the database, so threads take turns with it."""

    def __init__(self, max_bytes: int | None) -> None:
        super().__init__("file::memory:", max_bytes=max_bytes, shared=False)
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")


class SQLiteFolder(SQLite):
    """A commit is durable once it is in the write-ahead log. `tidy` copies it to the main file later."""

    def __init__(self, folder: Path, max_bytes: int | None) -> None:
        self._file = folder.expanduser().resolve() / FILE_NAME
        self._log = self._file.with_name(f"{FILE_NAME}-wal")
        self._among_threads = threading.Lock()  # fairer and quicker than the next, which sleeps and retries
        self._among_processes = FileLock(f"{self._file}-lock", PATIENCE_SECONDS, mode=0o600)
        super().__init__(f"{self._file.as_uri()}?mode=rw", max_bytes=max_bytes)
        try:
            _make_private(self._file)
            with self._sole_writer(), closing(self.connect()) as connection:
                if not connection.execute("PRAGMA page_count").fetchone()[0]:
                    connection.execute("PRAGMA auto_vacuum = FULL")  # give deleted space back to the disk
                connection.execute("PRAGMA journal_mode = WAL")
                # The last connection to close deletes the log and its index, unless it is read-only. A full disk would
                # have no room to make them again.
                read_only = f"{self._file.as_uri()}?mode=ro"
                self._keeper = sqlite3.connect(read_only, PATIENCE_SECONDS, uri=True, check_same_thread=False)
                self._keeper.executescript("SELECT count(*) FROM sqlite_master")
            self._identity = self._inodes()
        except (OSError, sqlite3.Error) as error:
            if (refusal := self.explain(error)) and refusal.code == "storage_full":
                hint = "Free some space on it, or choose another with --data-dir."
                raise Refusal(refusal.code, f"Cannot use {self._file}: its disk is full.", hint=hint) from error
            hint = "Choose a folder that this user can write to, with --data-dir."
            raise Refusal("unavailable", f"Cannot use {self._file}: {error}.", hint=hint) from error

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        """Held for checkpoints too: before SQLite 3.51.3, one that overlaps a commit can lose it.

        SQLite's own lock does not do, since a checkpoint that cannot get it goes on without.
        See https://sqlite.org/wal.html#walresetbug.
        """
        try:
            with self._among_threads, self._among_processes.acquire(poll_interval=0.002):
                yield
        except Timeout:
            raise unavailable("another process is holding it") from None

    def _inodes(self) -> tuple[int, int]:
        return self._file.stat().st_ino, self._log.stat().st_ino

    def _require_files(self) -> None:
        """SQLite would carry on in a deleted file, and all that it then acknowledged would die with the process."""
        with suppress(OSError):
            if self._inodes() == self._identity:
                return
        hint = "Put the data folder back, or restart the service and restore a backup."
        raise Refusal("unavailable", "The database file was deleted, moved or replaced.", hint=hint)

    def reading(self) -> AbstractContextManager[Connection]:
        self._require_files()
        return super().reading()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        self._require_files()
        with self._sole_writer(), super().writing() as connection:
            yield connection
        self._require_files()

    def require_room(self, nbytes: int) -> None:
        # The bytes go to the log, and then all of the log goes to the main file.
        with suppress(OSError):  # a lost file is for `writing` to report
            if shutil.disk_usage(self._file).free < 2 * nbytes + self._log.stat().st_size + RESERVE_BYTES:
                raise storage_full()

    def tidy(self) -> None:
        self._require_files()
        if self._log.stat().st_size > CHECKPOINT_BYTES:
            self._empty_log()

    def erase(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._empty_log():
            if time.monotonic() > deadline:
                hint = "A long read, such as a backup, is in the way. They will be erased when it ends."
                raise Refusal("unavailable", "The data are deleted, but not yet erased from the disk.", hint=hint)
            time.sleep(0.02)

    def _empty_log(self) -> bool:
        self._require_files()
        try:
            with self._sole_writer(), closing(self.connect(timeout=0.2)) as connection:
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise self.explain(error) or error from None

    def close(self) -> None:
        super().close()
        with suppress(Refusal):  # so that the main file of a stopped service is whole by itself
            self._empty_log()
        self._keeper.close()


def _make_private(file: Path) -> None:
    folder = file.parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)  # opening a file that this process already uses would drop SQLite's locks
    with suppress(FileExistsError), (folder / ".gitignore").open("x") as ignored:
        ignored.write(f"/.gitignore\n/{FILE_NAME}*\n")
    with suppress(PermissionError):  # a mounted volume may belong to another user
        file.chmod(0o600)  # the log takes its mode from this file
        if all(entry.name.startswith((FILE_NAME, ".gitignore")) for entry in folder.iterdir()):
            folder.chmod(0o700)  # not a folder that holds other things, such as /tmp
