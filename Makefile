PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := opening anchors grids "scan --ten-times" loading browser

.PHONY: run test lint bench reference pictures

run: $(VENV)/.installed
	$(BIN)/inspector $(ARGS)

test: $(VENV)/.installed-test
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-test $(VENV)/.installed-bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

reference: $(VENV)/.installed
	$(BIN)/python -m docs.reference

pictures: $(VENV)/.installed-test
	$(BIN)/python -m docs.pictures

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --editable ".[$*]"
	touch $@
