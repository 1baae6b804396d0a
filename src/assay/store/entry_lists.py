"""A memory's entries in the order that they are listed: by kind, and the newest first."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from assay.store.database import Database
from assay.store.tables import entries, spaces


def entry_slice(
    database: Database, namespace: str, kind: str, start: int, limit: int
) -> list[dict[str, Any]]:
    numbers = _of_kind(namespace, kind, entries.c.number).offset(start).limit(limit)
    query = _of_kind(namespace, kind, entries.c.data).where(entries.c.number.in_(numbers))
    with database.transaction() as connection:
        return list(connection.scalars(query))


def entries_that_may_hold(
    database: Database, namespace: str, kind: str, words: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """All that have these words once they are folded, and some that do not."""
    stored = sa.func.lower(sa.type_coerce(entries.c.data, sa.Text), type_=sa.Text)
    # Other characters are stored escaped, and may fold to these.
    plain = re.findall("[a-z0-9]{1,100}", " ".join(words))[:20]
    has_others = stored.contains("\\u", autoescape=True)
    query = _of_kind(namespace, kind, entries.c.data)
    query = query.where(sa.or_(sa.and_(sa.true(), *map(stored.contains, plain)), has_others))
    with database.transaction() as connection:
        yield from connection.scalars(query, execution_options={"yield_per": 1000})


def _of_kind(namespace: str, kind: str, column: Any) -> Any:
    space = sa.select(spaces.c.id).where(spaces.c.name == namespace).scalar_subquery()
    query = sa.select(column).where(entries.c.space == space, entries.c.kind == kind)
    return query.order_by(entries.c.number.desc()).correlate(None)
