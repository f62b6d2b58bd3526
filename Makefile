# Each target does its own set-up, in a virtual environment inside the checkout.
PYTHON ?= python3
VENV ?= .venv
DEMO ?= demo
BIN := $(VENV)/bin

.PHONY: demo test lint docs reference pins container

demo: $(VENV)/.installed
	$(BIN)/bidsclf-demo "$(DEMO)"

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# The options page and the Boutiques descriptor, after a change to the settings.
reference: $(VENV)/.installed
	$(BIN)/python scripts/write_reference.py

# The versions that go into the container image.
pins: | $(BIN)/pip
	$(BIN)/python scripts/pin_dependencies.py

container:
	scripts/check_container.sh

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bidsclf needs Python 3.11 or newer: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed
