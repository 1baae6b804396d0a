"""Runs: who may write to one, and what is known about each.

A run has one writer. Opening it raises its epoch, and a write under an older epoch is refused, so
two processes can never spend the same budget.
"""

import os
import re
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Literal

import sqlalchemy as sa

from assay.core.errors import StoreError, UsageError
from assay.core.usage import Charge, Limits, Usage
from assay.store.database import Database
from assay.store.in_flight import without_in_flight
from assay.store.liveness import has_died
from assay.store.steps import Step, StoreWrites, read_steps, total_charge
from assay.store.tables import briefs, orders, runs, steps
from assay.store.tags import tags_of
from assay.store.texts import LongTexts
from assay.store.words import searchable

RunStatus = Literal["running", "finished", "interrupted", "stopped"]
NOT_ASKED = "not asked"  # a question that its job had stopped before
SAMPLED = "sampled"  # a tuning's question, which has samples and no answer
JOBS = ("batch", "compare", "tune")
OUTPUT = "assay.output"  # in a job's meta: a digest of the place of the file that it writes

# In the meta of a run whose requests are keyed by their model's settings, as 0.1.0's were not.
_HAS_CONDITIONS = "assay.conditions"

_RECORDS = sa.select(*(column for column in runs.c if column.name not in ("report", "words")))
UNSHOWN = ("budget", "case", "trial", "provider_batch")
_NEW = runs.insert()
_KNOWN = sa.select(runs.c.id).where(runs.c.id == sa.bindparam("id"))
_EPOCH = sa.select(runs.c.epoch).where(runs.c.id == sa.bindparam("id")).with_for_update(read=True)
_TOUCH = runs.update().where(
    runs.c.id == sa.bindparam("of_run"), runs.c.epoch == sa.bindparam("of_epoch")
)


@dataclass(frozen=True, kw_only=True)
class RunHeader:
    """What a run is started with. `recipe` is what it takes to start it again without code."""

    id: str
    meta: dict[str, Any]
    limits: Limits
    recipe: dict[str, Any] | None = None
    job: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunRecord(RunHeader):
    """A run as the store has it."""

    status: RunStatus
    created_at: float
    usage: Usage
    in_flight: int  # requests that await their replies, which `usage` leaves out
    result: Any
    error: str | None
    verdict: str  # the status of its answer if it has ended with one, and otherwise its own
    setup: dict[str, Any] | None

    @property
    def answer(self) -> str:
        return _answer_in(_said(self, self.status, self.result))

    @property
    def title(self) -> str:
        models = self.job and self.meta.get("models")
        names = self.meta["name"], self.meta.get("strategy"), models and f"by {models}"
        return " ".join(filter(None, names))

    @property
    def outcome(self) -> dict[str, Any] | None:
        """That of a finished `solve`."""
        return None if self.job else _said(self, self.status, self.result) or None


def listed_as(header: RunHeader, status: str, result: Any, error: str | None) -> dict[str, Any]:
    """The columns by which a list filters and searches a run that is in this state."""
    said, meta = _said(header, status, result), header.meta
    about = (meta.get(each) for each in ("name", "strategy", "models", "description"))
    texts = header.id, *about, *tags_of(meta), _answer_in(said), error or said.get("error")
    return {"verdict": said.get("status"), "words": searchable(*texts)}


def _said(header: RunHeader, status: str, result: Any) -> dict[str, Any]:
    """The outcome of a finished `solve`, or the summary of a finished member of a job."""
    if status != "finished":
        return {}
    if header.job:
        return result or ({"status": NOT_ASKED} if "strategy" in header.meta else {})
    is_one = isinstance(result, dict) and {"answer", "stop_reason", "status"} <= result.keys()
    return dict(result) if is_one and header.meta["name"] == "solve" else {}


def _answer_in(said: dict[str, Any]) -> str:
    return str(said.get("short_answer") or said.get("answer") or "")


@dataclass(frozen=True)
class Lease:
    """The right to write to one run, until someone else opens it."""

    database: Database
    run_id: str
    epoch: int
    predates_conditions: bool = False

    def write(self, changes: StoreWrites, **columns: Any) -> None:
        """Commit changes to the steps, and to the run's own columns."""
        with self.transaction(**columns) as connection:
            changes.apply(connection, self.run_id)

    @contextmanager
    def transaction(self, **columns: Any) -> Iterator[sa.Connection]:
        fence = {"of_run": self.run_id, "of_epoch": self.epoch, "updated_at": time.time()}
        texts = LongTexts()
        columns = texts.packed(columns, "result")
        with self.database.transaction(write=True) as connection:
            if not connection.execute(_TOUCH, fence | columns).rowcount:
                raise self._lost()
            texts.keep(connection, self.run_id)
            yield connection

    def require(self, connection: sa.Connection) -> None:
        """Fail if the run was taken over, and keep it from being so until the commit."""
        if connection.scalar(_EPOCH, {"id": self.run_id}) != self.epoch:
            raise self._lost()

    def _lost(self) -> StoreError:
        return StoreError(
            f"Run {self.run_id} was resumed or deleted elsewhere, so this copy stops."
        )


def open_run(
    database: Database, header: RunHeader, *, resume: bool, job: Lease | None = None
) -> tuple[Lease, bool]:
    """Create a run or take one over, unless its `job` was. Also gives whether it had finished."""
    now = time.time()
    values = {
        "status": "running",
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "updated_at": now,
        "meta": header.meta | {_HAS_CONDITIONS: True},
        "limits": header.limits,
        "recipe": header.recipe,
        "job": header.job,
        "error": None,
        "spent": None,
        **listed_as(header, "running", None, None),
    }
    texts = LongTexts()
    values = texts.packed(values, "recipe")
    with database.transaction(write=True) as connection:
        if job:
            job.require(connection)
        if not resume:
            try:
                connection.execute(_NEW, {"id": header.id, "epoch": 1, "created_at": now, **values})
            except sa.exc.IntegrityError:
                raise StoreError(
                    f"Another process has just started run {header.id}, so this copy stops. Let "
                    "that one finish, or run the command again to take over from it."
                ) from None
            texts.keep(connection, header.id)
            return Lease(database, header.id, 1), False
        this = runs.c.id == header.id
        before = connection.execute(sa.select(runs.c.status, runs.c.meta).where(this)).first()
        if is_old := bool(before and _HAS_CONDITIONS not in before.meta):
            values["meta"] = header.meta
        take = runs.update().where(this).values(epoch=runs.c.epoch + 1, **values)
        epoch = connection.scalar(take.returning(runs.c.epoch))
        if before is None or epoch is None:
            raise _unknown(database, header.id)
        texts.keep(connection, header.id)
    return Lease(database, header.id, epoch, is_old), before.status == "finished"


def past_steps(database: Database, run_id: str) -> Iterator[Step]:
    """One at a time, without the inputs that a resume has no use for."""
    with database.transaction() as connection:
        yield from read_steps(connection, run_id, inputs=False)


def list_runs(database: Database, limit: int, job: str | None = None) -> list[RunRecord]:
    """The members of `job`, or else the runs that are members of none. The newest come first."""
    query = _RECORDS.where(runs.c.job == job).order_by(runs.c.created_at.desc()).limit(limit)
    with database.transaction() as connection:
        return [_record(connection, row) for row in connection.execute(query).all()]


def records_of(connection: sa.Connection, ids: Sequence[str]) -> list[RunRecord]:
    found = {row.id: row for row in connection.execute(_RECORDS.where(runs.c.id.in_(ids))).all()}
    return [_record(connection, found[each]) for each in ids if each in found]


def has_run(database: Database, run_id: str) -> bool:
    with database.transaction() as connection:
        return connection.scalar(_KNOWN, {"id": run_id}) is not None


def meta_of(database: Database, run_id: str) -> dict[str, Any] | None:
    with database.transaction() as connection:
        meta = connection.scalar(sa.select(runs.c.meta).where(runs.c.id == run_id))
    return None if meta is None else dict(meta)


def charge_of(database: Database, run_id: str) -> Charge:
    with database.transaction() as connection:
        return total_charge(connection, run_id)


def take_over_job(lease: Lease) -> Charge:
    """Stop whatever an earlier start left running, and then count what the job has spent."""
    running = runs.update().where(runs.c.job == lease.run_id, runs.c.status == "running")
    with lease.transaction() as connection:
        remove_orders(connection, lease.run_id)
        connection.execute(running.values(epoch=runs.c.epoch + 1, status="interrupted"))
        return total_charge(connection, lease.run_id)


def stop_rivals(lease: Lease, output: str) -> None:
    """Stop the other runs that write this `OUTPUT`, which would replace it if they ended later."""
    others = runs.c.job.is_(None), runs.c.status == "running", runs.c.id != lease.run_id
    with lease.transaction() as connection:
        for rival in connection.execute(sa.select(runs.c.id, runs.c.meta).where(*others)).all():
            if rival.meta.get(OUTPUT) == output:
                for own in (runs.c.id == rival.id, runs.c.job == rival.id):
                    running = runs.update().where(own, runs.c.status == "running")
                    connection.execute(running.values(epoch=runs.c.epoch + 1, status="interrupted"))
                remove_orders(connection, rival.id)


def withdraw_orders(lease: Lease) -> None:
    with lease.transaction() as connection:
        remove_orders(connection, lease.run_id)


def find_run(database: Database, prefix: str) -> RunRecord:
    """The one run whose id starts with `prefix`."""
    if not re.fullmatch(r"[\w-]+", prefix):
        raise _unknown(database, prefix)
    with database.transaction() as connection:
        query = _RECORDS.where(runs.c.id.startswith(prefix, autoescape=True)).limit(2)
        rows = connection.execute(_RECORDS.where(runs.c.id == prefix)).all()  # by the index
        if not (rows := rows or connection.execute(query).all()):
            raise _unknown(database, prefix)
        if len(rows) > 1:
            raise UsageError(f"Several runs start with {prefix!r}. Give more of the id.")
        return _record(connection, rows[0])


def run_steps(
    database: Database, run_id: str, start: int = 0, limit: int | None = None, inputs: bool = True
) -> list[Step]:
    """What the run did, without its readings of the budget and its notes of what it concluded."""
    shown = steps.c.seq >= start, steps.c.kind.not_in(UNSHOWN)
    with database.transaction() as connection:
        return list(read_steps(connection, run_id, *shown, inputs=inputs, limit=limit))


def run_outputs(database: Database, run_id: str, kind: str, key: str | None = None) -> list[Any]:
    query = sa.select(steps.c.output).where(steps.c.run_id == run_id, steps.c.kind == kind)
    query = query.where(steps.c.key == key) if key else query
    with database.transaction() as connection:
        return list(connection.scalars(query.order_by(steps.c.seq)))


def remove_orders(connection: sa.Connection, job: str) -> None:
    for table in (briefs, orders):
        connection.execute(table.delete().where(table.c.job == job))


def _record(connection: sa.Connection, row: Any) -> RunRecord:
    died = row.status == "running" and has_died(row.host, row.pid, row.updated_at)
    usage, in_flight = _usage(connection, row), 0
    if row.status == "running" and not died:
        usage, in_flight = without_in_flight(connection, row.id, usage)
    return RunRecord(
        id=row.id,
        meta=row.meta,
        limits=row.limits,
        recipe=row.recipe,
        job=row.job,
        status="interrupted" if died else row.status,
        created_at=row.created_at,
        usage=usage,
        in_flight=in_flight,
        verdict=row.verdict or ("interrupted" if died else row.status),
        setup=row.setup,
        result=row.result,
        error=row.error or (row.result.get("error") if row.job and row.result else None),
    )


def _usage(connection: sa.Connection, row: Any) -> Usage:
    if row.spent and row.status in ("finished", "stopped"):
        return Usage(**row.spent)
    return total_charge(connection, row.id).usage


def keep_spent(lease: Lease) -> None:
    """For a job that will take no further step. The next start forgets it."""
    with lease.transaction() as connection:
        spent = asdict(total_charge(connection, lease.run_id).usage)
        connection.execute(runs.update().where(runs.c.id == lease.run_id).values(spent=spent))


def _unknown(database: Database, run_id: str) -> UsageError:
    return UsageError(f"There is no run {run_id!r} in {database.name}. See `assay runs list`.")
