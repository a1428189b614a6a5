PYTHON ?= python3
EDITION ?= cpu
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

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
	$(BIN)/pyinstaller --noconfirm --log-level WARN build.spec
	dist/capsight/capsight-cli selftest

installer: setup .venv/.has-bundle
	sh scripts/build-installer.sh $(EDITION)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra in pyproject.toml.
.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Capsight's '$*' packages into .venv" >&2
	@$(INSTALL) ".[$*]"
	@touch $@
