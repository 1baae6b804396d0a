"""A job keeps the report of each of its starts. The one that it had becomes its first."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "assay_reports",
        sa.Column("job", sa.String(64), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("spent", "total", "summary")),
        sa.Column("page", sa.Text, nullable=False),
    )
    op.execute(
        "INSERT INTO assay_reports (job, number, created_at, page) "
        "SELECT id, 1, updated_at, report FROM assay_runs WHERE report IS NOT NULL"
    )
    op.execute("UPDATE assay_runs SET report = NULL WHERE report IS NOT NULL")
