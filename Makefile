# Everything is installed into .venv on first use.
PYTHON ?= python3
DEV_EXTRAS ?= dev
BIN := .venv/bin
PIP_INSTALL ?= $(BIN)/python -m pip install
INSTALL := $(PIP_INSTALL) --quiet --constraint constraints.txt --editable

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/hpe predict docs/sample.jpg --out results/demo/poses.csv --draw results/demo
	$(BIN)/python train.py 6drepnet --data toy --out runs/demo --backbone resnet18 --pretrained none \
		--image-size 32 --batch-size 32 --steps 200 --learning-rate 1e-3 --schedule one-cycle \
		--occlusion 0 --validate-every 50
	$(BIN)/python eval.py runs/demo gads-68 --data toy --out results/demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -ra -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$(DEV_EXTRAS)]'
	@touch $@ .venv/installed
