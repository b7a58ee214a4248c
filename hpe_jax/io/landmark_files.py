"""Landmarks that any detector saved as `.npy`, `.npz` or a table."""

import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from hpe_jax.io.cells import parse_number
from hpe_jax.io.pose_tables import landmark_columns, landmarks_in
from hpe_jax.io.tables import Table, read_table

_FRAME_COLUMNS = ("frame", "frame_id", "frame_index", "frame_number")
_TIME_COLUMNS = ("time", "timestamp")
_POINT_COLUMNS = ("point", "landmark", "point_id", "landmark_id", "landmark_index", "index", "id")


@dataclass(frozen=True)
class LandmarkFile:
    """The faces in a file, in its order, with what else the file says of each."""

    path: Path
    points: np.ndarray
    """(faces, points, axes), NaN where missing. Not yet checked against any layout."""
    files: list[str] | None = None
    frames: np.ndarray | None = None
    times: np.ndarray | None = None
    image_size: np.ndarray | None = None
    """Width and height, for all faces or for each."""


def read_landmarks(path: Path, counts: Collection[int]) -> LandmarkFile:
    """`counts` are the likely numbers of points, for files that do not show where a face ends."""
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such landmark file")
    if path.suffix.lower() in (".npy", ".npz"):
        return _from_arrays(path, counts)
    table = read_table(
        path,
        lambda names: (
            bool(landmark_columns(names).size) or {"x", "y"} <= set(names) or _is_numbering(names)
        ),
        "landmark columns such as x0, y0, z0, x1, ..., or x, y, z with a row for each point",
        lambda cells: len(cells) > 1 and None not in map(parse_number, cells),
    )
    # Where nothing numbers the rows, an empty one may be a frame without a face.
    if _first(table, ("file", *_FRAME_COLUMNS, *_TIME_COLUMNS)):
        table = table.without_empty_rows()
    if (points := landmarks_in(table)) is not None:
        return _described(table, points, np.arange(len(points)))
    if table.has("x", "y"):
        return _from_point_rows(table, counts)
    named = [column for column, name in enumerate(table.header) if name]
    values = table.numbers(named or range(len(table.rows[0])))
    return LandmarkFile(path, _as_faces(path, values, counts))


def _from_arrays(path: Path, counts: Collection[int]) -> LandmarkFile:
    try:
        loaded = np.load(path, allow_pickle=False)
        arrays = {"landmarks": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{path}: not a whole NumPy file of plain arrays (pickled objects are never loaded; "
            "write NaN for a missing face)"
        ) from None
    arrays = {name.lower(): array for name, array in arrays.items()}
    clouds = [name for name, array in arrays.items() if array.ndim >= 2 and name != "image_size"]
    if "landmarks" not in arrays and len(clouds) != 1:
        raise ValueError(
            f"{path}: expected an array named landmarks, found {', '.join(arrays)[:80]}"
        )
    points = _as_faces(path, arrays["landmarks" if "landmarks" in arrays else clouds[0]], counts)

    def column(name: str) -> np.ndarray | None:
        if name in arrays and arrays[name].shape != (len(points),):
            raise ValueError(
                f"{path}: {name} has shape {arrays[name].shape}, for {len(points)} faces"
            )
        return arrays.get(name)

    files = column("files")
    names = None if files is None else files.astype(str).tolist()
    return LandmarkFile(
        path, points, names, column("frames"), column("times"), arrays.get("image_size")
    )


def _as_faces(path: Path, values: np.ndarray, counts: Collection[int]) -> np.ndarray:
    if values.dtype.kind not in "fiu" or values.size == 0 or values.ndim == 0:
        raise ValueError(f"{path}: holds no landmarks, but {values.dtype} of shape {values.shape}")
    if values.ndim > 2:
        return values.reshape(-1, *values.shape[-2:])
    width = values.shape[-1]
    if values.ndim == 2 and width <= 3:
        return values.reshape(-1, _points_per_face(path, len(values), counts), width)
    for axes in (3, 2):
        if width % axes == 0 and width // axes in counts:
            return values.reshape(-1, width // axes, axes)
    expected = " or ".join(map(str, sorted(counts)))
    raise ValueError(f"{path}: rows of {width} numbers are not x, y and z of {expected} points")


def _points_per_face(path: Path, rows: int, counts: Collection[int]) -> int:
    fitting = [count for count in sorted(counts) if rows % count == 0]
    if len(fitting) > 1:
        raise ValueError(
            f"{path}: {rows} rows may be faces of {fitting} points; add a frame column"
        )
    return fitting[0] if fitting else rows


def _from_point_rows(table: Table, counts: Collection[int]) -> LandmarkFile:
    table = table.without_empty_rows()
    values = table.numbers([axis for axis in "xyz" if table.has(axis)])
    keys = [
        name
        for name in ("file", *_FRAME_COLUMNS, *_TIME_COLUMNS, "face", "track")
        if table.has(name)
    ]
    if not keys:
        points = _as_faces(table.path, values, counts)
        return _described(table, points, np.arange(len(points)) * points.shape[1])
    labels = list(zip(*map(table.text, keys), strict=True))
    faces: dict[tuple[str, ...], list[int]] = {}
    for label, rows in groupby(range(len(labels)), labels.__getitem__):
        faces.setdefault(label, []).extend(rows)
    order = (
        table.numbers([name])[:, 0]
        if (name := _first(table, _POINT_COLUMNS))
        else np.arange(len(values))
    )
    points = np.full((len(faces), max(map(len, faces.values())), values.shape[1]), np.nan)
    for face, members in zip(points, faces.values(), strict=True):
        if len(members) == len(face):
            face[:] = values[members][np.argsort(order[members])]
    return _described(table, points, np.array([members[0] for members in faces.values()]))


def _described(table: Table, points: np.ndarray, rows: np.ndarray) -> LandmarkFile:
    """The faces, with what the other columns hold in these rows."""

    def column(names: tuple[str, ...]) -> np.ndarray | None:
        return table.numbers([name])[rows, 0] if (name := _first(table, names)) else None

    files = np.array(table.text("file"))[rows].tolist() if table.has("file") else None
    sides = ("image_width", "image_height")
    size = table.numbers(sides)[rows] if table.has(*sides) else None
    return LandmarkFile(
        table.path, points, files, column(_FRAME_COLUMNS), column(_TIME_COLUMNS), size
    )


def _first(table: Table, names: tuple[str, ...]) -> str | None:
    return next(filter(table.has, names), None)


def _is_numbering(names: list[str]) -> bool:
    """The header that pandas writes for unnamed columns."""
    named = [name for name in names if name]
    return len(named) > 1 and named == [str(number) for number in range(len(named))]
