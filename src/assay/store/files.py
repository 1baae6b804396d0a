"""The files that went with questions. Each is stored once, for as long as any run uses it."""

from collections.abc import Iterable

import sqlalchemy as sa

from assay.core.attached import AttachedFile
from assay.core.errors import StoreError
from assay.core.keys import masked
from assay.store.contents import FILES
from assay.store.database import Database
from assay.store.runs import Lease
from assay.store.tables import files


def keep_files(lease: Lease, kept: Iterable[AttachedFile]) -> None:
    """One that is there already is not read."""
    by_digest = {each.digest: each for each in kept}
    with lease.transaction() as connection:
        for digest in sorted(by_digest):  # so that one file at a time is in memory
            FILES.keep(connection, lease.run_id, [digest], lambda it: _stored(by_digest[it]))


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
