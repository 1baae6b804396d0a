"""Delete a run, with all that only it uses."""

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.files import FILES_LOCK
from assay.store.runs import remove_orders
from assay.store.steps import family
from assay.store.tables import file_uses, files, labels, rows, runs, steps


def delete_run(database: Database, run_id: str) -> None:
    """With its members, its labels, and the files that no other run uses."""
    doomed = family(run_id)
    with database.transaction(write=True) as connection:
        connection.execute(runs.update().where(runs.c.id.in_(doomed)).values(epoch=0))  # the fence
        if job := connection.scalar(sa.select(runs.c.job).where(runs.c.id == run_id)):
            connection.execute(runs.update().where(runs.c.id == job).values(spent=None))
        remove_orders(connection, run_id)
        _free_files(connection, doomed)
        for table in (rows, labels):
            own = sa.or_(table.c.job == run_id, table.c.run_id == run_id)
            connection.execute(table.delete().where(own))
        connection.execute(steps.delete().where(steps.c.run_id.in_(doomed)))
        connection.execute(runs.delete().where(runs.c.id.in_(doomed)))


def _free_files(connection: sa.Connection, doomed: sa.Select[str]) -> None:
    if connection.execute(file_uses.delete().where(file_uses.c.run_id.in_(doomed))).rowcount:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(FILES_LOCK)))
        used = sa.exists().where(file_uses.c.digest == files.c.digest)
        connection.execute(files.delete().where(~used))
