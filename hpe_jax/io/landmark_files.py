"""Landmarks that any detector saved, read a block of faces at a time."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hpe_jax.geometry.clouds import is_normalised
from hpe_jax.io.cells import is_blank, parse_number
from hpe_jax.io.landmark_arrays import Faces, as_frames, read_arrays
from hpe_jax.io.pose_tables import FRAME, landmark_columns, landmarks_in
from hpe_jax.io.tables import Table, read_blocks

_BLOCK_CELLS = 100_000
_TIME = r"time(_?stamp)?(_s|_sec|_seconds|_ms)?"
_TRACK = r"(face|track|person)(_?(id|idx|index|num|number))?|identity"
_POINT = r"(point|landmark)(_?(id|idx|index))?|index|id"


def read_landmarks(path: Path, counts: Collection[int]) -> Faces:
    """All of `landmark_blocks` at once."""
    points, *others = zip(*landmark_blocks(path, counts), strict=True)
    return Faces(np.concatenate(points), *(o[0] and [*chain(*o)] for o in others))


def landmark_blocks(path: Path, counts: Collection[int]) -> Iterator[Faces]:
    """`counts` are the likely numbers of points, for files that do not show where a face ends."""
    for faces in _blocks(path, counts):
        is_needless = faces.image_size and not is_normalised(faces.points)
        yield faces._replace(image_size=[(1, 1)] * len(faces.points)) if is_needless else faces


def _blocks(path: Path, counts: Collection[int]) -> Iterator[Faces]:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such landmark file")
    if path.suffix.lower() == ".pts":
        raise ValueError(f"{path}: the points of a .pts file are 2D; the model needs x, y and z")
    if path.suffix.lower() in (".npy", ".npz", ".json"):
        yield read_arrays(path, counts)
        return
    expected = "landmark columns such as x0, y0, z0, x1, ..., or x, y, z with a row for each point"
    blocks = read_blocks(path, _is_header, expected, _BLOCK_CELLS, _is_data)
    first = next(blocks)
    tables: Iterable[Table] = chain([first], blocks)
    # Where nothing numbers the rows, an empty one may be a frame without a face.
    is_numbered = _first(first, f"file|input|{FRAME}|{_TIME}")
    if is_numbered or first.has("x", "y"):
        tables = (table.without_empty_rows() for table in tables)
    if landmark_columns(first.header).size:
        yield from (Faces(_found(t, landmarks_in(t)), **_about(t)) for t in tables if t.rows)
    elif first.has("x", "y") and (is_numbered or _first(first, _TRACK)):
        yield _from_point_rows(tables)
    else:
        names = [a for a in "xyz" if first.has(a)] or [*filter(None, first.header)]
        values = (table.numbers(names) for table in tables)
        for some in values if len(names) > 5 else [np.concatenate([*values])]:
            yield Faces(as_frames(path, some, counts)[:, 0])


def _from_point_rows(tables: Iterable[Table]) -> Faces:
    """A face's rows may lie anywhere in the file, so their numbers are kept to its end."""
    faces: dict[tuple[Any, ...], array[float]] = defaultdict(lambda: array("d"))
    for table in tables:
        about, axes = _about(table), [axis for axis in "xyz" if table.has(axis)]
        order = table.numbers([n]) if (n := _first(table, _POINT)) else table.lines
        rows = np.column_stack([order, _found(table, table.numbers(axes))]).tolist()
        for label, row in zip(zip(*about.values(), strict=True), rows, strict=True):
            faces[label].extend(row)
    count = max(map(len, faces.values()), default=0) // (len(axes) + 1)
    if not 2 < count <= 10_000:
        raise ValueError(f"{table.path}: its frame and face columns give a face {count} points")
    labels = dict(zip(about, map(list, zip(*faces, strict=True)), strict=True))
    points = np.full((len(faces), count, len(axes)), np.nan)
    for face in points[::-1]:
        if len(values := np.reshape(faces.popitem()[1], (-1, len(axes) + 1))) == count:
            face[:] = values[values[:, 0].argsort(stable=True), 1:]
    return Faces(points, **labels)


def _about(table: Table) -> dict[str, Any]:
    """The other fields of `Faces`, for each row."""
    about: dict[str, Any] = {}
    if name := _first(table, "file|input"):
        about["files"] = table.text(name)
    for field, pattern in (("frames", FRAME), ("times", _TIME)):
        if name := _first(table, pattern):
            about[field] = _listed(table, name, 1000 if name.endswith("_ms") else 1)
    if name := _first(table, _TRACK):
        cells = table.text(name)
        about["tracks"] = [None if is_blank(c) else _number_or_text(c) for c in cells]
    sides = [_first(table, f"(image|img|frame)_?{side}") for side in ("width", "height")]
    if all(sides):
        about["image_size"] = [*zip(*(_listed(table, side) for side in sides), strict=True)]
    return about


def _found(table: Table, points: Any) -> np.ndarray:
    """Each row's points, or NaN where the detector says that it failed."""
    if name := _first(table, "success|valid|(face_)?(detected|found)"):
        points[[_number_or_text(c.lower()) in (0, "false", "no") for c in table.text(name)]] = (
            np.nan
        )
    return points


def _listed(table: Table, name: str, per_unit: int = 1) -> list[float | None]:
    return [None if math.isnan(n) else n / per_unit for n in table.numbers([name])[:, 0].tolist()]


def _first(table: Table, pattern: str) -> str:
    return next(iter(table.named(pattern)), "")


def _number_or_text(cell: str) -> float | str:
    return cell if (number := parse_number(cell)) is None else number


def _is_header(names: list[str]) -> bool:
    named = [*filter(None, names)]
    # pandas numbers the columns that have no names.
    is_numbering = len(named) > 1 and named == [*map(str, range(len(named)))]
    return is_numbering or {"x", "y"} <= set(names) or bool(landmark_columns(names).size)


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 1 and None not in map(parse_number, cells)
