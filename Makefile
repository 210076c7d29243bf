# Each target builds the environment that it needs in $(VENV). Choose the interpreter with PYTHON=...

VENV ?= .venv
CONSTRAINTS ?= constraints.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check $(PIP_OPTIONS) -c $(CONSTRAINTS)

# DGL has wheels for these Pythons only.
CANDIDATES = python3.11 $(FETCHED)/bin/python python3.12 python3 python \
	$(wildcard $(foreach version,3.11 3.12,$(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/$(version).*/bin/python))
SUITABLE := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 12))
WANTED := $(shell cat .python-version)
FETCHED := .python
MARKS ?= not slow

.PHONY: demo test test-all test-lowest lint install clean

demo: $(VENV)/.installed
	$(BIN)/hvgae train example -o demo/run --target uses --force
	$(BIN)/hvgae eval demo/run
	$(BIN)/hvgae predict demo/run --source 'Rustic tofu dumplings' --top-k 3 --why
	$(BIN)/hvgae report demo/run -o demo/report.html

# Two workers share the cores, with a thread each. Where tests/conftest.py adds one, it must sleep when idle and not spin.
test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -ra -n 2 --dist worksteal -m '$(MARKS)'

test-all:
	$(MAKE) test MARKS=

# Python 3.11, with every dependency at the floor that pyproject.toml declares.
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

# A Python that is installed comes first. Failing that, uv or a conda tool fetches one.
$(BIN)/python:
	@make_venv() { echo "$$1 -m venv $(VENV)"; "$$1" -m venv $(VENV) || { rm -f $@; exit 1; }; exit 0; }; \
	for python in $(or $(PYTHON),$(CANDIDATES)); do \
		"$$python" -c '$(SUITABLE)' 2>/dev/null && make_venv "$$python"; \
	done; \
	for tool in $(if $(PYTHON),,uv micromamba mamba conda); do \
		command -v $$tool >/dev/null || continue; \
		echo "Getting Python $(WANTED) with $$tool, as DGL has no build for Python 3.13 or later."; \
		if [ $$tool = uv ]; then uv venv --seed --python $(WANTED) $(VENV) && exit 0; continue; fi; \
		$$tool create --yes --quiet --prefix "$$PWD/$(FETCHED)" --override-channels -c conda-forge python=$(WANTED) \
			&& make_venv $(FETCHED)/bin/python; \
	done; \
	echo "hvgae needs Python 3.11 or 3.12, as DGL has no build for later ones." >&2; \
	echo "Install uv (pipx install uv) or micromamba and run make again: it then fetches Python $(WANTED) itself." >&2; \
	echo "Or name an interpreter: make PYTHON=/path/to/python$(WANTED)" >&2; \
	exit 1

$(VENV)/.installed: pyproject.toml setup.py $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml setup.py $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/.installed
