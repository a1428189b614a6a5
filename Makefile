PYTHON ?= python$(shell cat .python-version)
EDITION ?= cpu
BIN := .venv/bin
VENV := .venv/.made-by-$(notdir $(PYTHON))
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
FREEZE := $(BIN)/pyinstaller --noconfirm --clean --log-level WARN build.spec -- --edition $(EDITION)

.PHONY: setup demo test lint bench bundle installer

setup: .venv/.has-test
	@sh scripts/qt-libraries.sh .venv

demo: setup
	$(BIN)/capsight --demo

test: setup
	$(BIN)/pytest

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup .venv/.has-bench
	@$(BIN)/python -m benchmarks $(BENCH)

bundle: setup .venv/.has-bundle
	$(FREEZE)
	dist/capsight/capsight-cli selftest

installer: setup .venv/.has-bundle
	$(FREEZE)
	$(BIN)/python -m scripts.installer

# Named for the interpreter, so that a .venv of another Python is made anew.
$(VENV):
	$(PYTHON) -m venv --clear .venv
	@touch $@

# One stamp for each extra in pyproject.toml.
.venv/.has-%: pyproject.toml constraints.txt $(VENV)
	@echo "Installing Capsight's '$*' packages into .venv" >&2
	@$(INSTALL) ".[$*]"
	@touch $@
