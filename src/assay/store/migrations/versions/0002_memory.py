"""Memory: entries, their index, and what verified runs have taught."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    def space() -> sa.Column[int]:
        return sa.Column("space", sa.Integer, primary_key=True, autoincrement=False)

    op.create_table(
        "assay_spaces",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("entries", "words", "next")),
    )
    op.create_table(
        "assay_entries",
        space(),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("data", sa.Text, nullable=False),
        sa.Column("embedder", sa.Text),
        sa.Column("vector", sa.LargeBinary),
        sa.Index("assay_entries_id", "space", "id", unique=True),
        sa.Index("assay_entries_kind", "space", "kind", "embedder"),
    )
    op.create_table(
        "assay_postings",
        space(),
        sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("block", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("records", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "assay_experiences",
        space(),
        sa.Column("key", sa.String(64), primary_key=True),
        sa.Column("counts", sa.Text, nullable=False),
    )
    op.create_table(
        "assay_tallies",
        space(),
        *(sa.Column(name, sa.Text, primary_key=True) for name in ("subject", "name")),
        sa.Column("value", sa.Double, nullable=False),
    )
