"""Tell a request that is in flight from one that was lost.

A request is stored as lost before it is sent, so that a crash leaves it so. It is in flight while
the start that sent it is alive, or while its run waits for the provider's batch that has it.
"""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from assay.core.usage import Charge, Usage
from assay.store.liveness import has_died
from assay.store.step_tags import start_of
from assay.store.steps import Step, is_batched
from assay.store.tables import runs, steps

# In place of a step's output, which may be long: 1 if it has one.
HAS_OUTPUT = sa.case((steps.c.output.is_not(None), sa.literal_column("1"))).label("output")

_OF_RUN = sa.or_(runs.c.id == sa.bindparam("run"), runs.c.job == sa.bindparam("run"))
_NOT_FINISHED = sa.union_all(
    sa.select(runs.c.id).where(runs.c.id == sa.bindparam("run")),
    sa.select(runs.c.id).where(runs.c.job == sa.bindparam("run"), runs.c.status != "finished"),
)
_ALIKE = steps.c.status, steps.c.tags, runs.c.epoch, runs.c.host, runs.c.pid
_UNANSWERED = (
    sa.select(
        *_ALIKE,
        HAS_OUTPUT,
        runs.c.status.label("run_status"),
        sa.func.max(steps.c.finished_at).label("finished_at"),
        sa.func.max(runs.c.updated_at).label("seen_at"),
        sa.func.sum(steps.c.lost_calls).label("requests"),
    )
    .join_from(runs, steps)
    .where(steps.c.lost_calls > 0)
    .group_by(*_ALIKE, HAS_OUTPUT.element, runs.c.status)
)


def is_under_way(step: Any, epoch: int | None) -> bool:
    """For a `Step` or its row. `epoch` is that of its run if the run is running."""
    if epoch is None or step.output is not None:
        return False
    is_open = step.status == "started" and step.finished_at is None
    return is_batched(step) or (is_open and start_of(step.tags) == epoch)


def as_it_stands(step: Step, epoch: int | None) -> tuple[Step, bool]:
    """The step, not counted as lost if it is under way, and whether it is."""
    return (replace(step, charge=Charge()), True) if is_under_way(step, epoch) else (step, False)


def without_in_flight(connection: sa.Connection, run_id: str, usage: Usage) -> tuple[Usage, int]:
    """A running run's `usage` with only the requests that were lost, and how many are in flight."""
    if not usage.lost_calls:
        return usage, 0
    # Only in SQLite do two queries see one state. There, the finished members need not be read.
    is_steady = connection.dialect.name == "sqlite"
    query = _UNANSWERED.where(runs.c.id.in_(_NOT_FINISHED) if is_steady else _OF_RUN)
    unanswered = in_flight = 0
    for row in connection.execute(query, {"run": run_id}):
        is_alive = row.run_status == "running" and not has_died(row.host, row.pid, row.seen_at)
        unanswered += row.requests
        # No start is the 0th, so of a member at rest only what is in the job's batches counts.
        in_flight += row.requests * is_under_way(row, row.epoch if is_alive else 0)
    lost = (usage.lost_calls if is_steady else unanswered) - in_flight
    return replace(usage, lost_calls=lost), in_flight
