# Each target builds the environment that it needs in $(VENV). Choose the interpreter with PYTHON=...

VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS)

# DGL has wheels for these Pythons only.
CANDIDATES = python3.11 python3.10 python3.12 python3 python \
	$(wildcard $(foreach version,3.11 3.10 3.12,$(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/$(version).*/bin/python))
SUITABLE := import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))

.PHONY: demo test test-lowest lint install clean

demo: $(VENV)/.installed
	$(BIN)/hvgae train example -o demo/run --target uses --force
	$(BIN)/hvgae eval demo/run
	$(BIN)/hvgae predict demo/run --source 'Rustic tofu dumplings' --top-k 3 --why
	$(BIN)/hvgae report demo/run -o demo/report.html

# Two workers share the cores, so idle OpenMP threads must sleep and not spin.
test: $(VENV)/.installed-dev
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

# Python 3.10 or 3.11, with every dependency at the floor that pyproject.toml declares.
test-lowest: build/lowest.txt
	$(MAKE) test VENV=build/venv-lowest CONSTRAINTS=$<

build/lowest.txt: pyproject.toml
	@mkdir -p build
	sed -nE "/>= '3.12'/d; "'s/^    "([a-z0-9-]+)>=([0-9.]+).*/\1==\2/p' $< > $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.installed

clean:
	rm -rf demo build dist

$(BIN)/python:
	@for python in $(or $(PYTHON),$(CANDIDATES)); do \
		if $$python -c '$(SUITABLE)' 2>/dev/null; then \
			echo "$$python -m venv $(VENV)"; \
			$$python -m venv $(VENV) || { rm -f $@; exit 1; }; \
			exit 0; \
		fi; \
	done; \
	echo "hvgae needs Python 3.10, 3.11 or 3.12, as DGL has no wheel for others. Install 3.11, then run: make PYTHON=/path/to/python3.11" >&2; \
	exit 1

$(VENV)/.installed: pyproject.toml setup.py $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
