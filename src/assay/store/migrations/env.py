"""Run by Alembic, on the connection and inside the transaction that `database.py` opened."""

from alembic import context

from assay.store.tables import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
