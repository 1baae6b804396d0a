"""Choose the runs that have not been used for a while, and delete them.

It takes the store as it is, since a migration needs room that a full disk lacks. A job is kept or
deleted whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.deleting import remove_runs
from assay.store.liveness import has_died
from assay.store.old_feedback import OldFeedback
from assay.store.shrinking import shrink_file, shrink_tables
from assay.store.steps import family
from assay.store.tables import labels, reports, runs, spaces
from assay.store.tags import tags_of

RUNNING = "still running"
FOR_A_POLICY = "certified a policy"
MAYBE_FOR_A_POLICY = "may have certified a policy"
LABELLED = "has labels or feedback"
TAGGED = "has a tag"
PARTLY_DELETED = (
    "A prune has deleted some of its runs, with their answers and their cost. Prune again to "
    "finish, or run it again to pay for those anew."
)

_FIRST_WITH_JOBS = "0003"
_AT_ONCE = 200  # runs in a transaction, which therefore needs little room and holds up nobody
_HOLDERS = sa.select(runs.c.host, runs.c.pid, runs.c.updated_at).where(runs.c.status == "running")


@dataclass(frozen=True)
class OldRun:
    """A run that is in no job. It is kept if there is a reason in `kept_because`."""

    id: str
    name: str
    description: str
    last_used: float
    members: int
    kept_because: str | None


@dataclass(frozen=True)
class PrunePlan:
    """The runs that were last used before `cutoff`, oldest first, and how many are `newer`."""

    cutoff: float
    old: list[OldRun]
    newer: int

    @property
    def doomed(self) -> list[OldRun]:
        return [each for each in self.old if not each.kept_because]


def plan_prune(database: Database, cutoff: float) -> PrunePlan:
    """It changes nothing in a store that any release wrote."""
    found = database.format()
    with database.transaction(migrate=(found or "") < _FIRST_WITH_JOBS) as connection:
        keeper, old = _KeepRules(connection), []
        outermost = sa.select(runs.c.id, runs.c.meta).where(runs.c.job.is_(None))
        for run in connection.execute(outermost.where(runs.c.updated_at < cutoff)).all():
            last_used, size = _use_of(connection, run.id)
            if last_used is not None and last_used < cutoff:
                about = (str(run.meta.get(each, "")) for each in ("name", "description"))
                reason = keeper.reason(connection, run.id, run.meta)
                old.append(OldRun(run.id, next(about), next(about), last_used, size - 1, reason))
        total = connection.scalar(outermost.with_only_columns(sa.func.count())) or 0
    return PrunePlan(cutoff, sorted(old, key=lambda it: it.last_used), total - len(old))


def prune(database: Database, doomed: list[OldRun], cutoff: float) -> Iterator[OldRun]:
    """Delete these, and give each when it is gone. One that is now needed or used is left."""
    with database.transaction(migrate=False) as connection:
        keeper = _KeepRules(connection)
    for run in doomed:
        outcome, is_first = None, True
        while outcome is None:
            with database.transaction(write=True, migrate=False) as connection:
                outcome = _delete_some(connection, keeper, run.id, cutoff, is_first)
            is_first = False
        if outcome:
            yield run


def give_room_back(database: Database) -> bool:
    """False if some is only marked for reuse: rebuilding a table would hold up a running run."""
    with database.maintenance() as connection:
        if database.path:
            shrink_file(connection)
            return True
        return shrink_tables(connection, may_lock=not _any_alive(connection))


def _delete_some(
    connection: sa.Connection, keeper: "_KeepRules", run_id: str, cutoff: float, is_first: bool
) -> bool | None:
    """True once the run is gone, False if it is to be left, and None if there is more to do.

    Its own row goes last, so that the next prune finishes what a killed one began.
    """
    if connection.dialect.name == "sqlite":  # zeroing pages that are cut off anyway takes room
        connection.exec_driver_sql("PRAGMA secure_delete=FAST")
    own = sa.select(runs.c.meta, runs.c.updated_at).where(runs.c.id == run_id).with_for_update()
    run = connection.execute(own).first()
    if run is None or run.updated_at >= cutoff or keeper.has_label(connection, run_id):
        return False
    if is_first and keeper.reason(connection, run_id, run.meta):
        return False
    members = sa.select(runs.c.id).where(runs.c.job == run_id).limit(_AT_ONCE).with_for_update()
    some = list(connection.scalars(members))
    is_last = len(some) < _AT_ONCE
    if is_first and not is_last:
        marked = {"status": "interrupted", "error": PARTLY_DELETED}
        connection.execute(runs.update().where(runs.c.id == run_id).values(marked))
    remove_runs(connection, [*some, run_id] if is_last else some, keeper.tables)
    return is_last or None


class _KeepRules:
    """The reasons for which an old run is kept."""

    def __init__(self, connection: sa.Connection) -> None:
        self.tables = set(sa.inspect(connection).get_table_names())
        self._feedback = OldFeedback(connection, self.tables)
        of_policies = sa.select(spaces.c.name).where(spaces.c.name.startswith("policy/"))
        self._watched = {each.split("/")[1] for each in connection.scalars(of_policies)}

    def reason(self, connection: sa.Connection, run_id: str, meta: dict[str, Any]) -> str | None:
        if _any_alive(connection, runs.c.id.in_(family(run_id))):
            return RUNNING
        if run_id in self._watched:
            return FOR_A_POLICY
        if meta.get("name") == "tune" and (reason := self._policy_of(connection, run_id)):
            return reason
        if self.has_label(connection, run_id) or self._has_other_label(connection, run_id):
            return LABELLED
        return TAGGED if tags_of(meta) else None

    def has_label(self, connection: sa.Connection, run_id: str) -> bool:
        own = sa.or_(labels.c.run_id == run_id, labels.c.job == run_id)
        return self._any_label(connection, own)

    def _has_other_label(self, connection: sa.Connection, run_id: str) -> bool:
        of_a_member = self._any_label(connection, labels.c.run_id.in_(family(run_id)))
        return of_a_member or self._feedback.is_about(connection, run_id)

    def _any_label(self, connection: sa.Connection, condition: Any) -> bool:
        query = sa.select(sa.exists().where(condition))
        return labels.name in self.tables and bool(connection.scalar(query))

    def _policy_of(self, connection: sa.Connection, run_id: str) -> str | None:
        """An earlier release kept only a tuning's last report, and no summary of it."""
        if reports.name not in self.tables:
            return MAYBE_FOR_A_POLICY
        summaries = connection.scalars(sa.select(reports.c.summary).where(reports.c.job == run_id))
        said = {bool(each.get("policy")) if each else None for each in summaries}
        return FOR_A_POLICY if True in said else MAYBE_FOR_A_POLICY if None in said else None


def _use_of(connection: sa.Connection, run_id: str) -> tuple[float | None, int]:
    """When the run or a member was last written to, and how many runs they are."""
    query = sa.select(sa.func.max(runs.c.updated_at), sa.func.count())
    last_used, size = connection.execute(query.where(runs.c.id.in_(family(run_id)))).one()
    return last_used, size


def _any_alive(connection: sa.Connection, *conditions: Any) -> bool:
    holders = connection.execute(_HOLDERS.where(*conditions)).all()
    return not all(has_died(*each) for each in holders)
