"""Matching the file names in somebody's table to pictures."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence

Parts = tuple[str, ...]


def rows_by_picture(
    files: Sequence[str], row_files: Sequence[str], where: Callable[[int], str]
) -> list[tuple[list[int], list[int]]]:
    """For each picture that rows name: its places in `files`, and those rows.

    A row's file matches if either path ends with the other; if none does, by a unique base name.
    `where` names a row in messages.
    """
    samples_of: dict[Parts, list[int]] = defaultdict(list)
    for sample, file in enumerate(files):
        samples_of[_parts(file)].append(sample)
    ending_in: dict[Parts, list[Parts]] = defaultdict(list)
    for picture in samples_of:
        for start in range(len(picture)):
            ending_in[picture[start:]].append(picture)
    folders = {picture[-2] for picture in samples_of if len(picture) > 1}

    rows_of: dict[Parts, list[int]] = defaultdict(list)
    by_base_name: dict[Parts, list[int]] = defaultdict(list)
    for row, file in enumerate(row_files):
        parts = _parts(file)
        whole = [parts[start:] for start in range(len(parts)) if parts[start:] in samples_of]
        found = whole[:1] or ending_in.get(parts, [])
        if len(found) > 1:
            examples = " or ".join(files[samples_of[picture][0]] for picture in found[:2])
            raise ValueError(f"{where(row)}: {file} may be {examples}; give its folder too")
        if found:
            rows_of[found[0]].append(row)
        # A folder that the dataset has too is no stray prefix: the row is of another picture.
        elif len(ending_in.get(parts[-1:], [])) == 1 and not folders & set(parts[-2:-1]):
            by_base_name[ending_in[parts[-1:]][0]].append(row)

    return [(samples_of[picture], rows) for picture, rows in (rows_of or by_base_name).items()]


def _parts(file: str) -> Parts:
    path = unicodedata.normalize("NFKC", file).lower().replace("\\", "/")
    return tuple(part for part in path.split("/") if part not in ("", "."))
