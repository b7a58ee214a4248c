"""Landmarks in arrays: `.npy`, `.npz` and JSON."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from hpe_jax.io.tables import Table, column_names


def read_arrays(path: Path, counts: Collection[int], about: str) -> tuple[Table, np.ndarray]:
    """A row for each face, from the arrays whose names match `about`, and the faces' points."""
    is_json = path.suffix.lower() == ".json"
    try:
        loaded = _from_json(path) if is_json else _from_numpy(path)
    # NumPy, and the parsers that it calls, answer a damaged file with a dozen kinds of error.
    except Exception:
        raise ValueError(
            f"{path}: expected JSON with a list of frames, each null or equally many points"
            if is_json
            else f"{path}: not a whole NumPy file of plain arrays (pickled objects are never "
            "loaded; write NaN for a missing face)"
        ) from None
    arrays = dict(zip(column_names([*loaded]), loaded.values(), strict=True))
    if (size := arrays.pop("image_size", np.zeros(0))).shape[-1:] == (2,):
        arrays |= {"image_width": size[..., 0], "image_height": size[..., 1]}
    clouds = {"landmarks"} & {*arrays} or {name for name in arrays if arrays[name].ndim >= 2}
    if len(clouds) != 1:
        raise ValueError(f"{path}: expected an array named landmarks, not {', '.join(loaded)[:80]}")
    points = as_frames(path, arrays.pop(clouds.pop()), counts)
    frames, faces = points.shape[:2]
    columns = {name: a for name, a in arrays.items() if re.fullmatch(about, name) and a.ndim < 3}
    if faces > 1:
        columns.setdefault("frame", np.arange(frames))
        columns.setdefault("track", np.tile(np.arange(faces), frames))
    for name, array in columns.items():
        if array.shape not in ((), (frames,), (frames * faces,), (frames, faces)):
            raise ValueError(f"{path}: {name} has shape {array.shape}, for {frames} frames")
    cells = [a.astype(str).repeat(frames * faces // a.size).tolist() for a in columns.values()]
    rows = {face + 1: [column[face] for column in cells] for face in range(frames * faces)}
    return Table(path, [*columns], rows), points.reshape(-1, *points.shape[2:])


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
    # Mapping reads nothing yet, and notices a header that promises more than the file holds.
    loaded = np.load(path, "r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"landmarks": np.asarray(loaded)}
    with loaded:
        return {name: np.asarray(array) for name, array in loaded.items()}


def _from_json(path: Path) -> dict[str, np.ndarray]:
    def as_point(fields: dict[str, Any]) -> Any:
        return [fields[a] for a in "xyz" if a in fields] if {"x", "y"} <= set(fields) else fields

    given = json.loads(path.read_bytes(), object_hook=as_point)
    lists = given if isinstance(given, dict) else {"landmarks": given}
    if isinstance(frames := lists.get("landmarks"), list):
        blank = np.full(np.shape(next(filter(None, frames), [])), np.nan)
        lists["landmarks"] = np.array([frame or blank for frame in frames], float)
    return {name: np.asarray(value) for name, value in lists.items()}
