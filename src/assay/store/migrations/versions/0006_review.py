"""Runs can be filtered and searched, a batch lists its rows, and people's labels are kept."""

import json
import re
import unicodedata
from typing import Any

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
    _fill_in_runs(op.get_bind())


def _fill_in_runs(connection: sa.Connection) -> None:
    names = "id", "job", "status", "meta", "result", "error", "verdict", "words"
    runs = sa.table("assay_runs", *map(sa.column, names))
    update = runs.update().where(runs.c.id == sa.bindparam("of_run"))
    query, last = runs.select().order_by(runs.c.id).limit(100), ""
    while found := connection.execute(query.where(runs.c.id > last)).all():
        connection.execute(update, [_listed(each) for each in found])
        last = found[-1].id


def _listed(run: Any) -> dict[str, Any]:
    meta, result, error = (json.loads(it or "null") for it in (run.meta, run.result, run.error))
    is_outcome = isinstance(result, dict) and {"answer", "stop_reason", "status"} <= result.keys()
    said: dict[str, Any] = {}
    if run.status == "finished" and run.job:
        said = result or ({"status": "not asked"} if "strategy" in meta else {})
        if meta.get("strategy") == "sampling" and said["status"] == "failed":
            said["status"] = "sampled"
    elif run.status == "finished" and is_outcome and meta["name"] == "solve":
        said = result
    texts = [run.id, *(meta.get(each) for each in ("name", "strategy", "description"))]
    texts += meta["tags"] if isinstance(meta.get("tags"), dict) else []
    texts += [said.get("short_answer") or said.get("answer"), error or said.get("error")]
    words = re.sub("[\0\ud800-\udfff]", " ", "\n".join(str(it)[:10_000] for it in texts if it))
    return {
        "of_run": run.id,
        "verdict": said.get("status"),
        "words": unicodedata.normalize("NFKC", words).casefold(),
    }
