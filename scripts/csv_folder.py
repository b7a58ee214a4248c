"""Writing pictures of one head each, with their poses and landmarks, as a `csv` dataset."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pictures import encode_picture
from hpe_jax.io.pose_tables import QUATERNION
from hpe_jax.io.tables import format_rows


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._rows = [
            ["file", "group", *QUATERNION, *(f"{a}_{n}" for n in range(68) for a in "xyz")]
        ]

    def add(self, picture: np.ndarray, group: str, pose: np.ndarray, points: np.ndarray) -> None:
        name = f"{len(self._rows):06}.jpg"
        self._path.mkdir(parents=True, exist_ok=True)
        (self._path / name).write_bytes(encode_picture(picture))
        wxyz = Rotation.from_matrix(pose).as_quat(scalar_first=True)
        self._rows.append([name, group, *wxyz.round(5).tolist(), *points.round(1).ravel().tolist()])

    def close(self) -> None:
        if len(self._rows) > 1:
            write_atomically(self._path / "poses.csv", format_rows(self._rows))
