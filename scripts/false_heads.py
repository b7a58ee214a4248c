"""Cut out what a detector wrongly takes for heads, as a `scenes` dataset.

python scripts/false_heads.py DETECTOR FOLDER_WITHOUT_PEOPLE OUT
python scripts/false_heads.py DETECTOR scut_head:PATH OUT [MODEL]

True heads are painted out, since all that a scene shows is learnt as no head. With a MODEL like
compact360, only the finds that it is in some doubt about are kept.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import CropRule, crop_transform, warp
from hpe_jax.inference.posing.detection import Detector
from hpe_jax.inference.posing.refinement import crops_round, read_crops
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.weights.opening import open_model

_CROP, _SIZE, _MOST = CropRule(2.6), 176, 10


def pictures_of(source: str) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each one's name, its pixels, and the boxes of its true heads."""
    if Path(source).is_dir():
        for file in filter(is_picture, Path(source).iterdir()):
            yield file.name, as_picture(file), np.zeros((0, 4))
        return
    heads = open_dataset(source)
    names, firsts, owners = np.unique(heads["file"], return_index=True, return_inverse=True)
    for number in range(0, len(names), 2):
        yield names[number], heads.original(firsts[number]), heads.select(owners == number)["box"]


def main(name: str, source: str, out: str, model: str | None = None) -> None:
    reader = model and open_model(model)
    detector = Detector(open_model(name), least_score=0.35)
    for file, picture, true in pictures_of(source):
        boxes = detector(picture)[0]
        sides, true_sides = size_of(boxes).max(-1), size_of(true).max(-1)
        gaps = np.abs(centre_of(boxes)[:, None] - centre_of(true)).max(-1)
        is_false = (gaps > (sides[:, None] + true_sides) / 2.2).all(1)
        if len(true):
            # The smallest heads of a crowd are often not labelled.
            is_false &= sides > np.median(true_sides)
        boxes = boxes[is_false][:_MOST]
        if reader and len(boxes):
            seen = read_crops(reader, [picture] * len(boxes), crops_round(reader, boxes))
            boxes = boxes[seen.score > 0.15]
        picture, colour = picture.copy(), picture[::16, ::16].mean((0, 1))
        for x0, y0, x1, y1 in true.clip(0).round().astype(int):
            picture[y0:y1, x0:x1] = colour
        for number, transform in enumerate(crop_transform(*_CROP.squares(boxes), _SIZE)):
            content = encode_picture(warp(picture, transform, _SIZE))
            write_atomically(Path(out, f"{Path(file).stem}-{number}.jpg"), content)


if __name__ == "__main__":
    main(*sys.argv[1:])
