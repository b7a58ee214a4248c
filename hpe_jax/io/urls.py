"""Paths that may be URLs, such as gs://bucket/runs/a, of any file system that fsspec knows."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import fsspec

Name = str | os.PathLike[str]
"""A path or a URL. `Path` keeps one slash of a URL's two, and may hold one all the same."""


def url_of(name: Name) -> str | None:
    """The URL that `name` is, or None for a path of this machine."""
    match = re.fullmatch(r"([a-z][a-z0-9+]+)://?(.*?)/*", os.fspath(name))
    return f"{match[1]}://{match[2]}" if match and match[1] != "file" else None


def as_path(name: Name) -> Path:
    """`name` with `~` and `file://` resolved."""
    match = re.fullmatch(r"file:(?://localhost|//)?(.*/.*)", os.fspath(name))
    return Path(unquote(match[1], errors="surrogateescape") if match else name).expanduser()


def spelt(name: Name) -> str:
    """One spelling of `name`, for messages and records."""
    return url_of(name) or str(as_path(name))


@contextmanager
def file_system(name: Name) -> Iterator[tuple[Any, str]]:
    """The file system of `name`, and its path there."""
    if (url := url_of(name)) is None:
        yield fsspec.filesystem("file"), str(as_path(name).absolute())
        return
    try:
        system, path = fsspec.url_to_fs(url)
        # Other hosts and jobs write there too.
        system.invalidate_cache()
        yield system, path
    except Exception as error:  # Each file system's client has kinds of its own.
        raise OSError(f"{url}: cannot be reached ({type(error).__name__}: {error})") from error


def is_file(name: Name) -> bool:
    with file_system(name) as (system, path):
        return system.isfile(path)


def is_folder(name: Name) -> bool:
    with file_system(name) as (system, path):
        return system.isdir(path)


def listing(url: Name) -> dict[str, Any]:
    """What is known of each file in a folder, by its relative name. A lone file's name is empty."""
    with file_system(url) as (system, root):
        found = {root: system.info(root)} if system.isfile(root) else system.find(root, detail=True)
    # A bucket's objects may have any name, such as one that leads out of the folder.
    return {
        path[len(root) :].lstrip("/"): details
        for path, details in sorted(found.items())
        if not path.endswith("/") and ".." not in path.split("/")
    }


def download(url: Name, names: Sequence[str], to: Path) -> None:
    """Copy some files of a `listing`."""
    for name in names:
        (to / name).parent.mkdir(parents=True, exist_ok=True)
    with file_system(url) as (system, root):
        if names:
            system.get([_joined(root, n) for n in names], [str(to / name) for name in names])


def upload(source: Path, names: Sequence[str], url: Name) -> None:
    """Copy files one after the other. A bucket shows each only once it is whole."""
    with file_system(url) as (system, root):
        for name in names:
            system.makedirs(_joined(root, name).rpartition("/")[0], exist_ok=True)
            system.put_file(str(source / name), _joined(root, name))


def _joined(root: str, name: str) -> str:
    return f"{root}/{name}".rstrip("/")
