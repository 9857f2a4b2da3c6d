"""The stored format. Any change here, or to what a document or blob holds, needs a new FORMAT and a migration."""

from sqlalchemy import (
    DDL,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    event,
)

FORMAT = 2
PAGE_BYTES = 16 * 1024  # SQLite's. A big dataset is stored much faster in large pages.

metadata = MetaData()


class Erasable(TypeDecorator[bytes]):
    """The type of every column that can hold a user's data.

    SQLite keeps the start of a row in a page shared with other rows. Rebalancing such pages leaves stray copies,
    which secure_delete misses. Behind a page of zeros, a value lies wholly in pages of its own, and those are wiped.
    """

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return bytes(PAGE_BYTES) + value if value is not None and dialect.name == "sqlite" else value

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value[PAGE_BYTES:] if value is not None and dialect.name == "sqlite" else value


def _owned_by(table: str, *, optional: bool = False, primary_key: bool = False) -> Column[str]:
    """A reference whose row goes when its owner does."""
    owner = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(f"{table}_id", Text, owner, nullable=optional, primary_key=primary_key, index=True)


# One row. Whoever changes a key or an alias, or deletes, raises the number, and every process then checks its copies.
state = Table("state", metadata, Column("revision", BigInteger, nullable=False))

# A `document` is JSON, as it goes on the wire. Times are seconds since 1970, by the database's clock.
datasets = Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("document", Erasable, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    _owned_by("dataset", optional=True),  # none if the model was imported, or kept when its dataset was deleted
    # The rows that it predicts from, where they are another dataset's, as after recalibrating a local model.
    Column("rows_dataset_id", Text, ForeignKey("datasets.id", ondelete="CASCADE"), index=True),
    Column("document", Erasable, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    _owned_by("model"),
    Column("updated_at", Double, nullable=False),
)

# Numbered from one for each name. There is no foreign key, so that the history outlives what it tells of.
alias_moves = Table(
    "alias_moves",
    metadata,
    Column("name", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("key_name", Text),
    Column("action", Text, nullable=False),
    Column("model_id", Text),
    Column("previous_model_id", Text),
    Column("forced", Boolean, nullable=False),
)

# A revoked key stays, so that restoring an older backup cannot bring it back. `models` is a JSON list.
api_keys = Table(
    "api_keys",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("models", Text),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("key_name", Text),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("details", Text, nullable=False),
)

# A model's predictions on one day (UTC, counted from 1970), as the JSON of a `Tally`.
monitor_counts = Table(
    "monitor_counts",
    metadata,
    _owned_by("model", primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("counts", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("progress", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("claim", Text),  # known only to the worker that may finish the job
    Column("leased_until", Double),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("expires_at", Double),
    Column("result_url", Text),
    Column("media_type", Text),
    Column("error", Erasable),
    Column("key_name", Text),  # of whoever submitted it
    Column("model_id", Text),  # of the model that made its predictions
)

# The datasets that a job reads, itself or through a model.
job_sources = Table("job_sources", metadata, _owned_by("job", primary_key=True), _owned_by("dataset", primary_key=True))

# What each Idempotency-Key made: exactly one of the three. The key and the request are kept as hashes.
receipts = Table(
    "receipts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("request", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
    _owned_by("dataset", optional=True),
    _owned_by("model", optional=True),
    _owned_by("job", optional=True),
)

# A dataset's columns, a model's state, or a job's input and then its result. There is no foreign key, so that a
# delete can be one small transaction and the bytes can follow in batches.
chunks = Table(
    "chunks",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", Erasable, nullable=False),
)
# PostgreSQL would otherwise spend most of an upload's time compressing numbers.
_uncompressed = DDL("ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL")  # type: ignore[no-untyped-call]
event.listen(chunks, "after_create", _uncompressed.execute_if(dialect="postgresql"))
