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
	created_at DOUBLE PRECISION NOT NULL,
	updated_at DOUBLE PRECISION NOT NULL,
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
	key VARCHAR(32) NOT NULL,
	digest VARCHAR(32) NOT NULL,
	kind VARCHAR(16) NOT NULL,
	status VARCHAR(16) NOT NULL,
	path TEXT NOT NULL,
	tags TEXT NOT NULL,
	started_at DOUBLE PRECISION NOT NULL,
	finished_at DOUBLE PRECISION,
	cost_usd DOUBLE PRECISION,
	charged_usd DOUBLE PRECISION,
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
	id SERIAL NOT NULL,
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
	vector BYTEA,
	PRIMARY KEY (space, number)
);

CREATE UNIQUE INDEX assay_entries_id ON assay_entries (space, id);

CREATE INDEX assay_entries_kind ON assay_entries (space, kind, embedder);

CREATE TABLE assay_postings (
	space INTEGER NOT NULL,
	key BIGINT NOT NULL,
	block INTEGER NOT NULL,
	records BYTEA NOT NULL,
	PRIMARY KEY (space, key, block)
);

CREATE TABLE assay_experiences (
	space INTEGER NOT NULL,
	key VARCHAR(64) NOT NULL,
	counts TEXT NOT NULL,
	PRIMARY KEY (space, key)
);

CREATE TABLE assay_tallies (
	space INTEGER NOT NULL,
	subject TEXT NOT NULL,
	name TEXT NOT NULL,
	value DOUBLE PRECISION NOT NULL,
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
	seen_at DOUBLE PRECISION NOT NULL,
	request TEXT,
	result TEXT,
	held_calls INTEGER NOT NULL,
	held_tokens BIGINT NOT NULL,
	held_usd DOUBLE PRECISION NOT NULL,
	PRIMARY KEY (id)
);

CREATE INDEX ix_assay_orders_job ON assay_orders (job);

