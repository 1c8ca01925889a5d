PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

.PHONY: demo test docs picture

demo: .venv/.installed
	$(BIN)/radjax train --config=quick --workdir=runs/quick
	test -e runs/pulses.npz || $(BIN)/radjax generate --config=quick --count=12 --output=runs/pulses.npz
	$(BIN)/radjax classify --model=runs/quick runs/pulses.npz

test: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

docs: .venv/.docs
	$(BIN)/mkdocs build

# Runs the README's example and the band tutorial, which print their tables and draw the pictures.
picture: .venv/.installed
	rm -rf build/picture && mkdir -p build/picture
	sed -n '/^```python/,/^```$$/{/```/!p;}' README.md | (cd build/picture && ../../$(BIN)/python)
	cd build/picture && ../../$(BIN)/$(shell grep '^radjax classify' README.md)
	sed -n '/^```python/,/^```$$/{/```/!p;/^```$$/q;}' docs/tutorials/band.md | (cd build/picture && ../../$(BIN)/python)
	cd build/picture && ../../$(BIN)/$(shell grep '^radjax survey' docs/tutorials/band.md)
	cp build/picture/*.png docs/

.venv/.docs: .venv/.installed
	$(BIN)/pip install --quiet --constraint=requirements.txt --editable='.[docs]'
	touch $@

.venv/.installed: pyproject.toml requirements.txt .python-version
	@$(PYTHON) -c '' 2>/dev/null || { echo "$(PYTHON) was not found; install Python $(PYTHON_VERSION), or pass PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint=requirements.txt --editable='.[dev]'
	touch $@
