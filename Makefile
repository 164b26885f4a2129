PYTHON ?= python3
BIN := .venv/bin
# Compiling every module would take most of the time, so Python compiles each when it is first imported.
INSTALL := $(BIN)/pip install --no-compile
SOURCES := $(sort $(shell find core prompts tools analysis agent eval_runs app -type f -not -name '*.pyc'))
# A strict editable install links files one by one, so a new file needs a new install.
LINKED := .venv/linked-$(firstword $(shell echo $(SOURCES) | cksum))
# The demo installs only what it needs. The other targets extend that, which then serves the demo too.
PACKAGES := $(firstword $(wildcard .venv/installed) .venv/light)

# With this set, each process would compile all of its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint pins
.NOTPARALLEL:

install: .venv/installed $(LINKED)

demo: $(LINKED)
	$(BIN)/amicus score examples/summaries.jsonl --rubric faithfulness --judge local
	$(BIN)/python examples/shop_demo.py $(JUDGE)

test: install
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins:
	$(BIN)/pip freeze --all --exclude pip --exclude-editable | sed 's/+cpu$$//' > requirements.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/light: requirements.txt pyproject.toml | $(BIN)/pip
	$(INSTALL) --constraint requirements.txt --editable '.[local]' setuptools
	touch $@

.venv/installed: requirements.txt | $(BIN)/pip
	$(INSTALL) --no-deps --requirement requirements.txt
	touch $@

$(LINKED): $(PACKAGES) pyproject.toml
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable . --config-settings editable_mode=strict \
		2> .venv/link.log || { cat .venv/link.log; exit 1; }
	rm -f .venv/linked-*
	touch $@
