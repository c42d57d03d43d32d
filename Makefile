PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BENCHMARKS := opening editing anchors grids crowds "scan --ten-times" loading mosaic evaluating learning browser

.PHONY: run test test-lowest lint bench reference pictures ultralytics transforms

run: $(VENV)/.installed
	$(BIN)/inspector $(ARGS)

# The two workers fill the cores, and idle BLAS and PyTorch threads would spin on them.
test: $(VENV)/.installed-test
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The core tests, on the lowest version of each dependency that pyproject.toml allows.
CORE := tests/structures tests/steps tests/test_golden.py tests/datasets/test_cases.py \
  tests/datasets/test_dataset.py tests/datasets/test_frames.py tests/checks/test_check.py \
  tests/evaluation/test_evaluation.py tests/cli/test_main.py
test-lowest: $(VENV)-lowest/.installed
	OMP_NUM_THREADS=1 $(VENV)-lowest/bin/pytest -n 2 --dist loadfile --quiet $(or $(ARGS),$(CORE))

lint: $(VENV)/.installed-lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: $(VENV)/.installed-test $(VENV)/.installed-bench
	set -e; for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name; done

reference: $(VENV)/.installed
	$(BIN)/python -m docs.reference

pictures: $(VENV)/.installed-test
	$(BIN)/python -m docs.pictures

# Ask Ultralytics itself again, and compare. The two older releases have other rules for candidates.
ultralytics: $(VENV)/.installed-test $(VENV)/.installed-bench
	$(BIN)/python tests/reference/ultralytics_peer.py
	set -e; for release in 8.3.250 8.4.60; do \
	  $(BIN)/pip install --upgrade --no-deps --target $(VENV)/ultralytics-$$release ultralytics==$$release; \
	  PYTHONPATH=$(VENV)/ultralytics-$$release $(BIN)/python tests/reference/ultralytics_peer.py candidates; \
	done
	$(BIN)/python -m tests.reference.ultralytics_assigner
	$(BIN)/pytest tests/trainers tests/pipeline/test_task_aligned.py

# Record again what the libraries of transforms and RF-DETR serve, and compare.
transforms: $(VENV)/.installed-test $(VENV)/.installed-bench
	$(BIN)/pip install rfdetr==1.13.0 transformers==5.27.1
	$(BIN)/python -m tests.reference.transforms_peer
	$(BIN)/pytest tests/trainers/test_transforms.py

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --editable .
	touch $@

$(VENV)-lowest/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)",/\1==\2/p' $< > $(@D)/lowest.txt
	$(@D)/bin/pip install --quiet --no-compile --requirement $(@D)/lowest.txt --editable . \
	  hypothesis pytest pytest-xdist
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --editable ".[$*]"
	touch $@
