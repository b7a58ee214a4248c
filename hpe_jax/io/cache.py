"""Where work that can be redone is kept.

All of it is read from this machine's disk. A cache at a URL is filled from there, and fills it.
"""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock

from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.urls import Name, as_path, download, file_system, is_file, listing, upload, url_of


def cache_folder() -> Path:
    """`$HPE_CACHE` unless it is a URL, or `hpe-jax` in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "hpe-jax"
    given = os.environ.get("HPE_CACHE")
    return as_path(given if given and not url_of(given) else default).absolute()


def shared_place(path: Path) -> str | None:
    """Where a path of the cache folder is in the cache at a URL, if there is one."""
    url = url_of(os.environ.get("HPE_CACHE", ""))
    return url and f"{url}/{path.relative_to(cache_folder()).as_posix()}"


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


def digest_of(key: object) -> str:
    return hashlib.sha256(str(key).encode(errors="surrogateescape")).hexdigest()[:16]


def keep(path: Path, make: Callable[[], None]) -> None:
    """See that a file or flat folder of the cache is there. `make` must put it there at once."""
    url = shared_place(path)
    # A bucket has no renaming, so a mark shows that all the files have arrived.
    if url and is_file(f"{url}.whole"):
        _once(path, lambda: _copy(url, list(listing(url)), path))
        return
    _once(path, make)
    if url:
        upload(path, os.listdir(path) if path.is_dir() else [""], url)  # noqa: PTH208
        with file_system(f"{url}.whole") as (system, mark):
            system.pipe_file(mark, b"")


def cached_array(kind: str, key: str | None, make: Callable[[], np.ndarray]) -> np.ndarray:
    """What `make` gives, made once for each key. Without a key, nothing is kept."""
    if key is None:
        return make()

    def write() -> None:
        np.save(content := io.BytesIO(), make())
        write_atomically(path, content.getvalue())

    keep(path := cache_folder() / kind / f"{digest_of(key)}.npy", write)
    return np.load(path)


def readable(name: Name) -> Path:
    """A path to read `name` at. What a URL holds, if anything, is copied anew when it changes."""
    if not (url := url_of(name)) or not (files := listing(url)):
        return as_path(name)
    path = cache_folder() / "copies" / digest_of(files) / as_path(name).name
    _once(path, lambda: _copy(url, list(files), path))
    return path


def _once(path: Path, make: Callable[[], None]) -> None:
    if not path.exists():
        check_writable(path.parent)
        # Jobs that share the cache wait for the first, and then take what it made.
        with FileLock(f"{path}.lock"):
            if not path.exists():
                make()


def _copy(url: str, names: list[str], path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    download(url, names, partial)
    partial.replace(path)
