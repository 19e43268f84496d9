# Needs Python 3.11 or later. Everything else goes into ./.venv.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

export PATH := $(BIN):$(PATH)
# Each stage is a new process: without bytecode, each would compile what it imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run setup test lint

run: setup ## the whole pipeline, on the sources in params.yaml
	@git rev-parse --git-dir >/dev/null 2>&1 || git init --quiet
	"$(BIN)/dvc" repro

setup: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pestflow needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile -r requirements.lock
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	@# On all cores, where pip uses one. A few packages ship files that are not meant to compile.
	@"$(BIN)/python" -W ignore -m compileall -qq -j 0 -x '/tests?/' .venv/lib || true
	@touch $@

test: setup
	"$(BIN)/pytest" $(TESTS)

lint: setup
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/mypy"
