"""Landmarks in arrays: `.npy`, `.npz` and JSON."""

import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

# What NumPy, and the parsers that it calls, raise on a damaged file.
_DAMAGE = (
    ValueError,
    EOFError,
    OSError,
    SyntaxError,
    TypeError,
    RuntimeError,
    MemoryError,
    OverflowError,
    TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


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


def read_arrays(path: Path, counts: Collection[int]) -> Faces:
    """`counts` are the likely numbers of points, for shapes that do not show where a face ends."""
    loaded = _from_json(path) if path.suffix.lower() == ".json" else _from_numpy(path)
    arrays = {name.lower(): array for name, array in loaded.items()}
    clouds = [name for name, array in arrays.items() if array.ndim >= 2 and name != "image_size"]
    if "landmarks" not in arrays and len(clouds) != 1:
        found = ", ".join(arrays)[:80]
        raise ValueError(f"{path}: expected an array named landmarks, found {found}")
    points = as_frames(path, arrays["landmarks" if "landmarks" in arrays else clouds[0]], counts)
    frames, faces = points.shape[:2]
    about: dict[str, Any] = {}
    if faces > 1:
        about = {"frames": np.arange(frames).repeat(faces).tolist()}
        about["tracks"] = [*range(faces)] * frames
    for name in set(Faces._fields[1:]) & set(arrays):
        array, each = arrays[name], (2,) * (name == "image_size")
        if array.dtype.kind not in ("fiu" if each else "fiuUS"):
            raise ValueError(f"{path}: {name} holds {array.dtype}")
        if array.shape not in (each, (frames, *each), (frames * faces, *each)):
            raise ValueError(f"{path}: {name} has shape {array.shape}, for {frames} frames")
        array = array.astype(str) if name == "files" or array.dtype.kind == "S" else array
        array = array.reshape(-1, *each)
        about[name] = array.repeat(frames * faces // len(array), 0).tolist()
    return Faces(points.reshape(-1, *points.shape[2:]), **about)


def as_frames(path: Path, values: np.ndarray, counts: Collection[int]) -> np.ndarray:
    """(frames, faces, points, axes) from the shapes that detectors give."""
    if values.dtype.kind not in "fiu" or values.size == 0 or not 0 < values.ndim < 5:
        raise ValueError(f"{path}: holds no landmarks, but {values.dtype} of shape {values.shape}")
    if values.ndim > 1 and values.shape[-1] in counts and values.shape[-2] in (2, 3):
        values = values.mT
    if (width := values.shape[-1]) > 5 or values.ndim == 1:
        axes = next((n for n in (3, 4, 2) if width % n == 0 and width // n in counts), None)
        if axes is None:
            expected = " or ".join(map(str, sorted(counts)))
            raise ValueError(
                f"{path}: rows of {width} numbers are not x, y and z of {expected} points"
            )
        values = values.reshape(*values.shape[:-1], -1, axes)
    # MediaPipe follows z with a point's visibility and presence.
    values, rows = values[..., :3], values.shape[-2]
    fitting = [rows] if rows in counts else [count for count in counts if rows % count == 0]
    if len(fitting) > 1:
        raise ValueError(f"{path}: {rows} rows may be faces of {fitting} points; number the frames")
    shape = (*(fitting or [rows]), values.shape[-1])
    return values.reshape(*((-1, 1) if values.ndim == 2 else (len(values), -1)), *shape)


def _from_numpy(path: Path) -> dict[str, np.ndarray]:
    try:
        # Mapping reads nothing yet, and notices a header that promises more than the file holds.
        loaded = np.load(path, "r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"landmarks": np.asarray(loaded)}
        with loaded:
            return {name: np.asarray(array) for name, array in loaded.items()}
    except _DAMAGE:
        raise ValueError(
            f"{path}: not a whole NumPy file of plain arrays (pickled objects are never loaded; "
            "write NaN for a missing face)"
        ) from None


def _from_json(path: Path) -> dict[str, np.ndarray]:
    def as_point(fields: dict[str, Any]) -> Any:
        return [fields[a] for a in "xyz" if a in fields] if {"x", "y"} <= set(fields) else fields

    try:
        given = json.loads(path.read_bytes(), object_hook=as_point)
        lists = given if isinstance(given, dict) else {"landmarks": given}
        if isinstance(frames := lists.get("landmarks"), list):
            blank = np.full(np.shape(next(filter(None, frames), [])), np.nan)
            lists["landmarks"] = np.array([frame or blank for frame in frames], float)
        return {name: np.asarray(value) for name, value in lists.items()}
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise ValueError(
            f"{path}: expected JSON with a list of frames, each null or equally many points"
        ) from None
