"""Alembic's entry point: migrate inside the caller's transaction. A revision is named by its format number."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
context.run_migrations()
