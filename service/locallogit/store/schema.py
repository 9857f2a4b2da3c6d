"""The stored format. Any change here, or to what a document or blob holds, needs a new FORMAT and a migration."""

from sqlalchemy import (
    DDL,
    BigInteger,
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

FORMAT = 1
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


# One row. Whoever deletes or renames raises the number, which tells every process to check what it has cached.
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
    _owned_by("dataset"),
    Column("document", Erasable, nullable=False),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    _owned_by("model"),
    Column("updated_at", Double, nullable=False),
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
