CREATE TABLE assay_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT assay_version_pkc PRIMARY KEY (version_num)
);

CREATE TABLE assay_runs (
	id VARCHAR(64) NOT NULL,
	status VARCHAR(16) NOT NULL,
	epoch INTEGER NOT NULL,
	host TEXT NOT NULL,
	pid INTEGER NOT NULL,
	created_at DOUBLE NOT NULL,
	updated_at DOUBLE NOT NULL,
	meta TEXT NOT NULL,
	limits TEXT NOT NULL,
	recipe TEXT,
	result TEXT,
	error TEXT,
	PRIMARY KEY (id)
);

CREATE INDEX ix_assay_runs_created_at ON assay_runs (created_at);

CREATE TABLE assay_steps (
	run_id VARCHAR(64) NOT NULL,
	seq INTEGER NOT NULL,
	"key" VARCHAR(32) NOT NULL,
	digest VARCHAR(32) NOT NULL,
	kind VARCHAR(16) NOT NULL,
	status VARCHAR(16) NOT NULL,
	path TEXT NOT NULL,
	tags TEXT NOT NULL,
	started_at DOUBLE NOT NULL,
	finished_at DOUBLE,
	cost_usd DOUBLE,
	charged_usd DOUBLE,
	calls INTEGER NOT NULL,
	unmetered_calls INTEGER NOT NULL,
	lost_calls INTEGER NOT NULL,
	input_tokens BIGINT NOT NULL,
	output_tokens BIGINT NOT NULL,
	cached_tokens BIGINT NOT NULL,
	charged_tokens BIGINT NOT NULL,
	input TEXT,
	output TEXT,
	PRIMARY KEY (run_id, seq),
	CONSTRAINT assay_steps_run FOREIGN KEY(run_id) REFERENCES assay_runs (id)
);

CREATE TABLE assay_spaces (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	entries BIGINT NOT NULL,
	words BIGINT NOT NULL,
	next BIGINT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (name)
);

CREATE TABLE assay_entries (
	space INTEGER NOT NULL,
	number INTEGER NOT NULL,
	id VARCHAR(32) NOT NULL,
	kind VARCHAR(16) NOT NULL,
	data TEXT NOT NULL,
	embedder TEXT,
	vector BLOB,
	PRIMARY KEY (space, number)
);

CREATE UNIQUE INDEX assay_entries_id ON assay_entries (space, id);

CREATE INDEX assay_entries_kind ON assay_entries (space, kind, embedder);

CREATE TABLE assay_postings (
	space INTEGER NOT NULL,
	"key" BIGINT NOT NULL,
	block INTEGER NOT NULL,
	records BLOB NOT NULL,
	PRIMARY KEY (space, "key", block)
)
 WITHOUT ROWID;

CREATE TABLE assay_experiences (
	space INTEGER NOT NULL,
	"key" VARCHAR(64) NOT NULL,
	counts TEXT NOT NULL,
	PRIMARY KEY (space, "key")
);

CREATE TABLE assay_tallies (
	space INTEGER NOT NULL,
	subject TEXT NOT NULL,
	name TEXT NOT NULL,
	value DOUBLE NOT NULL,
	PRIMARY KEY (space, subject, name)
);

ALTER TABLE assay_runs ADD COLUMN job VARCHAR(64);

CREATE INDEX ix_assay_runs_job ON assay_runs (job);

ALTER TABLE assay_runs ADD COLUMN report TEXT;

CREATE TABLE assay_briefs (
	job VARCHAR(64) NOT NULL,
	brief TEXT NOT NULL,
	spent TEXT NOT NULL,
	PRIMARY KEY (job)
);

CREATE TABLE assay_orders (
	id VARCHAR(64) NOT NULL,
	job VARCHAR(64) NOT NULL,
	attempt INTEGER NOT NULL,
	seen_at DOUBLE NOT NULL,
	request TEXT,
	result TEXT,
	held_calls INTEGER NOT NULL,
	held_tokens BIGINT NOT NULL,
	held_usd DOUBLE NOT NULL,
	PRIMARY KEY (id)
);

CREATE INDEX ix_assay_orders_job ON assay_orders (job);

CREATE TABLE assay_files (
	digest VARCHAR(64) NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (digest)
);

CREATE TABLE assay_file_uses (
	run_id VARCHAR(64) NOT NULL,
	digest VARCHAR(64) NOT NULL,
	PRIMARY KEY (run_id, digest)
);

CREATE INDEX ix_assay_file_uses_digest ON assay_file_uses (digest);

ALTER TABLE assay_runs ADD COLUMN verdict VARCHAR(16);

ALTER TABLE assay_runs ADD COLUMN words TEXT;

ALTER TABLE assay_runs ADD COLUMN spent TEXT;

ALTER TABLE assay_runs ADD COLUMN setup TEXT;

CREATE INDEX assay_runs_listed ON assay_runs (job, created_at, status, verdict);

CREATE TABLE assay_rows (
	job VARCHAR(64) NOT NULL,
	number INTEGER NOT NULL,
	run_id VARCHAR(64),
	status VARCHAR(16) NOT NULL,
	draw BIGINT NOT NULL,
	tokens BIGINT NOT NULL,
	answer_digest VARCHAR(32) NOT NULL,
	confidence DOUBLE,
	cost_usd DOUBLE,
	sorted_answer TEXT NOT NULL,
	words TEXT NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (job, number)
);

CREATE INDEX assay_rows_run ON assay_rows (run_id);

CREATE INDEX assay_rows_status ON assay_rows (job, status, draw);

CREATE TABLE assay_labels (
	run_id VARCHAR(64) NOT NULL,
	"key" VARCHAR(64) NOT NULL,
	job VARCHAR(64),
	answer_digest VARCHAR(32) NOT NULL,
	source VARCHAR(16) NOT NULL,
	correct BOOLEAN NOT NULL,
	labelled_at DOUBLE NOT NULL,
	data TEXT NOT NULL,
	PRIMARY KEY (run_id, "key")
);

CREATE INDEX ix_assay_labels_job ON assay_labels (job);

CREATE TABLE assay_reports (
	job VARCHAR(64) NOT NULL,
	number INTEGER NOT NULL,
	created_at DOUBLE NOT NULL,
	spent TEXT,
	total TEXT,
	summary TEXT,
	page TEXT NOT NULL,
	PRIMARY KEY (job, number)
);

CREATE TABLE assay_chunks (
	digest VARCHAR(22) NOT NULL,
	data BLOB NOT NULL,
	PRIMARY KEY (digest)
);

CREATE TABLE assay_chunk_uses (
	run_id VARCHAR(64) NOT NULL,
	digest VARCHAR(22) NOT NULL,
	PRIMARY KEY (run_id, digest)
)
 WITHOUT ROWID;

CREATE INDEX ix_assay_chunk_uses_digest ON assay_chunk_uses (digest);

CREATE TABLE assay_receipts (
	connection VARCHAR(32) NOT NULL,
	number BIGINT NOT NULL,
	written_at DOUBLE NOT NULL,
	PRIMARY KEY (connection)
);

