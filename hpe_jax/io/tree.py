"""The files under a folder or in a zip, read the same way."""

import hashlib
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import IO


class Tree:
    """The visible files of `root`, by their relative names with forward slashes."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser()
        self._zip: zipfile.ZipFile | None = None
        if self.root.is_dir():
            names = list(_walk(self.root, "", frozenset()))
        elif not self.root.exists():
            raise FileNotFoundError(f"{self.root}: no such folder or zip file")
        else:
            try:
                self._zip = zipfile.ZipFile(self.root)
            except zipfile.BadZipFile:
                raise ValueError(f"{self.root}: neither a folder nor a whole zip file") from None
            names = [
                entry.filename
                for entry in self._zip.infolist()
                if not entry.is_dir() and not any(map(_is_hidden, entry.filename.split("/")))
            ]
        self.names = sorted(names)
        self._by_lower_case = {name.lower(): name for name in self.names}

    def __reduce__(self) -> tuple[Callable[[Path], "Tree"], tuple[Path]]:
        # A worker process lists the files once, rather than being sent the list with every job.
        return listed_once, (self.root,)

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
        """Where the file is, for messages; inside a zip, it cannot be opened by this path."""
        return self.root / name

    def read(self, name: str) -> bytes:
        if self._zip is None:
            return self.path(name).read_bytes()
        try:
            return self._zip.read(name)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise ValueError(f"{self.path(name)}: damaged in the zip file ({error})") from None

    def open(self, name: str) -> IO[bytes]:
        return self.path(name).open("rb") if self._zip is None else self._zip.open(name)

    def fingerprint(self) -> str:
        """Changes when a file is added, removed or rewritten."""
        return fingerprint([self.root] if self._zip else map(self.path, self.names))


@cache
def listed_once(root: Path) -> Tree:
    return Tree(root)


def fingerprint(paths: Iterable[Path]) -> str:
    """A digest of where these files are, their sizes and when they were last written."""
    digest = hashlib.sha256()
    for path in paths:
        status = path.stat()
        stamp = (os.path.abspath(path), status.st_size, status.st_mtime_ns)  # noqa: PTH100
        digest.update(repr(stamp).encode())
    return digest.hexdigest()[:16]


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
            yield from _walk(Path(entry), f"{prefix}{entry.name}/", ancestors | {real})
        elif entry.is_file():
            yield prefix + entry.name
