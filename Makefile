PYTHON ?= python3.14
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-slow lint

demo: $(VENV)/.installed
	$(BIN)/medalist demo

test: $(VENV)/.dev-installed
	$(BIN)/pytest -q -n 2 -m "not slow"

test-slow: $(VENV)/.dev-installed
	$(BIN)/pytest -q -n 2 -m slow

lint: $(VENV)/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# CatBoost and Ray have no build for 3.15. Where no 3.14 is on the PATH, uv finds or fetches one. It is installed
# from outside this folder, where .python-version would stop a pyenv that lacks 3.14.
$(VENV)/.created: .python-version
	@$(PYTHON) -m venv --clear $(VENV) 2>/dev/null || { \
		tools=$$(mktemp -d) && trap 'rm -rf "$$tools"' EXIT && \
		(cd / && python3 -m venv "$$tools") && "$$tools/bin/pip" install -q uv && \
		"$$tools/bin/uv" venv -q --clear --seed --python 3.14 $(VENV); \
	} || { echo "medalist needs Python 3.14: install it, then run make PYTHON=/path/to/python3.14" >&2; exit 1; }
	touch $@

# An editable install has no bytecode, and where Python may not write any, every worker would compile the source.
$(VENV)/.installed: $(VENV)/.created pyproject.toml
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q src
	touch $@

$(VENV)/.dev-installed: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
