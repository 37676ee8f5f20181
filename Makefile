PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test benchmark docs

run: .venv/installed
	$(BIN)/neurosim run rodd2004

test: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --dist worksteal

benchmark: .venv/installed-benchmarks
	$(BIN)/python -m benchmarks

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

.venv/installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
