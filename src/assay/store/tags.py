"""Tags: names that users give to runs. They are kept in a run's meta, each with its latest time."""

import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.tables import runs

TAGS = "tags"
HAS_TAGS = sa.type_coerce(runs.c.meta, sa.Text).contains(f'"{TAGS}":{{')


def tags_of(meta: Mapping[str, Any]) -> list[str]:
    """The latest comes first."""
    times = meta.get(TAGS)
    return sorted(times, key=times.__getitem__, reverse=True) if isinstance(times, dict) else []


def with_tag(meta: Mapping[str, Any], tag: str | None) -> dict[str, Any]:
    """What a run's meta needs to keep the tags that it had, and to gain this one."""
    times = {**meta.get(TAGS, {}), **({tag: time.time()} if tag else {})}
    return {TAGS: times} if times else {}


def tagged_run(database: Database, tag: str) -> str | None:
    """The id of the run that was last given this tag."""
    query = sa.select(runs.c.id, runs.c.meta).where(runs.c.job.is_(None), HAS_TAGS)
    with database.transaction() as connection:
        rows = connection.execute(query).all()
    found = [(row.meta[TAGS][tag], str(row.id)) for row in rows if tag in tags_of(row.meta)]
    return max(found)[1] if found else None
