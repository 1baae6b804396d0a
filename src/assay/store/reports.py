"""The reports of comparisons and tunings. A job keeps one for each start that reached its end."""

import time
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from assay.core.usage import Usage
from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.tables import reports, runs
from assay.store.tags import HAS_TAGS

_LISTED = sa.select(*(column for column in reports.c if column.name != "page"))


@dataclass(frozen=True)
class StoredReport:
    """A report without its page. `spent` is what its start spent, and `total` the job until then.

    One from before format 0007 has neither, and no summary.
    """

    job: str
    number: int
    created_at: float
    spent: Usage | None
    total: Usage | None
    summary: dict[str, Any] | None


def add_report(
    lease: Lease, page: str, summary: dict[str, Any] | None, spent: Usage, total: Usage
) -> None:
    last = sa.select(sa.func.max(reports.c.number)).where(reports.c.job == lease.run_id)
    values = {"page": page, "summary": summary, "spent": asdict(spent), "total": asdict(total)}
    with lease.transaction() as connection:
        place = {"job": lease.run_id, "number": (connection.scalar(last) or 0) + 1}
        connection.execute(reports.insert(), place | values | {"created_at": time.time()})


def list_reports(database: Database, job: str) -> list[StoredReport]:
    """The newest comes first."""
    return _read(database, _LISTED.where(reports.c.job == job).order_by(reports.c.number.desc()))


def reports_of_tagged_jobs(database: Database) -> list[StoredReport]:
    """The oldest comes first. Some of a job's starts may have had no tag."""
    jobs = sa.select(runs.c.id).where(runs.c.job.is_(None), HAS_TAGS)
    query = _LISTED.where(reports.c.job.in_(jobs))
    return _read(database, query.order_by(reports.c.created_at, reports.c.number))


def read_report(database: Database, job: str, number: int | None = None) -> str | None:
    """The page of that report, or of the latest."""
    query = sa.select(reports.c.page).where(reports.c.job == job)
    query = query if number is None else query.where(reports.c.number == number)
    with database.transaction() as connection:
        page: str | None = connection.scalar(query.order_by(reports.c.number.desc()).limit(1))
    return page


def _read(database: Database, query: sa.Select[Any]) -> list[StoredReport]:
    with database.transaction() as connection:
        return [
            StoredReport(
                it.job, it.number, it.created_at, _usage(it.spent), _usage(it.total), it.summary
            )
            for it in connection.execute(query)
        ]


def _usage(stored: dict[str, Any] | None) -> Usage | None:
    return None if stored is None else Usage(**stored)
