"""Runs can be filtered and searched, a batch lists its rows, and people's labels are kept."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("assay_runs", sa.Column("verdict", sa.String(16)))
    for name in ("words", "spent", "setup"):
        op.add_column("assay_runs", sa.Column(name, sa.Text))
    op.create_index("assay_runs_listed", "assay_runs", ["job", "created_at", "status", "verdict"])
    op.create_table(
        "assay_rows",
        sa.Column("job", sa.String(64), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("run_id", sa.String(64)),
        sa.Column("status", sa.String(16), nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("draw", "tokens")),
        sa.Column("answer_digest", sa.String(32), nullable=False),
        *(sa.Column(name, sa.Double) for name in ("confidence", "cost_usd")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("sorted_answer", "words", "data")),
        sa.Index("assay_rows_status", "job", "status", "draw"),
        sa.Index("assay_rows_run", "run_id"),
    )
    op.create_table(
        "assay_labels",
        *(sa.Column(name, sa.String(64), primary_key=True) for name in ("run_id", "key")),
        sa.Column("job", sa.String(64), index=True),
        sa.Column("answer_digest", sa.String(32), nullable=False),
        sa.Column("source", sa.String(16), nullable=False),
        sa.Column("correct", sa.Boolean, nullable=False),
        sa.Column("labelled_at", sa.Double, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )
