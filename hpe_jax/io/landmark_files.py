"""Landmarks that any detector saved, read a block of faces at a time."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpe_jax.geometry.clouds import is_normalised
from hpe_jax.io.cells import parse_number
from hpe_jax.io.landmark_arrays import as_frames, read_arrays
from hpe_jax.io.pose_tables import FRAME, landmark_columns, landmarks_in
from hpe_jax.io.tables import Table, read_blocks

_BLOCK_CELLS = 100_000
_FILE, _TIME = "files?|input", r"time(_?stamp)?s?(_s|_sec|_seconds|_ms)?"
_TRACK = r"(face|track|person|subject)(_?(ids?|idx|index|no|num|number))?|tracks|identity"
_POINT = r"(point|landmark)(_?(id|idx|index))?|index|id"
_FOUND = r"(is_)?(success|valid|tracked|(face_)?(detected|found|present))|has_face"
_FLAGS = {"true": 1, "yes": 1, "ok": 1, "false": 0, "no": 0}
_WIDTH, _HEIGHT = "(image|img|frame)_?width", "(image|img|frame)_?height"


class Faces(NamedTuple):
    """Faces in a file's order, with what else the file says of each."""

    points: np.ndarray
    """(faces, points, axes), NaN where missing. Not yet checked against any layout."""
    files: list[str] | None = None
    frames: list[Any] | None = None
    times: list[Any] | None = None
    tracks: list[Any] | None = None
    image_size: list[Any] | None = None
    """Each face's picture's width and height."""


def read_landmarks(path: Path, counts: Collection[int]) -> Faces:
    """All of `landmark_blocks` at once."""
    points, *others = zip(*landmark_blocks(path, counts), strict=True)
    return Faces(np.concatenate(points), *(o[0] and [*chain(*o)] for o in others))


def landmark_blocks(path: Path, counts: Collection[int]) -> Iterator[Faces]:
    """`counts` are the likely numbers of points, for files that do not show where a face ends."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such landmark file")
    if path.suffix.lower() == ".pts":
        raise ValueError(f"{path}: the points of a .pts file are 2D; the model needs x, y and z")
    for faces in _blocks(path, counts):
        is_needless = faces.image_size and not is_normalised(faces.points)
        yield faces._replace(image_size=[(1, 1)] * len(faces.points)) if is_needless else faces


def _blocks(path: Path, counts: Collection[int]) -> Iterable[Faces]:
    if path.suffix.lower() in (".npy", ".npz", ".json"):
        about = "|".join([_FILE, FRAME, _TIME, _TRACK, _FOUND, _WIDTH, _HEIGHT])
        return [_faces(*read_arrays(path, counts, about))]
    expected = "landmark columns such as x0, y0, z0, x1, ..., or x, y, z with a row for each point"
    blocks = read_blocks(path, _is_header, expected, _BLOCK_CELLS)
    tables: Iterable[Table] = chain([first := next(blocks)], blocks)
    axes, is_numbered = sorted(first.named("[xyz]")), first.named(f"{_FILE}|{FRAME}|{_TIME}")
    # Where nothing numbers the rows, an empty one may be a frame without a face.
    if is_numbered or axes[1:]:
        tables = (table.without_empty_rows() for table in tables)
    if landmark_columns(first.header).size:
        return (_faces(table, landmarks_in(table)) for table in tables if table.rows)
    if axes[1:] and (is_numbered or first.named(_TRACK)):
        return _from_point_rows(tables, axes, counts)
    names = axes or first.named(".+")
    values: Iterable[np.ndarray] = (table.numbers(names) for table in tables)
    values = values if len(names) > 5 else [np.concatenate([*values])]
    return (Faces(as_frames(path, some, counts)[:, 0]) for some in values)


def _from_point_rows(
    tables: Iterable[Table], axes: list[str], counts: Collection[int]
) -> Iterator[Faces]:
    """Faces whose rows are scattered through the file are kept to its end."""
    faces: dict[tuple[Any, ...], array[float]] = defaultdict(lambda: array("d"))
    count, is_scattered = 0, False

    def take(labels: list[tuple[Any, ...]]) -> Faces:
        points = np.full((len(labels), count, len(axes)), np.nan)
        for face, label in zip(points, labels, strict=True):
            if len(values := np.reshape(faces.pop(label), (-1, len(axes) + 1))) == count:
                face[:] = values[values[:, 0].argsort(stable=True), 1:]
        columns: list[Any] = [*map(list, zip(*labels, strict=True))]
        return Faces(
            points, *(None if a is None else c for a, c in zip(about, columns, strict=True))
        )

    for table in tables:
        points, *about = _faces(table, table.numbers(axes))
        order = table.numbers(name) if (name := table.named(_POINT)[:1]) else [*table.rows]
        labels = zip(*(column or [None] * len(points) for column in about), strict=True)
        for label, row in zip(labels, np.column_stack([order, points]).tolist(), strict=True):
            is_scattered = is_scattered or (label in faces and label != next(reversed(faces)))
            faces[label].extend(row)
            count = max(count, len(faces[label]) // len(row))
        if count in counts and len(faces) > 1 and not is_scattered:
            yield take([*faces][:-1])
    if not 2 < count <= 10_000:
        raise ValueError(f"{table.path}: its frame and face columns give a face {count} points")
    yield take([*faces])


def _faces(table: Table, points: np.ndarray) -> Faces:
    """Each row's points, or NaN where the detector says that it failed, and its other columns."""

    def numbers(name: str) -> list[float | None]:
        values = table.numbers([name])[:, 0] / (1000 if name.endswith("_ms") else 1)
        return [value if abs(value) < np.inf else None for value in values.tolist()]

    def labels(name: str) -> list[float | str | None]:
        parsed = ((cell, parse_number(cell)) for cell in table.text(name))
        return [cell if n is None else None if n != n else n for cell, n in parsed]

    def first(pattern: str, read: Callable[[str], list[Any]]) -> list[Any] | None:
        return next(map(read, table.named(pattern)), None)

    for name in table.named(_FOUND):
        flags = [_FLAGS.get(cell.lower(), parse_number(cell)) for cell in table.text(name)]
        table.refuse(np.array([f is None for f in flags]), f"{name} must be 1, 0, true or false")
        points = np.where(np.array(flags) <= 0, np.nan, points.T).T
    files, tracks = first(_FILE, table.text), first(_TRACK, labels)
    frames, times, width, height = (first(p, numbers) for p in (FRAME, _TIME, _WIDTH, _HEIGHT))
    size = width and height and [*zip(width, height, strict=True)]
    return Faces(points, files, frames, times, tracks, size)


def _is_header(names: list[str]) -> bool:
    named = [*filter(None, names)]
    # pandas numbers the columns that have no names.
    is_numbering = len(named) > 1 and named == [*map(str, range(len(named)))]
    return is_numbering or {"x", "y"} <= set(names) or bool(landmark_columns(names).size)
