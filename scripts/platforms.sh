#!/usr/bin/env bash
# Check that every dependency has a wheel on each platform, at its newest and its pinned version.
# Needs uv, because `pip download --platform` reads environment markers for the host.
set -euo pipefail
cd "$(dirname "$0")/.."

export MACOSX_DEPLOYMENT_TARGET=14.0
for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
  for python in 3.11 3.13; do
    for pins in /dev/null constraints.txt; do
      # TFDS needs promise, which is pure Python and has only an sdist.
      uv pip compile --quiet pyproject.toml --constraint "$pins" --python-platform "$platform" \
        --python-version "$python" --only-binary :all: --no-binary promise > /dev/null
    done
    echo "$platform, Python $python: has wheels"
  done
done
