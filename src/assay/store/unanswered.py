"""The requests of a run and its members that were sent, and have no outcome on record."""

from collections import defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.steps import Step, StoreWrites, family, read_steps
from assay.store.tables import steps


def unanswered_steps(database: Database, run_id: str) -> dict[tuple[str, int], Step]:
    """By their run and their number in it."""
    lost = steps.c.lost_calls > 0
    having = sa.select(steps.c.run_id).where(steps.c.run_id.in_(family(run_id)), lost).distinct()
    with database.transaction() as connection:
        return {
            (member, step.seq): step
            for member in connection.scalars(having).all()
            for step in read_steps(connection, member, lost, inputs=False)
            if step.output is None
        }


def steps_of_kind(database: Database, run_id: str, kind: str) -> list[Step]:
    with database.transaction() as connection:
        return list(read_steps(connection, run_id, steps.c.kind == kind, inputs=True))


def finish_steps(lease: Lease, finished: Mapping[tuple[str, int], Step]) -> None:
    """All in one transaction, under the lease of the outermost run."""
    changes: defaultdict[str, StoreWrites] = defaultdict(StoreWrites)
    for (run_id, _), step in finished.items():
        changes[run_id].finish(step)
    with lease.transaction() as connection:
        for run_id, each in changes.items():
            each.apply(connection, run_id)
