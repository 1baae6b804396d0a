"""One namespace of memory, inside one transaction: its entries, their postings and its tallies.

Postings are kept in blocks of entries, so adding one rewrites a bounded amount however many there
are, and a new process reads only what its query needs.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from assay.store.database import Database
from assay.store.tables import entries, experiences, postings, spaces, tallies

T = TypeVar("T")

BLOCK = 4096
_BATCH = 500

# By subject, then by name.
Counts = dict[str, dict[str, float]]


@dataclass(frozen=True, slots=True)
class EntryRow:
    """A note or a lesson as it is stored."""

    number: int
    id: str
    kind: str
    data: dict[str, Any]
    embedder: str | None = None
    vector: bytes | None = None


_ROW = [entries.c[name] for name in EntryRow.__slots__]


class Namespace:
    """One namespace of memory, inside one transaction.

    `size` counts its entries, `words` sums their lengths, and `next` numbers a new one.
    """

    def __init__(self, connection: sa.Connection, row: Any) -> None:
        self._connection = connection
        self._id: int = row.id if row else -1
        self.size: int = row.entries if row else 0
        self.words: int = row.words if row else 0
        self.next: int = row.next if row else 0

    def rows(self, column: str, values: Collection[Any]) -> list[EntryRow]:
        """The entries with these values of `number` or `id`."""
        query = self._select(entries, *_ROW)
        found = self._among(query, entries.c[column], values)
        return [EntryRow(*row) for row in found]

    def vectors(self, numbers: Collection[int]) -> Iterator[tuple[int, bytes]]:
        query = self._select(entries, entries.c.number, entries.c.vector)
        return self._among(query, entries.c.number, numbers)

    def scan(self, *, kind: str | None = None, prefix: str = "") -> Iterator[EntryRow]:
        """Entries in the order of adding, a batch at a time."""
        query = self._select(entries, *_ROW).order_by(entries.c.number).limit(_BATCH)
        if kind:
            query = query.where(entries.c.kind == kind)
        if prefix:
            query = query.where(entries.c.id >= prefix, entries.c.id < f"{prefix}g")
        last = -1
        while batch := self._connection.execute(query.where(entries.c.number > last)).all():
            yield from (EntryRow(*row) for row in batch)
            last = batch[-1].number

    def census(self) -> list[tuple[str, str | None, int]]:
        """How many entries there are of each kind and embedder."""
        group = entries.c.kind, entries.c.embedder
        query = self._select(entries, *group, sa.func.count()).group_by(*group)
        return [(kind, name, count) for kind, name, count in self._connection.execute(query)]

    def insert(self, rows: list[EntryRow]) -> None:
        if rows:
            values = [{name: getattr(row, name) for name in EntryRow.__slots__} for row in rows]
            self._connection.execute(entries.insert().values(space=self._id), values)

    def delete(self, number: int) -> None:
        self._delete(entries, entries.c.number == number)

    def postings(self, keys: Collection[int], block: int | None = None) -> dict[int, bytes]:
        query = self._select(postings, postings.c.key, postings.c.records)
        if block is not None:
            query = query.where(postings.c.block == block)
        parts = defaultdict(list)
        for key, records in self._among(query, postings.c.key, keys):
            parts[key].append(records)
        return {key: b"".join(found) for key, found in parts.items()}

    def put_postings(self, block: int, records: Mapping[int, bytes]) -> None:
        kept = [{"key": k, "block": block, "records": v} for k, v in sorted(records.items()) if v]
        self._upsert(postings, kept, "records")
        for keys in _batches([key for key, value in records.items() if not value]):
            self._delete(postings, postings.c.block == block, postings.c.key.in_(keys))

    def tallies(self, subjects: Collection[str]) -> Counts:
        found: Counts = {subject: {} for subject in subjects}
        query = self._select(tallies, tallies.c.subject, tallies.c.name, tallies.c.value)
        for subject, name, value in self._among(query, tallies.c.subject, subjects):
            found[subject][name] = value
        return found

    def experience(self, key: str) -> Counts:
        query = self._select(experiences, experiences.c.counts).where(experiences.c.key == key)
        return self._connection.scalar(query) or {}

    def experiences(self) -> Iterator[tuple[str, Counts]]:
        query = self._select(experiences, experiences.c.key, experiences.c.counts)
        for row in self._connection.execute(query.order_by(experiences.c.key)):
            yield row.key, row.counts

    def record(self, key: str, counts: Counts) -> None:
        """Add counts to the tallies, in place of any that were recorded under this key."""
        before = self.experience(key)
        totals = self.tallies({*before, *counts})
        changed = []
        for subject, total in totals.items():
            old, new = before.get(subject, {}), counts.get(subject, {})
            for name in {*old, *new}:
                value = total.get(name, 0) - old.get(name, 0) + new.get(name, 0)
                changed.append({"subject": subject, "name": name, "value": round(value, 9)})
        self._upsert(tallies, changed, "value")
        self._upsert(experiences, [{"key": key, "counts": counts}], "counts")

    def clear(self) -> None:
        for table in (entries, postings, experiences, tallies):
            self._delete(table)
        self.size = self.words = 0

    def _select(self, table: sa.Table, *columns: Any) -> Any:
        return sa.select(*columns).where(table.c.space == self._id)

    def _among(self, query: Any, column: Any, values: Collection[Any]) -> Iterator[Any]:
        query = query.where(column.in_(sa.bindparam("among", expanding=True)))
        for batch in _batches(values):
            yield from self._connection.execute(query, {"among": batch}).all()

    def _delete(self, table: sa.Table, *conditions: Any) -> None:
        self._connection.execute(table.delete().where(table.c.space == self._id, *conditions))

    def _upsert(self, table: sa.Table, values: list[dict[str, Any]], column: str) -> None:
        if values:
            insert = _insert(self._connection, table).values(space=self._id)
            changes = {column: insert.excluded[column]}
            statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
            self._connection.execute(statement, values)


@contextmanager
def open_namespace(database: Database, name: str, *, write: bool = False) -> Iterator[Namespace]:
    with database.transaction(write=write) as connection:
        query = spaces.select().where(spaces.c.name == name)
        row = connection.execute(query.with_for_update() if write else query).first()
        if write and row is None:
            new = _insert(connection, spaces).values(name=name, entries=0, words=0, next=0)
            connection.execute(new.on_conflict_do_nothing())
            row = connection.execute(query.with_for_update()).first()
        yield (space := Namespace(connection, row))
        if write:
            sizes = {"entries": space.size, "words": space.words, "next": space.next}
            connection.execute(spaces.update().where(spaces.c.name == name).values(sizes))


def namespace_names(database: Database) -> list[str]:
    with database.transaction() as connection:
        return list(connection.scalars(sa.select(spaces.c.name).order_by(spaces.c.name)))


def _insert(connection: sa.Connection, table: sa.Table) -> Any:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def _batches(values: Iterable[T]) -> Iterator[list[T]]:
    listed = list(values)
    return (listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH))
