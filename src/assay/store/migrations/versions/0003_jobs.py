"""A run can be a member of a job, such as a batch."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("assay_runs", sa.Column("job", sa.String(64)))
    op.create_index("ix_assay_runs_job", "assay_runs", ["job"])
