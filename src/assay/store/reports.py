"""The reports of comparisons and tunings."""

from typing import Any

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.tables import runs


def has_report(database: Database, run_id: str) -> bool:
    query = sa.select(runs.c.id).where(runs.c.id == run_id, runs.c.report.is_not(None))
    with database.transaction() as connection:
        return connection.scalar(query) is not None


def read_report(database: Database, run_id: str) -> Any:
    with database.transaction() as connection:
        return connection.scalar(sa.select(runs.c.report).where(runs.c.id == run_id))
