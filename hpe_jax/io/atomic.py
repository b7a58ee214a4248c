"""Writing a file so that it is never seen half written."""

import gzip
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hpe_jax.io.urls import as_path, spelt, url_of

_END_BYTES = 2**16


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path`, or on any failure leave it as it was. A `.gz` file is compressed."""
    content = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    content = gzip.compress(content) if path.suffix.lower() == ".gz" else content
    if path.is_fifo() or path.is_char_device():
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        partial.unlink(missing_ok=True)


def check_outputs(paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be a file or that is an input."""
    taken = {_identity(source) for source in inputs if source.exists()}
    written = set()
    for path in paths:
        check_not_standard_output(path)
        if url_of(path) or as_path(path) != path.expanduser():
            raise ValueError(f"{spelt(path)}: only --out may be a URL; give a plain path here")
        if path.resolve() in written:
            raise ValueError(f"{path}: two outputs would be written there")
        written.add(path.resolve())
        if path.is_dir():
            raise IsADirectoryError(f"{path}: is a folder, and a file is to be written there")
        parent = next(folder for folder in path.absolute().parents if folder.exists())
        if not parent.is_dir():
            raise NotADirectoryError(f"{parent}: is a file, and a folder is needed there")
        if path.exists() and _identity(path) in taken:
            raise ValueError(f"{path}: is an input, and would be overwritten; write elsewhere")


def check_not_standard_output(name: object) -> None:
    if str(name) == "-":
        raise ValueError("-: only a table can go to standard output; name a file or folder here")


def check_ours(path: Path, signature: str) -> None:
    """Refuse to replace a file that we named, unless either end shows that we also wrote it."""
    if not path.is_file() or not (size := path.stat().st_size):
        return
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(size - _END_BYTES, 0))
        if signature.encode() not in start + file.read():
            raise FileExistsError(
                f"{path}: is in the way, and is not marked as written by hpe-jax; "
                "move it, or write to another folder"
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, allow_nan=False) + "\n")
