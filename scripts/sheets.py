"""Lay portraits side by side, as a video call or a collage does, and write them as a `csv` dataset.

python scripts/sheets.py OUT NAME:PATH [NAME:PATH ...]

A detector that has learnt only from single portraits overlooks the heads on such sheets.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import centre_of, size_of, square_at
from hpe_jax.geometry.crop import crop_transform, transform_points, transform_rotation
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pictures import encode_picture
from hpe_jax.io.pose_tables import QUATERNION
from hpe_jax.io.tables import format_rows

_SHEETS, _TILE = 400, 88


def main(out: str, *names: str) -> None:
    rng, sources = np.random.default_rng(0), [with_head_boxes(open_dataset(n)) for n in names]
    points = [f"{axis}_{n}" for n in range(68) for axis in "xyz"]
    rows = [["file", "x0", "y0", "x1", "y1", *QUATERNION, *points]]
    for file in (f"{number}.jpg" for number in range(_SHEETS)):
        down, across = rng.integers(2, 6, 2)
        pitch = _TILE + rng.choice([0, 0, 2, 6, 14])
        sheet = np.full((down * pitch, across * pitch, 3), rng.choice([0, 40, 128, 255]), np.uint8)
        span, turn = rng.uniform(1.15, 2.3), 90 * rng.choice([0, 0, 0, 0, 1, 2, 3])
        for corner in pitch * np.array([*np.ndindex(across, down)]):
            source = sources[rng.integers(len(sources))]
            head = source.select(rng.integers(len(source), size=1))
            side = size_of(head["head_box"])[:, 0]
            room = (span - 1) * side * rng.uniform(-0.25, 0.25, 2)
            extent, angle = span * side * rng.uniform(0.9, 1.15), np.full(1, turn)
            crop = crop_transform(centre_of(head["head_box"]) + room, extent, _TILE, angle)
            sheet[corner[1] :, corner[0] :][:_TILE, :_TILE] = head.crops(crop, _TILE)[0]
            crop[..., 2] += corner
            pose = Rotation.from_matrix(transform_rotation(crop, head["rotation"])[0])
            # The whole tile, so that its neighbours are stored with it.
            box = square_at(corner + _TILE / 2, _TILE)
            landmarks = transform_points(crop, head["landmarks"]).ravel()
            numbers = np.concatenate([box, pose.as_quat(scalar_first=True), landmarks])
            rows.append([file, *numbers.round(4).tolist()])
        write_atomically(Path(out, file), encode_picture(sheet))
    write_atomically(Path(out, "poses.csv"), format_rows(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
