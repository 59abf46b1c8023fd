PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.hardist
	$(BIN)/hardist demo

test: .venv/.hardist-test
	$(BIN)/pytest -n 3

lint: .venv/.hardist-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.hardist: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

# The same with an extra: .hardist-test, .hardist-dev.
.venv/.hardist-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
