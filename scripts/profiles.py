"""Copy the crops of one head in which the bundled model sees it turned by more than 40°.

python scripts/profiles.py FOLDER OUT MOST

Only the first MOST pictures are looked at.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import hpe_jax
from hpe_jax.geometry.boxes import box_of_head_picture
from hpe_jax.inference.posing.refinement import read_crops
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture


def turned(files: list[Path]) -> Iterator[bool]:
    model = hpe_jax.load().predictor
    for start in range(0, len(files), 64):
        pictures = [as_picture(file) for file in files[start : start + 64]]
        crops = model.crops_from(np.array([box_of_head_picture(each) for each in pictures]))
        yield from read_crops(model, pictures, crops).rotation[:, 2, 2] < np.cos(np.radians(40))


def main(folder: str, out: str, most: str) -> None:
    files = sorted(filter(is_picture, Path(folder).rglob("*")))[: int(most)]
    Path(out).mkdir(parents=True, exist_ok=True)
    for file, is_picked in zip(files, turned(files), strict=True):
        if is_picked:
            shutil.copy(file, Path(out, "-".join(file.relative_to(folder).parts)))


if __name__ == "__main__":
    main(*sys.argv[1:])
