"""Lay portraits side by side, as a video call or a collage does, and write them as a `csv` dataset.

python scripts/sheets.py OUT NAME:PATH [NAME:PATH ...]

A detector that has learnt only from single portraits overlooks the heads on such sheets.
"""

import sys
from pathlib import Path

import numpy as np
from csv_folder import Folder, Head

from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import centre_of, size_of, square_at
from hpe_jax.geometry.crop import crop_transform, transform_points, transform_rotation

_SHEETS, _TILE = 400, 88


def main(out: str, *names: str) -> None:
    rng, sources = np.random.default_rng(0), [with_head_boxes(open_dataset(n)) for n in names]
    folder = Folder(Path(out))
    for number in range(_SHEETS):
        heads = []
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
            pose = transform_rotation(crop, head["rotation"])[0]
            # The whole tile, so that its neighbours are stored with it.
            box = square_at(corner + _TILE / 2, _TILE)
            heads.append(Head(pose, transform_points(crop, head["landmarks"])[0], box))
        folder.add(sheet, str(number), heads)
    folder.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
