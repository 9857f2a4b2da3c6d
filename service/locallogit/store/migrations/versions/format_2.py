"""Adds keys, the audit trail, alias history and monitoring counts, and lets a model be without a dataset."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, LargeBinary, MetaData, Table, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _free_models_from_datasets()
    op.add_column("jobs", Column("key_name", Text))
    op.add_column("jobs", Column("model_id", Text))
    op.create_table(
        "api_keys",
        Column("digest", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("models", Text),
        Column("created_at", Double, nullable=False),
        Column("revoked_at", Double),
    )
    op.create_table(
        "audit",
        Column("id", Text, primary_key=True),
        Column("at", Double, nullable=False),
        Column("key_name", Text),
        Column("action", Text, nullable=False),
        Column("subject", Text, nullable=False, index=True),
        Column("details", Text, nullable=False),
    )
    op.create_table(
        "alias_moves",
        Column("name", Text, primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("key_name", Text),
        Column("action", Text, nullable=False),
        Column("model_id", Text),
        Column("previous_model_id", Text),
        Column("forced", Boolean, nullable=False),
    )
    op.execute(
        "INSERT INTO alias_moves (name, number, at, action, model_id, forced) "
        "SELECT name, 1, updated_at, 'set', model_id, false FROM aliases"
    )
    op.create_table(
        "monitor_counts",
        Column("model_id", Text, ForeignKey("models.id", ondelete="CASCADE"), primary_key=True, index=True),
        Column("day", Integer, primary_key=True, autoincrement=False),
        Column("counts", LargeBinary, nullable=False),
    )


def _free_models_from_datasets() -> None:
    """SQLite does this by replacing the table, which would cascade to the rows that refer to it. So they wait aside."""
    connection = op.get_bind()
    referring = [Table(name, MetaData(), autoload_with=connection) for name in ("aliases", "receipts")]
    saved = [connection.execute(table.delete().returning(table)).mappings().all() for table in referring]
    with op.batch_alter_table("models") as models:
        models.alter_column("dataset_id", nullable=True)
        rows_owner = ForeignKey("datasets.id", name="models_rows_dataset_id_fkey", ondelete="CASCADE")
        models.add_column(Column("rows_dataset_id", Text, rows_owner))
        models.create_index("ix_models_rows_dataset_id", ["rows_dataset_id"])
    for table, rows in zip(referring, saved, strict=True):
        if rows:
            connection.execute(table.insert(), [dict(row) for row in rows])
