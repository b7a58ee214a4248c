"""The boxes that `--boxes` gives for each picture, page and frame."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpe_jax.inference.files.inputs import Input, label_of
from hpe_jax.io.box_tables import boxes_in
from hpe_jax.io.file_names import file_at, rows_by_picture
from hpe_jax.io.pose_tables import FRAME
from hpe_jax.io.progress import note
from hpe_jax.io.tables import Table, read_table


class Boxes(NamedTuple):
    """Those of one frame, in the table's order."""

    corners: np.ndarray = np.zeros((0, 4))
    tracks: Sequence[int | None] = ()


ByFrame = dict[int | None, Boxes]
"""The key is None for rows that name no frame."""


def given_boxes(path: Path, sources: Sequence[Input]) -> dict[Input, ByFrame]:
    """Each input's boxes. A table for a single video needs no `file` column."""
    expected = "the columns file, x0, y0, x1, y1, and for videos frame"
    table = read_table(path, _is_header, expected)
    corners = boxes_in(table, fractions=True)
    frames, tracks = _counts(table, FRAME), _counts(table, "track(_?id)?")
    if table.named("file"):
        rows_of = _rows_by_source(table, sources)
    elif len(sources) == 1:
        rows_of = {sources[0]: [*range(len(corners))]}
    else:
        raise ValueError(f"{path}: needs the column file, to say which input each box is for")
    is_box = np.isfinite(corners[:, 0])
    if not any(is_box[rows].any() for rows in rows_of.values()):
        raise ValueError(
            f"{path}: gives no box, x0, y0, x1, y1, for any input, such as {label_of(sources[0])}"
        )
    if stray := len(corners) - sum(map(len, rows_of.values())):
        note(f"{path}: {stray} rows are for none of the inputs, and were ignored")
    given: dict[Input, ByFrame] = {}
    for source in sources:
        rows_at = defaultdict(list)
        for row in filter(is_box.__getitem__, rows_of.get(source, [])):
            rows_at[frames[row]].append(row)
        given[source] = {
            frame: Boxes(corners[rows], [tracks[row] for row in rows])
            for frame, rows in rows_at.items()
        }
    return given


def _is_header(names: list[str]) -> bool:
    return len(set(names) - {""}) > 1 and any(re.fullmatch(f"file|{FRAME}", name) for name in names)


def _counts(table: Table, pattern: str) -> list[int | None]:
    """The whole numbers in a column that may be absent."""
    if not (names := table.named(pattern)[:1]):
        return [None] * len(table.rows)
    values = table.together(names)[:, 0]
    table.refuse((values < 0) | (values % 1 > 0), f"{names[0]} must be a whole number from 0")
    return [None if value != value else int(value) for value in values.tolist()]


def _rows_by_source(table: Table, sources: Sequence[Input]) -> dict[Input, list[int]]:
    """A row that names a file on this disk is for that file alone. Others match by their names."""
    rows_named = defaultdict(list)
    for row, cell in enumerate(table.text("file")):
        rows_named[cell].append(row)
    sources_at = defaultdict(list)
    for source in sources:
        sources_at[source.resolve() if isinstance(source, Path) else None].append(source)
    rows_of: dict[Input, list[int]] = defaultdict(list)
    elsewhere = []
    for cell, rows in rows_named.items():
        places = (file_at(folder, cell) for folder in (table.path.parent, Path()))
        if not (files := {place.resolve() for place in places if place}):
            elsewhere.append(cell)
        elif len(named := files & sources_at.keys()) > 1:
            raise ValueError(
                f"{table.where(rows[0])}: {cell} is one input from the table's folder, "
                "and another from this one; give its whole path"
            )
        elif named:
            for source in sources_at[named.pop()]:
                rows_of[source] += rows
    # With its folder, so that a row for a/1.jpg is not taken for the 1.jpg in b.
    whole = (s.absolute() if isinstance(s, Path) and len(s.parts) == 1 else s for s in sources)
    matches = rows_by_picture(
        [*map(label_of, whole)],
        elsewhere,
        lambda index: table.where(rows_named[elsewhere[index]][0]),
    )
    for (first, *_), indices in matches:
        if sources[first] not in rows_of:
            rows_of[sources[first]] = sorted(r for i in indices for r in rows_named[elsewhere[i]])
    return rows_of
