"""Copy the pictures that the bundled model picks from a folder.

python scripts/pick_pictures.py turned FOLDER OUT MOST     # crops of one head, past 40°
python scripts/pick_pictures.py faceless FOLDER OUT MOST   # scenes in which it is sure of no face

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
    model = hpe_jax.load().model
    for start in range(0, len(files), 64):
        pictures = [as_picture(file) for file in files[start : start + 64]]
        crops = model.crops_from(np.array([box_of_head_picture(each) for each in pictures]))
        yield from read_crops(model, pictures, crops).rotation[:, 2, 2] < np.cos(np.radians(40))


def faceless(files: list[Path]) -> Iterator[bool]:
    estimator = hpe_jax.load()
    for heads in estimator.batch(files):
        yield not any(head.score > 0.98 for head in heads)


def main(which: str, folder: str, out: str, most: str) -> None:
    files = sorted(filter(is_picture, Path(folder).rglob("*")))[: int(most)]
    Path(out).mkdir(parents=True, exist_ok=True)
    picks = {"turned": turned, "faceless": faceless}[which](files)
    for file, is_picked in zip(files, picks, strict=True):
        if is_picked:
            shutil.copy(file, Path(out, "-".join(file.relative_to(folder).parts)))


if __name__ == "__main__":
    main(*sys.argv[1:])
