#!/usr/bin/env bash
# Install the last commit as a wheel, as an sdist and from its git URL, each into an environment
# outside the checkout, and there predict, train and score. Needs uv.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
unset PYTHONPATH
export HPE_CACHE=$PWD/cache

git clone --quiet "$root" clone
uv build --quiet clone --out-dir dist
for source in dist/*.whl dist/*.tar.gz "git+file://$PWD/clone"; do
  rm -rf venv run results
  uv venv --quiet --python 3.11 venv
  uv pip install --quiet --python venv "$source"
  venv/bin/hpe predict clone/docs/sample.jpg --out -
  venv/bin/hpe train gads --data toy --out run --steps 20
  venv/bin/hpe eval run --data toy --out results
  echo "$source: works"
done
