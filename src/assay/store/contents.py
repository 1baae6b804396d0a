"""What runs share by its digest: files, and the chunks of long texts.

Each is stored once, with a row for every run that uses it, and goes with the last of those.
"""

from collections.abc import Callable, Collection

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from assay.store import tables

# In PostgreSQL, it keeps anything from being freed while another run is taking it up.
_LOCK = int.from_bytes(b"assayf")
_AT_ONCE = 2000


class SharedContents:
    """A table of data by digest, and the table of its `uses`."""

    def __init__(self, table: sa.Table, uses: sa.Table) -> None:
        self.table, self.uses = table, uses
        own = sa.exists().where(uses.c.digest == table.c.digest, uses.c.run_id == _RUN)
        self._known = sa.select(table.c.digest, own).where(table.c.digest.in_(_DIGESTS))
        self._inserts = {
            name: [insert(each).on_conflict_do_nothing() for each in (table, uses)]
            for name, insert in (("postgresql", postgresql.insert), ("sqlite", sqlite.insert))
        }

    def keep(
        self,
        connection: sa.Connection,
        run_id: str,
        digests: Collection[str],
        data_of: Callable[[str], bytes],
    ) -> None:
        """`data_of` is asked only for what is not there yet."""
        if connection.dialect.name == "postgresql":
            connection.execute(_SHARE_LOCK)
        add, use = self._inserts[connection.dialect.name]
        ordered = sorted(digests)  # so that two writers cannot each wait for the other
        for start in range(0, len(ordered), _AT_ONCE):
            some = ordered[start : start + _AT_ONCE]
            found = connection.execute(self._known, {"run": run_id, "digests": some})
            is_used = dict(found.all())
            if new := [each for each in some if each not in is_used]:
                connection.execute(add, [{"digest": it, "data": data_of(it)} for it in new])
            if unused := [each for each in some if not is_used.get(each)]:
                connection.execute(use, [{"run_id": run_id, "digest": it} for it in unused])

    def free(self, connection: sa.Connection, doomed: Collection[str] | sa.Select[str]) -> None:
        """Delete the uses of these runs, and all that no other run uses."""
        uses, others = self.uses, self.uses.alias()
        theirs = sa.select(uses.c.digest).where(uses.c.run_id.in_(doomed))
        if connection.scalar(theirs.limit(1)) is None:
            return
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_LOCK)))
        digest = self.table.c.digest
        needed = sa.exists().where(others.c.digest == digest, others.c.run_id.not_in(doomed))
        connection.execute(self.table.delete().where(digest.in_(theirs), ~needed))
        connection.execute(uses.delete().where(uses.c.run_id.in_(doomed)))


_RUN, _DIGESTS = sa.bindparam("run", type_=sa.String), sa.bindparam("digests", type_=sa.String)
_SHARE_LOCK = sa.select(sa.func.pg_advisory_xact_lock_shared(_LOCK))

FILES = SharedContents(tables.files, tables.file_uses)
CHUNKS = SharedContents(tables.chunks, tables.chunk_uses)
