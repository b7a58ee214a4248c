"""Cut out what a detector takes for heads in pictures without people, as a `scenes` dataset.

python scripts/false_heads.py DETECTOR FOLDER OUT
"""

import sys
from pathlib import Path

from hpe_jax.geometry.crop import CropRule, crop_transform, warp
from hpe_jax.inference.detection import Detector
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.weights import load_model

_CROP, _SIZE, _MOST = CropRule(2.6), 176, 10


def main(name: str, folder: str, out: str) -> None:
    detector = Detector(load_model(name), least_score=0.35)
    for file in filter(is_picture, Path(folder).iterdir()):
        boxes = detector(picture := as_picture(file))[0][:_MOST]
        for number, transform in enumerate(crop_transform(*_CROP.squares(boxes), _SIZE)):
            content = encode_picture(warp(picture, transform, _SIZE))
            write_atomically(Path(out, f"{file.stem}-{number}.jpg"), content)


if __name__ == "__main__":
    main(*sys.argv[1:])
