"""Writing pictures, with their heads' poses and landmarks, as a `csv` dataset."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.geometry.boxes import box_of
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pictures import encode_picture
from hpe_jax.io.pose_tables import BOX, QUATERNION
from hpe_jax.io.tables import format_rows


class Head(NamedTuple):
    pose: np.ndarray
    landmarks: np.ndarray
    box: np.ndarray | None = None
    """By default the landmarks' own. With a larger one, more round the head is stored."""


class Folder:
    def __init__(self, path: Path) -> None:
        points = (f"{axis}_{n}" for n in range(68) for axis in "xyz")
        self._path, self._rows = path, [["file", "group", *BOX, *QUATERNION, *points]]

    def add(self, picture: np.ndarray, group: str, heads: Iterable[Head]) -> None:
        name = f"{len(self._rows):06}.jpg"
        self._path.mkdir(parents=True, exist_ok=True)
        (self._path / name).write_bytes(encode_picture(picture))
        for pose, points, given in heads:
            wxyz = Rotation.from_matrix(pose).as_quat(scalar_first=True).round(5)
            box, points = box_of(points) if given is None else given, points.ravel()
            self._rows.append([name, group, *box.round(1), *wxyz, *points.round(1)])

    def close(self) -> None:
        if len(self._rows) > 1:
            write_atomically(self._path / "poses.csv", format_rows(self._rows))
