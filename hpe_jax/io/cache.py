"""Where work that can be redone is kept."""

import hashlib
import io
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock

from hpe_jax.io.atomic import write_atomically


def cache_folder() -> Path:
    """`$HPE_CACHE`, or `hpe-jax` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hpe-jax"
    return Path(os.environ.get("HPE_CACHE") or default).expanduser().absolute()


def check_writable(folder: Path) -> None:
    """Make a folder of the cache, before the work that is to be kept there is done."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"{folder}: the cache cannot be written ({error.strerror}); "
            "set HPE_CACHE to a folder that can"
        ) from error


def cached_array(kind: str, key: str | None, make: Callable[[], np.ndarray]) -> np.ndarray:
    """What `make` gives, made once for each key. Without a key, nothing is kept."""
    if key is None:
        return make()
    digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()
    path = cache_folder() / kind / f"{digest[:16]}.npy"
    if not path.exists():
        check_writable(path.parent)
        # Jobs that share the cache wait for the first, and then take what it made.
        with FileLock(f"{path}.lock"):
            if not path.exists():
                np.save(content := io.BytesIO(), make())
                write_atomically(path, content.getvalue())
    return np.load(path)
