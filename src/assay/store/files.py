"""The files that went with questions. Each is stored once, for as long as any run uses it."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from assay.core.attached import AttachedFile
from assay.core.errors import StoreError
from assay.core.keys import masked
from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.tables import file_uses, files

# In PostgreSQL, it keeps a file from being freed while another run is taking it up.
FILES_LOCK = int.from_bytes(b"assayf")


def keep_files(lease: Lease, kept: Iterable[AttachedFile]) -> None:
    """One that is there already is not read."""
    by_digest = {each.digest: each for each in kept}
    with lease.transaction() as connection:
        if is_shared := connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock_shared(FILES_LOCK)))
        insert = postgresql.insert if is_shared else sqlite.insert
        known = sa.select(files.c.digest).where(files.c.digest.in_(by_digest))
        # In one order, so that two writers cannot each wait for the other.
        for digest in sorted(by_digest.keys() - set(connection.scalars(known))):
            row = {"digest": digest, "data": _stored(by_digest[digest])}
            connection.execute(insert(files).on_conflict_do_nothing(), row)
        uses = [{"run_id": lease.run_id, "digest": each} for each in by_digest]
        connection.execute(insert(file_uses).on_conflict_do_nothing(), uses)


def stored_bytes(database: Database, digest: str) -> bytes:
    with database.transaction() as connection:
        data = connection.scalar(sa.select(files.c.data).where(files.c.digest == digest))
    if data is None:
        raise StoreError(f"The file {digest[:12]} is no longer in the store at {database.name}.")
    return bytes(data)


def has_file(database: Database, digest: str) -> bool:
    with database.transaction() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(files.c.digest == digest))))


def _stored(file: AttachedFile) -> bytes:
    """Keys are kept out of a text file, as they are out of all other text."""
    return masked(file.read().decode()).encode() if file.facts.kind == "text" else file.read()
