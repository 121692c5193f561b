PYTHON ?= python3
SOURCE ?= examples/word_problems.csv
# More flags for the sweep, as in: make run ARGS="--max-minutes 5"
ARGS ?=
# The release that the embedded engine's figures were measured on.
TORCH ?= torch==2.13.0
# More than two cores' worth, since many tests spend part of their time waiting for a timeout or a retry.
WORKERS ?= 4
BIN := .venv/bin

.PHONY: run test lint

run: .venv/.installed
	$(BIN)/python -m sweeps.optimal_steps "$(SOURCE)" $(ARGS)

# Without bytecode, each process that a test starts would compile the source again.
test: .venv/.installed .venv/instructor
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses=$(WORKERS) --dist=worksteal

lint: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[lint]"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stepdial needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv. This takes a few minutes, once."
	$(BIN)/python -m pip install --quiet "$(TORCH)" --editable ".[local,postgres,test]"
	@touch $@

# The recorder is tested with Instructor, whose pins would hold back packages that stepdial itself uses.
.venv/instructor: | .venv/.installed
	$(BIN)/python -m pip install --quiet --target $@ instructor
