"""Long texts are stored as chunks that runs share, and a commit in PostgreSQL leaves a receipt."""

import sqlalchemy as sa
from alembic import op

from assay.store.chunks import SHORTEST_TEXT, compressed, cut

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "assay_chunks",
        sa.Column("digest", sa.String(22), primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "assay_chunk_uses",
        sa.Column("run_id", sa.String(64), primary_key=True),
        sa.Column("digest", sa.String(22), primary_key=True, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "assay_receipts",
        sa.Column("connection", sa.String(32), primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("written_at", sa.Double, nullable=False),
    )
    _cut_up(op.get_bind(), "assay_runs", ["id"], ["recipe", "result"])
    _cut_up(op.get_bind(), "assay_steps", ["run_id", "seq"], ["input", "output"])


def _cut_up(connection: sa.Connection, name: str, keys: list[str], columns: list[str]) -> None:
    """It holds one row's texts at a time. The first of the `keys` names the run."""
    table = sa.table(name, *map(sa.column, [*keys, *columns]))
    key = [table.c[each] for each in keys]
    size = sa.func.octet_length if connection.dialect.name == "postgresql" else sa.func.length
    is_long = sa.or_(*(size(table.c[each]) >= SHORTEST_TEXT for each in columns))
    long_rows = sa.select(*key).where(is_long).order_by(*key).limit(500)
    this = [each == sa.bindparam(f"of_{each.name}") for each in key]
    read, write = sa.select(*(table.c[each] for each in columns)).where(*this), table.update()
    write, query = write.where(*this), long_rows
    while found := connection.execute(query).all():
        for row in found:
            place = {f"of_{name}": value for name, value in zip(keys, row, strict=True)}
            texts = connection.execute(read, place).mappings().one()
            short = {it: _reference(connection, row[0], text) for it, text in texts.items()}
            connection.execute(write, place | short)
        query = long_rows.where(sa.tuple_(*key) > sa.tuple_(*found[-1]))


_KNOWN = sa.text(
    "SELECT digest, EXISTS (SELECT 1 FROM assay_chunk_uses AS u WHERE u.run_id = :run"
    " AND u.digest = c.digest) FROM assay_chunks AS c WHERE digest IN :digests"
).bindparams(sa.bindparam("digests", expanding=True))
_ADD = sa.text("INSERT INTO assay_chunks (digest, data) VALUES (:digest, :data)")
_USE = sa.text("INSERT INTO assay_chunk_uses (run_id, digest) VALUES (:run, :digest)")


def _reference(connection: sa.Connection, run_id: str, text: str | None) -> str | None:
    if text is None or len(text) < SHORTEST_TEXT:
        return text
    reference, chunks = cut(text)
    digests = sorted(chunks)
    for start in range(0, len(digests), 2000):
        some = digests[start : start + 2000]
        found = connection.execute(_KNOWN, {"run": run_id, "digests": some})
        is_used: dict[str, bool] = dict(found.all())
        if new := [each for each in some if each not in is_used]:
            connection.execute(_ADD, [{"digest": it, "data": compressed(chunks[it])} for it in new])
        if unused := [each for each in some if not is_used.get(each)]:
            connection.execute(_USE, [{"run": run_id, "digest": each} for each in unused])
    return reference
