"""Where work that can be redone is kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """`$HPE_CACHE`, or `hpe-jax` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hpe-jax"
    return Path(os.environ.get("HPE_CACHE") or default).expanduser().absolute()
