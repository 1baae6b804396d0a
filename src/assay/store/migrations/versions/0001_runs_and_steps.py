"""Runs and their steps."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "assay_runs",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("updated_at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("meta", "limits")),
        *(sa.Column(name, sa.Text) for name in ("recipe", "result", "error")),
    )
    op.create_table(
        "assay_steps",
        sa.Column(
            "run_id",
            sa.String(64),
            sa.ForeignKey("assay_runs.id", name="assay_steps_run"),
            primary_key=True,
        ),
        sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.String(32), nullable=False) for name in ("key", "digest")),
        *(sa.Column(name, sa.String(16), nullable=False) for name in ("kind", "status")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("path", "tags")),
        sa.Column("started_at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("finished_at", "cost_usd", "charged_usd")),
        *(
            sa.Column(name, sa.Integer, nullable=False)
            for name in ("calls", "unmetered_calls", "lost_calls")
        ),
        *(
            sa.Column(f"{name}_tokens", sa.BigInteger, nullable=False)
            for name in ("input", "output", "cached", "charged")
        ),
        *(sa.Column(name, sa.Text) for name in ("input", "output")),
    )
