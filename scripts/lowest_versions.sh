#!/usr/bin/env bash
# Run the tests with every dependency at its lower bound. Needs uv.
#
#     scripts/lowest_versions.sh FOLDER [PYTEST_ARGUMENTS ...]
set -euo pipefail
venv=$(realpath -m "$1")
cd "$(dirname "$0")/.."

uv venv --quiet --allow-existing --python 3.11 "$venv"
export VIRTUAL_ENV=$venv
uv pip compile --quiet pyproject.toml --extra export --extra testing --resolution lowest-direct \
  > "$venv/lowest.txt"
uv pip install --quiet --requirement "$venv/lowest.txt" --editable . \
  beartype pandas polars pytest pytest-xdist
"$venv/bin/python" -m pytest -q -ra "${@:2}"
