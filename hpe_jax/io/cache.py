"""Where work that can be redone is kept."""

import hashlib
import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hpe_jax.io.atomic import write_atomically


def cache_folder() -> Path:
    """`$HPE_CACHE`, or `hpe-jax` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hpe-jax"
    return Path(os.environ.get("HPE_CACHE") or default).expanduser().absolute()


def cached_array(kind: str, key: str | None, make: Callable[[], np.ndarray]) -> np.ndarray:
    """What `make` gives, made once for each key. Without a key, nothing is kept."""
    if key is None:
        return make()
    path = cache_folder() / kind / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.npy"
    if not path.exists():
        np.save(content := io.BytesIO(), make())
        write_atomically(path, content.getvalue())
    return np.load(path)
