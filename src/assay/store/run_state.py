"""The little that must be read to tell whether a run has changed."""

from dataclasses import astuple, dataclass

import sqlalchemy as sa

from assay.core.digest import digest_of
from assay.store.database import Database
from assay.store.liveness import has_died
from assay.store.runs import find_run
from assay.store.tables import labels, runs

_COLUMNS = runs.c.status, runs.c.epoch, runs.c.host, runs.c.pid, runs.c.updated_at, runs.c.spent


@dataclass(frozen=True)
class RunState:
    """A run's latest write, and a digest of what changes without one, such as its labels."""

    run_id: str
    is_running: bool
    epoch: int
    host: str
    updated_at: float
    beside: str

    @property
    def version(self) -> str:
        return digest_of(astuple(self))[:16]

    @property
    def live_epoch(self) -> int | None:
        return self.epoch if self.is_running else None


def find_state(database: Database, prefix: str) -> RunState:
    """That of the one run whose id starts with `prefix`."""
    return state_of(database, prefix) or find_state(database, find_run(database, prefix).id)


def state_of(database: Database, run_id: str) -> RunState | None:
    """It reads no step and no member."""
    if not run_id.isprintable():  # PostgreSQL refuses NUL
        return None
    own = sa.or_(labels.c.run_id == run_id, labels.c.job == run_id)
    with database.transaction() as connection:
        row = connection.execute(sa.select(*_COLUMNS).where(runs.c.id == run_id)).first()
        if row is None:
            return None
        labelled = sa.select(sa.func.count(), sa.func.max(labels.c.labelled_at)).where(own)
        beside = digest_of(*connection.execute(labelled).one(), row.spent, row.status)
    is_running = row.status == "running" and not has_died(row.host, row.pid, row.updated_at)
    return RunState(run_id, is_running, row.epoch, row.host, row.updated_at, beside)
