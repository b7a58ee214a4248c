"""Matching the file names in somebody's table to pictures, and showing names in any encoding."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path


def printable(name: object) -> str:
    """Text for a plot or a page, with a mark for each byte of a name that is not UTF-8."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")


def file_at(folder: Path, cell: str) -> Path | None:
    """The file that a table's cell names from this folder, if there is one."""
    paths = (folder / os.path.expanduser(name) for name in _spellings(cell))  # noqa: PTH111
    return next(filter(os.path.isfile, paths), None)


def rows_by_picture(
    files: Sequence[str], row_files: Sequence[str], where: Callable[[int], str]
) -> list[tuple[list[int], list[int]]]:
    """For each picture that rows name: its places in `files`, and those rows.

    A row's file matches if either path ends with the other. `where` names a row in messages.
    """
    samples_of: dict[str, list[int]] = defaultdict(list)
    for sample, file in enumerate(files):
        samples_of[file].append(sample)
    # A whole path starts with a slash here, and an ending does not.
    files_by: dict[str, list[str]] = defaultdict(list)
    for file in samples_of:
        for key in (f"/{_endings(file)[0]}", *_endings(file)):
            files_by[key].append(file)
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(row_files):
        names = [_endings(name) for name in _spellings(cell)]
        keys = [f"/{ending}" for name in names for ending in name] + [name[0] for name in names]
        found, path = next(filter(None, map(files_by.get, keys)), []), cell.replace("\\", "/")
        # Letter case counts only where it tells two pictures apart.
        for file in (found := [f for f in found if f.endswith(path) or path.endswith(f)] or found):
            if file != found[0]:
                raise ValueError(f"{where(row)}: {cell} may be {found[0]} or {file}; say which")
            if (rows := rows_of[file]) and _endings(other := row_files[rows[0]]) != names[0]:
                raise ValueError(
                    f"{where(row)}: a duplicate name, as {cell} and {other} may both be {file}"
                )
            rows.append(row)
    return [(samples_of[file], rows) for file, rows in rows_of.items()]


def _endings(file: str) -> list[str]:
    """A path from each of its folders on, the longest first."""
    path = unicodedata.normalize("NFKC", file).lower().replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    return ["/".join(parts[start:]) for start in range(max(len(parts), 1))]


def _spellings(cell: str) -> list[str]:
    """The path in a table's cell: as it reads, with accents stored either way, and by its bytes."""
    path = cell.replace("\\", "/")
    raw = path.encode("cp1252", "xmlcharrefreplace").decode(errors="surrogateescape")
    return [*dict.fromkeys([path, *(unicodedata.normalize(f, path) for f in ("NFC", "NFD")), raw])]
