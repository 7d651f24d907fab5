PYTHON ?= python3
RUN := .venv/run
DEV := .venv/dev

# Many tests start a process. Without cached bytecode, each would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(RUN)/ready
	$(RUN)/bin/mfn demo

test: $(DEV)/ready
	$(DEV)/bin/pytest --numprocesses 2 --dist loadgroup

lint: $(DEV)/ready
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	PYTHONPATH=.:training:export:ros_ws/src $(DEV)/bin/lint-imports

$(RUN)/ready: setup.py
	$(PYTHON) -m venv $(RUN)
	$(RUN)/bin/pip install --quiet --editable .
	touch $@

$(DEV)/ready: setup.py requirements-dev.txt
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --no-compile --requirement requirements-dev.txt
	touch $@
