PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt
# pip would compile on one core, and the libraries' tests too. Kedro's templates fail, harmlessly.
COMPILE := $(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib || true

.PHONY: run test lint viz docs benchmarks

run: .venv/run.installed  ## Choose which variables of the bundled sample to keep
	$(BIN)/kedro run --pipeline=selection

test: lint  ## Every check that CI makes
	$(BIN)/pytest --numprocesses=auto --dist=loadfile --cov --durations=10

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

viz: .venv/dev.installed  ## Browse the pipelines in Kedro-Viz
	$(BIN)/kedro viz run

docs: .venv/dev.installed  ## Write docs/parameters.md from the parameter models
	$(BIN)/python docs/parameters.py

benchmarks: .venv/dev.installed
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[grib,codecs]"
	@$(COMPILE)
	@touch $@

.venv/dev.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[dev]"
	@$(COMPILE)
	@touch $@ .venv/run.installed
