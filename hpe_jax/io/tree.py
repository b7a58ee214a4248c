"""The files under a folder, or in a zip or tar file, read the same way."""

import hashlib
import os
import posixpath
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

from hpe_jax.io.tar_files import tar_members

_WATCHED_FILES = 32


class Archive(NamedTuple):
    """A tar file that is read as if it were unpacked where it lies, unless it has been."""

    name: str
    sign: str | None = None
    """Part of the names of its files. One such file beside or below it shows that it has."""


class Tree:
    """The visible files of `root`, by their relative names with forward slashes."""

    def __init__(self, root: str | os.PathLike[str], archives: tuple[Archive, ...] = ()) -> None:
        self.root, self._archives = Path(root).expanduser(), archives
        if not self.root.exists():
            raise FileNotFoundError(f"{self.root}: no such folder, zip or tar file")

    def __reduce__(self) -> tuple[Callable[..., "Tree"], tuple[object, ...]]:
        # A worker process lists the files once, rather than being sent the list with every job.
        return listed_once, (self.root, self._archives)

    @cached_property
    def names(self) -> list[str]:
        return sorted([*self._loose, *self._unpacked])

    @cached_property
    def _entries(self) -> list[str]:
        """What is under a root that is a folder. The names of folders end in a slash."""
        return sorted(_walk(self.root, "", frozenset()))

    @cached_property
    def _loose(self) -> list[str]:
        """The root's own files."""
        if self.root.is_dir():
            return [name for name in self._entries if not name.endswith("/")]
        if self._zip is None:
            return list(filter(_is_visible, self._tar))
        files = (entry.filename for entry in self._zip.infolist() if not entry.is_dir())
        return list(filter(_is_visible, files))

    @cached_property
    def _unpacked(self) -> dict[str, memoryview]:
        """The files in the archives among those. A loose file of the same name wins."""
        contents = {}
        for name in (n for archive in self._archives for n in _still_packed(archive, self._loose)):
            with self._open_loose(name) as file:
                for member, content in tar_members(file, self.path(name)).items():
                    contents[posixpath.join(posixpath.dirname(name), member)] = content
        return {name: contents[name] for name in contents.keys() - self._loose if _is_visible(name)}

    @cached_property
    def _tar(self) -> dict[str, memoryview]:
        with self.root.open("rb") as file:
            return tar_members(file, self.root)

    @cached_property
    def _zip(self) -> zipfile.ZipFile | None:
        try:
            return None if self.root.is_dir() else zipfile.ZipFile(self.root)
        except zipfile.BadZipFile:
            return None

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {name.lower(): name for name in self.names}

    def find(self, name: str) -> str | None:
        """The file called `name` in any letter case, if there is one."""
        return self._by_lower_case.get(name.lower())

    def ending_in(self, name: str) -> str | None:
        """The file whose path shares the most parts with the end of `name`, if just one does."""
        parts = name.lower().split("/")
        namesakes = self._by_base_name.get(parts[-1], [])
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            if exact := self.find(ending):
                return exact
            if found := [n for n in namesakes if n.lower().endswith(f"/{ending}")]:
                return found[0] if len(found) == 1 else None
        return None

    @cached_property
    def _by_base_name(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.names:
            groups[name.rpartition("/")[2].lower()].append(name)
        return groups

    def require(self, name: str) -> str:
        """Like `find`, with an error for a missing file."""
        found = self.find(name)
        if found is None:
            raise FileNotFoundError(f"{self.path(name)}: this file is missing")
        return found

    def path(self, name: str) -> Path:
        """Where the file is, for messages; in an archive, it cannot be opened by this path."""
        return self.root / name

    def read(self, name: str) -> bytes:
        try:
            with self.open(name) as file:
                return file.read()
        except (zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{self.path(name)}: damaged in the zip file ({error})") from None

    def open(self, name: str) -> IO[bytes]:
        return BytesIO(self._unpacked[name]) if name in self._unpacked else self._open_loose(name)

    def _open_loose(self, name: str) -> IO[bytes]:
        if self._zip:
            return self._zip.open(name)
        return self.path(name).open("rb") if self.root.is_dir() else BytesIO(self._tar[name])

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or rewritten. It opens no archive."""
        return fingerprint(map(self.path, self._loose) if self.root.is_dir() else [self.root])

    def watched(self) -> list[Path]:
        """Every folder, whose time shows a file added, removed or replaced, and a few files."""
        if not self.root.is_dir():
            return [self.root.absolute()]
        folders = [name for name in self._entries if name.endswith("/")]
        # In the order of a checksum, so that every kind of file is among them.
        files = sorted(self._loose, key=lambda name: zlib.crc32(os.fsencode(name)))
        return [self.path(name).absolute() for name in ("", *folders, *files[:_WATCHED_FILES])]

    @property
    def is_empty(self) -> bool:
        """Whether it is a folder with no file under it."""
        return self.root.is_dir() and all(
            n.endswith("/") for n in _walk(self.root, "", frozenset())
        )


@cache
def listed_once(root: Path, archives: tuple[Archive, ...] = ()) -> Tree:
    return Tree(root, archives)


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest of where these files are, their sizes and when they were last written."""
    digest = hashlib.sha256()
    for path in paths:
        status = path.stat()
        stamp = (os.path.abspath(path), status.st_size, status.st_mtime_ns)  # noqa: PTH100
        digest.update(repr(stamp).encode())
    return digest.hexdigest()[:16]


def _still_packed(archive: Archive, names: list[str]) -> Iterator[str]:
    signs = [name for name in names if archive.sign and archive.sign.lower() in name.lower()]
    for name in names:
        folder, slash, base = name.rpartition("/")
        if base.lower() == archive.name.lower() and not any(
            sign.startswith(folder + slash) for sign in signs
        ):
            yield name


def _is_visible(name: str) -> bool:
    return not any(map(_is_hidden, name.split("/")))


def _is_hidden(part: str) -> bool:
    return (part.startswith(".") and part != ".") or part == "__MACOSX"


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[str]:
    # Links are followed, since datasets are often assembled from them, but not round in a circle.
    real = folder.resolve()
    if real in ancestors:
        return
    for entry in os.scandir(folder):
        if _is_hidden(entry.name):
            continue
        if entry.is_dir():
            yield f"{prefix}{entry.name}/"
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", ancestors | {real})
        elif entry.is_file():
            yield prefix + entry.name
