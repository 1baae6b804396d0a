# Each target sets up what it needs in .venv.
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/pip install -qq

# Without the cache, each new interpreter in the tests would compile Assay and pytest's plugins.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint install

demo: install
	$(BIN)/assay solve --tests examples/test_unique.py --seed 1 -v \
		"Write a Python function unique(items) that returns a list of the items without duplicates."

# The tests fill every core, where torch's and NumPy's own threads would only spin. One process more
# than there are cores uses the time that a test spends waiting.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --dist worksteal \
		-n $$($(BIN)/python -c 'import os; print(min(os.cpu_count() + 1, 4))')

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.local

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Assay needs Python 3.11 or newer: make PYTHON=/path/to/it" >&2; exit 2; }
	$(PYTHON) -m venv .venv

# Left to itself pip takes the newest torch, on Linux a CUDA build of several GB. If it can find a
# CPU build on disk, that goes in first.
.venv/.local: pyproject.toml | $(BIN)/pip
	@cpu=$$($(BIN)/pip install --no-index --no-deps --dry-run 'torch>=2.13' 2>/dev/null \
		| sed -n 's/^Would install torch-\(.*+cpu\)$$/torch==\1/p'); \
	echo "Installing Assay $${cpu:+with $$cpu }into .venv; this takes a few minutes."; \
	test -z "$$cpu" || $(BIN)/pip install -qq --no-deps $(PIP_FLAGS) $$cpu
	@$(INSTALL) -e '.[local]'
	@touch $@

.venv/.dev: .venv/.local
	$(INSTALL) -e '.[local,anthropic,bedrock,embed,google,mcp,otel,parquet,pdf,postgres,temporal,dev]'
	@touch $@
