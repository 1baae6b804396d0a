"""A job's questions while they are with workers, and the budget that those share.

An order has one holder: the latest attempt to claim it. Only that one can reserve from the budget
or give a result. Whoever changes an amount locks the job's brief first.
"""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from assay.core.errors import StoreError
from assay.core.usage import Charge, Usage
from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.tables import briefs, orders

T = TypeVar("T")

WORKER = "assay worker"  # how its connections name themselves to PostgreSQL

_NOTHING_HELD = {"held_calls": 0, "held_tokens": 0, "held_usd": 0.0}
_END_THE_SILENT = sa.text(
    "select pg_terminate_backend(pid) from pg_stat_activity"
    " where application_name = :name and usename = current_user and wait_event = 'ClientRead'"
    " and datname = current_database() and state_change < now() - make_interval(secs => :seconds)"
    " and pid in (select unnest(pg_blocking_pids(pid)) from pg_stat_activity)"
)


def post_brief(lease: Lease, brief: dict[str, Any], spent: Charge) -> "Claim":
    """Returns the job's own claim on the budget, for the calls that it makes itself."""
    job = lease.run_id
    with lease.transaction() as connection:
        connection.execute(briefs.insert().values(job=job, brief=brief, spent=asdict(spent)))
        _insert(connection, job, job, None, attempt=1)
    return Claim(lease.database, job, job, 1)


def read_brief(database: Database, job: str) -> Any:
    with database.transaction() as connection:
        return connection.scalar(sa.select(briefs.c.brief).where(briefs.c.job == job))


def place_order(lease: Lease, order: str, request: dict[str, Any]) -> None:
    with lease.transaction() as connection:
        _insert(connection, lease.run_id, order, request, attempt=0)


def withdraw_unclaimed(lease: Lease) -> None:
    with lease.transaction() as connection:
        connection.execute(
            orders.delete().where(orders.c.job == lease.run_id, orders.c.attempt == 0)
        )


def any_claimed(database: Database, job: str) -> bool:
    query = sa.select(orders.c.id).where(
        orders.c.job == job, orders.c.id != job, orders.c.attempt > 0
    )
    with database.transaction() as connection:
        return connection.scalar(query.limit(1)) is not None


def collect_order(lease: Lease, order: str) -> tuple[int, dict[str, Any] | None] | None:
    """Remove an order, and give its attempts and result. None if it was withdrawn."""
    with lease.transaction() as connection:
        row = connection.execute(orders.select().where(orders.c.id == order)).first()
        if row and row.result is None:
            _forfeit(connection, lease.run_id, order)
        connection.execute(orders.delete().where(orders.c.id == order))
    return (row.attempt, row.result) if row else None


def claim_order(database: Database, order: str, attempt: int) -> tuple["Claim", Any] | None:
    """With its request. None if it is answered, withdrawn, or with a later attempt."""
    free = orders.c.id == order, orders.c.attempt < attempt, orders.c.result.is_(None)
    with database.transaction(write=True) as connection:
        if attempt > 1 and (job := connection.scalar(sa.select(orders.c.job).where(*free))):
            _forfeit(connection, job, order)
        take = orders.update().where(*free).values(attempt=attempt, seen_at=time.time())
        row = connection.execute(take.returning(orders.c.job, orders.c.request)).first()
    return (Claim(database, row.job, order, attempt), row.request) if row else None


def end_silent_workers(database: Database, seconds: float) -> None:
    """A worker that stalls inside a transaction keeps its locks, so cut it off if others wait."""
    with database.transaction() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(_END_THE_SILENT, {"name": WORKER, "seconds": seconds})


@dataclass(frozen=True)
class Claim:
    """The right to work on one order, and to reserve its job's budget."""

    database: Database
    job: str
    order: str
    attempt: int

    def renew(self) -> bool:
        """Say that the holder lives. False if it holds the order no longer."""
        with self.database.transaction(write=True) as connection:
            return self._update(connection, seen_at=time.time())

    def reserve(
        self, grant: Callable[[Charge, Charge], tuple[T, Charge] | None], patience: float
    ) -> T | None:
        """`grant` gets what is spent and what is held, and gives what more to hold, if it can.

        What is held by one that has been silent for `patience` seconds counts as spent.
        """
        holders = orders.select().where(orders.c.job == self.job, orders.c.held_calls > 0)
        with self.database.transaction(write=True) as connection:
            spent, held = _locked(connection, self.job), Charge()
            if spent is None:
                raise self._lost()
            for row in connection.execute(holders.with_only_columns(*_AMOUNTS, orders.c.seen_at)):
                if row.seen_at < time.time() - patience:
                    spent += _held(row)
                else:
                    held += _held(row)
            if (granted := grant(spent, held)) is None:
                return None
            if not self._hold(connection, granted[1], 1):
                raise self._lost()
            return granted[0]

    def settle(self, worst: Charge, charge: Charge) -> None:
        """If the order has moved on, `worst` was charged then."""
        with self.database.transaction(write=True) as connection:
            spent = _locked(connection, self.job)
            if spent is not None and self._hold(connection, worst, -1):
                _spend(connection, self.job, spent + charge)

    def finish(self, result: dict[str, Any]) -> None:
        """Does nothing if the order has moved on. Fails if anything is still held."""
        with self.database.transaction(write=True) as connection:
            done = self._update(connection, orders.c.held_calls == 0, result=result)
            if not done and self._update(connection, seen_at=time.time()):
                raise StoreError(f"Order {self.order} has reservations that were not settled.")

    def _hold(self, connection: sa.Connection, worst: Charge, sign: int) -> bool:
        amounts = zip(_AMOUNTS, (1, worst.tokens, worst.usd or 0.0), strict=True)
        changes = {column.name: column + sign * amount for column, amount in amounts}
        return self._update(connection, seen_at=time.time(), **changes)

    def _update(self, connection: sa.Connection, *conditions: Any, **values: Any) -> bool:
        mine = orders.c.id == self.order, orders.c.attempt == self.attempt, *conditions
        return bool(connection.execute(orders.update().where(*mine).values(**values)).rowcount)

    def _lost(self) -> StoreError:
        return StoreError(f"Run {self.job} has gone on elsewhere, so this copy stops.")


_AMOUNTS = [orders.c[name] for name in _NOTHING_HELD]


def _insert(connection: sa.Connection, job: str, order: str, request: Any, attempt: int) -> None:
    row = {"id": order, "job": job, "request": request, "attempt": attempt, "seen_at": time.time()}
    connection.execute(orders.insert(), row | _NOTHING_HELD)


def _locked(connection: sa.Connection, job: str) -> Charge | None:
    spent = connection.scalar(
        sa.select(briefs.c.spent).where(briefs.c.job == job).with_for_update()
    )
    return None if spent is None else Charge.of(spent)


def _spend(connection: sa.Connection, job: str, spent: Charge) -> None:
    connection.execute(briefs.update().where(briefs.c.job == job).values(spent=asdict(spent)))


def _held(row: Any) -> Charge:
    return Charge(Usage(lost_calls=row.held_calls), row.held_tokens, row.held_usd)


def _forfeit(connection: sa.Connection, job: str, order: str) -> None:
    """Charge what an earlier attempt holds, at its worst."""
    spent = _locked(connection, job)
    row = connection.execute(sa.select(*_AMOUNTS).where(orders.c.id == order)).first()
    if spent is not None and row and row.held_calls:
        _spend(connection, job, spent + _held(row))
        connection.execute(orders.update().where(orders.c.id == order).values(_NOTHING_HELD))
