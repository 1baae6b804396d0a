"""A job can hand its questions to workers, and keeps its report."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("assay_runs", sa.Column("report", sa.Text))
    op.create_table(
        "assay_briefs",
        sa.Column("job", sa.String(64), primary_key=True),
        sa.Column("brief", sa.Text, nullable=False),
        sa.Column("spent", sa.Text, nullable=False),
    )
    op.create_table(
        "assay_orders",
        sa.Column("id", sa.String(64), primary_key=True),
        sa.Column("job", sa.String(64), nullable=False, index=True),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("request", sa.Text),
        sa.Column("result", sa.Text),
        sa.Column("held_calls", sa.Integer, nullable=False),
        sa.Column("held_tokens", sa.BigInteger, nullable=False),
        sa.Column("held_usd", sa.Double, nullable=False),
    )
