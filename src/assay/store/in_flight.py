"""Tell a request that is in flight from one that was lost.

A request is stored as lost before it is sent, so that a crash leaves it so. It is in flight while
the start that sent it is alive, or while its run waits for the provider's batch that has it.
"""

from collections.abc import Mapping
from dataclasses import replace

import sqlalchemy as sa

from assay.core.usage import Charge, Usage
from assay.store.liveness import has_died
from assay.store.step_tags import start_of
from assay.store.steps import BATCHED, Step
from assay.store.tables import runs, steps

_GROUP = (steps.c.status, steps.c.tags, runs.c.status, runs.c.epoch, runs.c.host, runs.c.pid)
_OF_RUN = sa.or_(runs.c.id == sa.bindparam("run"), runs.c.job == sa.bindparam("run"))
_OPEN = sa.union_all(
    sa.select(runs.c.id).where(runs.c.id == sa.bindparam("run")),
    sa.select(runs.c.id).where(runs.c.job == sa.bindparam("run"), runs.c.status != "finished"),
)
_UNANSWERED = (
    sa.select(*_GROUP, sa.func.max(runs.c.updated_at), sa.func.sum(steps.c.lost_calls))
    .join_from(runs, steps)
    .where(steps.c.lost_calls > 0)
    .group_by(*_GROUP)
)


def is_under_way(status: str, tags: Mapping[str, str], epoch: int | None) -> bool:
    """For a step of a run that is running in this `epoch`, or with None of a member at rest."""
    return status == "started" and (start_of(tags) == epoch or BATCHED.items() <= tags.items())


def as_it_stands(step: Step, epoch: int | None) -> tuple[Step, bool]:
    """The step, not counted as lost if it is under way, and whether it is.

    `epoch` is that of its run if the run is running.
    """
    if epoch and is_under_way(step.status, step.tags, epoch):
        return replace(step, charge=Charge()), True
    return step, False


def without_in_flight(connection: sa.Connection, run_id: str, usage: Usage) -> tuple[Usage, int]:
    """A running run's `usage` with only the requests that were lost, and how many are in flight."""
    if not usage.lost_calls:
        return usage, 0
    # Only in SQLite do two queries see one state. There, the finished members need not be read.
    is_steady = connection.dialect.name == "sqlite"
    query = _UNANSWERED.where(runs.c.id.in_(_OPEN) if is_steady else _OF_RUN)
    unanswered = in_flight = 0
    for row in connection.execute(query, {"run": run_id}):
        status, tags, run_status, epoch, host, pid, seen_at, number = row
        is_alive = run_status == "running" and not has_died(host, pid, seen_at)
        unanswered += number
        in_flight += number * is_under_way(status, tags, epoch if is_alive else None)
    lost = (usage.lost_calls if is_steady else unanswered) - in_flight
    return replace(usage, lost_calls=lost), in_flight
