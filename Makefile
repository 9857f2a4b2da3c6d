PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run test lint acceptance bench coverage contrasts accuracy tolerance soak openapi constraints

run: $(VENV)/.service  ## Serve on 127.0.0.1:8000, with the example loaded
	$(BIN)/locallogit serve --demo

test: $(VENV)/.test  ## A file's tests share their servers, so one worker runs them all
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

acceptance: $(VENV)/.test  ## Black-box cases with answers from R; needs ../shared
	$(BIN)/python -m tests.acceptance

# Both sides run on the BLAS kernels that suit the processor.
bench: $(VENV)/.test $(VENV)/.bench  ## Timings beside the peers; needs R and wrk. ONLY=name picks some, and ONLY=ebm the slowest
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m tests.benchmarks.speed $(ONLY)

# R's answers are kept in build/peer-cache, or in the folder that PEER_CACHE names.
coverage accuracy: $(VENV)/.test  ## Coverage and log loss beside the peers; needs R. ONLY="wide additive" and RUNS=10 do less
	$(BIN)/python -m tests.benchmarks.$@ $(ONLY) $(if $(RUNS),--runs $(RUNS))

tolerance: $(VENV)/.test  ## Surfaces' errors
	$(BIN)/python -m tests.benchmarks.$@

soak: $(VENV)/.test  ## Memory under load, on SQLite and on PostgreSQL. ONLY=postgres and MINUTES=2 do less
	$(BIN)/python -m tests.benchmarks.$@ $(ONLY) $(if $(MINUTES),--minutes $(MINUTES))

contrasts: $(VENV)/.test  ## Coverage of the intervals of contrasts and of recalibrated models
	$(BIN)/python -m tests.benchmarks.contrasts
	$(BIN)/python -m tests.benchmarks.recalibration

openapi: $(VENV)/.service
	$(BIN)/python -m locallogit.api.reference > openapi.md

constraints: $(VENV)/.lint  ## Pin the newest versions that suit every supported Python
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --fork-strategy fewest --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("locallogit needs Python 3.11 or newer: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.service: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
