"""The first format. A new database is made straight from `schema`, so only later formats have steps."""

revision = "1"
down_revision = None


def upgrade() -> None:
    pass
