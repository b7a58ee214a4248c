"""Cut out what a detector wrongly takes for heads, as a `scenes` dataset.

python scripts/false_heads.py DETECTOR FOLDER_WITHOUT_PEOPLE OUT
python scripts/false_heads.py DETECTOR scut_head:PATH OUT
python scripts/false_heads.py DETECTOR coco:PATH OUT --for-verifier

True heads are painted out, since all that a scene shows is learnt as no head. A verifier judges the
middle alone, so for it they stay, and smaller and weaker finds are cut out too.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import CropRule, crop_transform, warp
from hpe_jax.geometry.head_box import FALSE_FIND_CROP
from hpe_jax.inference.posing.detection import Detector
from hpe_jax.inference.posing.refinement import close_crops, read_crops
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.tree import Tree
from hpe_jax.weights.names import DEFAULT_MODEL
from hpe_jax.weights.opening import open_model
from hpe_jax_datasets.coco import labels_every_head, people_in

_CROP, _SIZE, _MOST = CropRule(FALSE_FIND_CROP), 176, 10
# A find that the pose model scores higher is mostly a head that has no label.
_UNLABELLED = 0.97


def pictures_of(source: str, step: int) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each one's name, its pixels, and the boxes of its true heads."""
    if Path(source).is_dir():
        for file in filter(is_picture, Path(source).iterdir()):
            yield file.name, as_picture(file), np.zeros((0, 4))
        return
    heads = open_dataset(source)
    names, firsts, owners = np.unique(heads["file"], return_index=True, return_inverse=True)
    people = people_in(Tree(source.partition(":")[2])) if heads.name == "coco" else {}
    for number in range(0, len(names), step):
        if labels_every_head(people.get(name := names[number], [])):
            yield name, heads.original(firsts[number]), heads.select(owners == number)["box"]


def main(detector: str, source: str, out: str, for_verifier: bool) -> None:
    find = Detector(open_model(detector), least_score=0.25 if for_verifier else 0.35)
    reader = open_model(DEFAULT_MODEL)
    for file, picture, true in pictures_of(source, 1 if for_verifier else 2):
        boxes = find(picture)[0]
        sides, true_sides = size_of(boxes).max(-1), size_of(true).max(-1)
        gaps = np.abs(centre_of(boxes)[:, None] - centre_of(true)).max(-1)
        is_false = (gaps > (sides[:, None] + true_sides) / 2.2).all(1)
        if len(true):
            # The smallest heads of a crowd are often not labelled.
            is_false &= sides > np.median(true_sides) * (0.5 if for_verifier else 1)
        boxes = boxes[is_false][:_MOST]
        if not for_verifier:
            picture, colour = picture.copy(), picture[::16, ::16].mean((0, 1))
            for x0, y0, x1, y1 in true.clip(0).round().astype(int):
                picture[y0:y1, x0:x1] = colour
        elif len(boxes):
            seen = read_crops(reader, [picture] * len(boxes), close_crops(reader, boxes))
            boxes = boxes[seen.score < _UNLABELLED]
        for number, transform in enumerate(crop_transform(*_CROP.squares(boxes), _SIZE)):
            content = encode_picture(warp(picture, transform, _SIZE))
            write_atomically(Path(out, f"{Path(file).stem}-{number}.jpg"), content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("detector", "source", "out"):
        parser.add_argument(name)
    parser.add_argument("--for-verifier", action="store_true")
    main(**vars(parser.parse_args()))
