"""The current schema. A change here needs a migration, and a new `VERSION`."""

import sqlalchemy as sa

from assay.store.json_columns import JsonText, LongJson

VERSION = "0008"
VERSION_TABLE = "assay_version"

metadata = sa.MetaData()

runs = sa.Table(
    "assay_runs",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("status", sa.String(16), nullable=False),
    # Raised by each resume. Only the holder of the current value may write to the run.
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("meta", JsonText, nullable=False),
    sa.Column("limits", JsonText, nullable=False),
    sa.Column("recipe", LongJson),
    sa.Column("result", LongJson),
    sa.Column("error", JsonText),
    sa.Column("job", sa.String(64), index=True),  # the run whose budget this one shares
    sa.Column("report", JsonText),  # always empty: `reports` has them
    sa.Column("verdict", sa.String(16)),  # the status of its answer, once it has ended with one
    sa.Column("words", sa.Text),  # what a search reads
    sa.Column("spent", JsonText),  # by a job that has ended, so that its steps need no adding up
    sa.Column("setup", JsonText),  # what a batch asks of each row, for its review
    sa.Index("assay_runs_listed", "job", "created_at", "status", "verdict"),
)

# The rows of a batch, as its latest start found them. `draw` is the order of the random audit.
rows = sa.Table(
    "assay_rows",
    metadata,
    sa.Column("job", sa.String(64), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("run_id", sa.String(64)),  # none if the row could not be read
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("draw", sa.BigInteger, nullable=False),
    sa.Column("answer_digest", sa.String(32), nullable=False),
    sa.Column("confidence", sa.Double),
    sa.Column("tokens", sa.BigInteger, nullable=False),
    sa.Column("cost_usd", sa.Double),
    sa.Column("sorted_answer", sa.Text, nullable=False),
    sa.Column("words", sa.Text, nullable=False),
    sa.Column("data", LongJson, nullable=False),
    sa.Index("assay_rows_status", "job", "status", "draw"),
    sa.Index("assay_rows_run", "run_id"),
)

# What a person said of an answer. `key` tells the answers of one run apart.
labels = sa.Table(
    "assay_labels",
    metadata,
    sa.Column("run_id", sa.String(64), primary_key=True),
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("job", sa.String(64), index=True),
    sa.Column("answer_digest", sa.String(32), nullable=False),
    sa.Column("source", sa.String(16), nullable=False),
    sa.Column("correct", sa.Boolean, nullable=False),
    sa.Column("labelled_at", sa.Double, nullable=False),
    sa.Column("data", JsonText, nullable=False),
)

# One report for each start of a comparison or a tuning that reached its end. Those from before
# format 0007 have only their time and their page.
reports = sa.Table(
    "assay_reports",
    metadata,
    sa.Column("job", sa.String(64), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),  # from 1
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("spent", JsonText),  # by that start
    sa.Column("total", JsonText),  # by the job until then
    sa.Column("summary", JsonText),  # for the job's page, with a `version`
    sa.Column("page", JsonText, nullable=False),  # as HTML
)

# One row for each try of each step.
steps = sa.Table(
    "assay_steps",
    metadata,
    sa.Column("run_id", sa.ForeignKey(runs.c.id, name="assay_steps_run"), primary_key=True),
    sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.String(32), nullable=False),
    sa.Column("digest", sa.String(32), nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("tags", JsonText, nullable=False),
    sa.Column("input", LongJson),
    sa.Column("output", LongJson),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    sa.Column("calls", sa.Integer, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cached_tokens", sa.BigInteger, nullable=False),
    sa.Column("cost_usd", sa.Double),
    sa.Column("unmetered_calls", sa.Integer, nullable=False),
    sa.Column("lost_calls", sa.Integer, nullable=False),
    sa.Column("charged_tokens", sa.BigInteger, nullable=False),
    sa.Column("charged_usd", sa.Double),
)

# A file that went with a question, under its SHA-256. It goes with the last run that uses it.
files = sa.Table(
    "assay_files",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

file_uses = sa.Table(
    "assay_file_uses",
    metadata,
    sa.Column("run_id", sa.String(64), primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True, index=True),
)

# A part of a long text, compressed, under its digest. It too goes with the last run that uses it.
chunks = sa.Table(
    "assay_chunks",
    metadata,
    sa.Column("digest", sa.String(22), primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

chunk_uses = sa.Table(
    "assay_chunk_uses",
    metadata,
    sa.Column("run_id", sa.String(64), primary_key=True),
    sa.Column("digest", sa.String(22), primary_key=True, index=True),
    sqlite_with_rowid=False,
)

# The latest commit of each connection to PostgreSQL, for one whose answer was lost to look up.
receipts = sa.Table(
    "assay_receipts",
    metadata,
    sa.Column("connection", sa.String(32), primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("written_at", sa.Double, nullable=False),
)

# These two hold a job only while it is with workers: what all need, and each question in hand.
briefs = sa.Table(
    "assay_briefs",
    metadata,
    sa.Column("job", sa.String(64), primary_key=True),
    sa.Column("brief", JsonText, nullable=False),
    sa.Column("spent", JsonText, nullable=False),
)

orders = sa.Table(
    "assay_orders",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("job", sa.String(64), nullable=False, index=True),
    sa.Column("attempt", sa.Integer, nullable=False),  # 0 until a worker claims it
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("request", JsonText),
    sa.Column("result", JsonText),
    sa.Column("held_calls", sa.Integer, nullable=False),
    sa.Column("held_tokens", sa.BigInteger, nullable=False),
    sa.Column("held_usd", sa.Double, nullable=False),
)

# A namespace of memory. Its writers take turns by locking this row.
spaces = sa.Table(
    "assay_spaces",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("entries", sa.BigInteger, nullable=False),
    sa.Column("words", sa.BigInteger, nullable=False),
    sa.Column("next", sa.BigInteger, nullable=False),  # an entry's number is never used again
)


def _space() -> sa.Column[int]:
    return sa.Column("space", sa.Integer, primary_key=True, autoincrement=False)


entries = sa.Table(
    "assay_entries",
    metadata,
    _space(),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("id", sa.String(32), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("data", JsonText, nullable=False),
    sa.Column("embedder", sa.Text),
    sa.Column("vector", sa.LargeBinary),
    sa.Index("assay_entries_id", "space", "id", unique=True),
    sa.Index("assay_entries_kind", "space", "kind", "embedder"),
)

# For each word, entity or embedder: packed records of the entries in one block that have it.
postings = sa.Table(
    "assay_postings",
    metadata,
    _space(),
    sa.Column("key", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("block", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("records", sa.LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# What each verified answer added to the tallies, so that it counts once and can be taken back.
experiences = sa.Table(
    "assay_experiences",
    metadata,
    _space(),
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("counts", JsonText, nullable=False),
)

tallies = sa.Table(
    "assay_tallies",
    metadata,
    _space(),
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("name", JsonText, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)
