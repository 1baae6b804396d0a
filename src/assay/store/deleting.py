"""Delete runs, with all that only they use."""

from collections.abc import Collection

import sqlalchemy as sa

from assay.store.contents import CHUNKS, FILES
from assay.store.database import Database
from assay.store.steps import family
from assay.store.tables import briefs, labels, metadata, orders, reports, rows, runs, steps

# The columns that name the run which a row belongs to, in the order of deleting.
_OWNERS = (
    *(each.c.job for each in (briefs, orders, reports, rows, labels)),
    *(each.c.run_id for each in (rows, labels, steps)),
    runs.c.id,
)


def delete_run(database: Database, run_id: str) -> None:
    """With its members, labels and reports, and the files and texts that no other run uses."""
    doomed = family(run_id)
    with database.transaction(write=True) as connection:
        # A job's row is locked before its members', as by those who write to them.
        if job := connection.scalar(sa.select(runs.c.job).where(runs.c.id == run_id)):
            connection.execute(runs.update().where(runs.c.id == job).values(spent=None))
        for fenced in (runs.c.id == run_id, runs.c.job == run_id):
            connection.execute(runs.update().where(fenced).values(epoch=0))
        remove_runs(connection, doomed, metadata.tables)


def remove_runs(
    connection: sa.Connection, doomed: Collection[str] | sa.Select[str], tables: Collection[str]
) -> None:
    """`tables` are the names of those that the store has, which are fewer if it is an older one."""
    for contents in (FILES, CHUNKS):
        if contents.table.name in tables:
            contents.free(connection, doomed)
    for column in _OWNERS:
        if column.table.name in tables:
            connection.execute(column.table.delete().where(column.in_(doomed)))
