PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint

.PHONY: demo test lint install

demo: install
	$(VENV)/bin/bayes-drrl demo

test: install
	$(VENV)/bin/pytest -q -n auto

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile --editable ".[$(EXTRAS)]"
	touch $@
