"""PostgreSQL, which replicas share.

A pooler such as PgBouncer may give each transaction another session. So no setting, lock or prepared statement
outlives its transaction.
"""

from sqlalchemy import Connection, Double, create_engine, func, literal_column, select

from locallogit.errors import Refusal
from locallogit.store.database import Database, storage_full, unavailable

SCHEMA_LOCK = int.from_bytes(b"locallog")
# Unless the URL says otherwise, notice within seconds that the server or the network has gone.
CONNECTION_DEFAULTS: dict[str, str | int | None] = {
    "application_name": "locallogit",
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}
# A replica that freezes must not keep its locks, and a commit must be on disk before it is acknowledged.
FOR_THIS_TRANSACTION = """
    SELECT set_config('idle_in_transaction_session_timeout', '60s', true),
        CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END
"""
# SQLSTATE classes: connection, read-only or timed-out transaction, login, no such database, rollback, resources,
# locks, shutdown, system.
OUTSIDE_FAULTS = ("08", "25006", "25P03", "28", "3D", "40", "53", "55", "57", "58")
DISK_FULL = "53100"


class Postgres(Database):
    now = literal_column("extract(epoch from clock_timestamp())::float8", Double)

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            hint = "Install it with: pip install 'locallogit[postgres]'"
            raise Refusal("unavailable", "The PostgreSQL driver is not installed.", hint=hint) from None
        try:
            parameters = CONNECTION_DEFAULTS | psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # whose message may quote the password
            hint = "Write postgresql://user:password@host:5432/name, with special characters percent-encoded."
            raise Refusal("invalid_request", "LOCALLOGIT_DATABASE_URL is malformed.", hint=hint) from None
        address = psycopg.conninfo.make_conninfo("", **parameters)
        self._driver_error = psycopg.OperationalError
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(address, prepare_threshold=None),
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )

    def begin(self, connection: Connection, *, write: bool) -> None:
        # A writer must see what was committed while it waited for a lock.
        connection.execution_options(isolation_level="READ COMMITTED" if write else "REPEATABLE READ")
        connection.exec_driver_sql(FOR_THIS_TRANSACTION)

    def explain(self, error: BaseException | None) -> Refusal | None:
        state = getattr(error, "sqlstate", None) or ""
        if state == DISK_FULL:
            return storage_full()
        if isinstance(error, self._driver_error) or state.startswith(OUTSIDE_FAULTS):
            return unavailable("PostgreSQL did not complete the request")  # its message names hosts and users
        return None

    def lock_schema(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(SCHEMA_LOCK)))
