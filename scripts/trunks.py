"""Cut out the trunks of COCO's people, as a `scenes` dataset.

python scripts/trunks.py COCO OUT

From behind, a plain dark top between bare arms looks like hair between ears. So each trunk is also
given twice with its clothes dyed dark. Heads are painted out, since a scene is learnt as no head.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.coco import people_in

_SIZE, _SHORTEST, _MOST_PEOPLE = 176, 35, 3
_SHOULDERS, _HIPS = [5, 6], [11, 12]
_CLOTHED = ((5, 6), (5, 11), (6, 12), (11, 13), (12, 14), (13, 15), (14, 16))


def dyed(
    picture: np.ndarray, points: np.ndarray, length: float, rng: np.random.Generator
) -> np.ndarray:
    """Dark over the trunk, the legs and some of the upper arms, by the 17 keypoints."""
    clothes = np.zeros(picture.shape[:2], np.uint8)
    cv2.fillConvexPoly(clothes, cv2.convexHull(np.int32(points[_SHOULDERS + _HIPS, :2])), 1)
    sleeve, width = rng.uniform(0.4, 1), round(rng.uniform(0.22, 0.32) * length)
    for bone, reach in [*((bone, 1) for bone in _CLOTHED), ((5, 7), sleeve), ((6, 8), sleeve)]:
        start, end = points[list(bone)]
        if start[2] and end[2]:
            cv2.line(
                clothes, np.int32(start[:2]), np.int32(start + reach * (end - start))[:2], 1, width
            )
    share = cv2.GaussianBlur(np.float32(clothes), (0, 0), length / 100)[..., None]
    dark = picture * rng.uniform(0, 0.15) + rng.uniform(0, 15) + rng.uniform(0, 10, 3)
    return (picture + share * (dark - picture)).astype(np.uint8)


def without_heads(picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    holes = np.zeros(picture.shape[:2], np.uint8)
    for x0, y0, x1, y1 in boxes:
        cv2.ellipse(holes, (((x0 + x1) / 2, (y0 + y1) / 2), (x1 - x0, y1 - y0), 0), 1, -1)
    return cv2.inpaint(picture, holes, 2, cv2.INPAINT_TELEA)


def main(folder: str, out: str) -> None:
    rng, heads = np.random.default_rng(0), open_dataset(f"coco:{folder}")
    people = people_in(Tree(folder))
    for file in np.unique(heads["file"]):
        # People without keypoints, whom every crowd has, would keep their heads.
        if len(people[file]) > _MOST_PEOPLE or not all(each[:5].any() for each in people[file]):
            continue
        boxes, picture = heads["box"][heads["file"] == file].tolist(), None
        for person, points in enumerate(people[file]):
            neck, hips = points[_SHOULDERS, :2].mean(0), points[_HIPS, :2].mean(0)
            length = float(np.linalg.norm(hips - neck))
            if length < _SHORTEST or not points[_SHOULDERS + _HIPS, 2].all():
                continue
            if picture is None:
                picture = without_heads(as_picture(Path(folder, file)), boxes)
            versions = [picture, *(dyed(picture, points, length, rng) for _ in range(2))]
            for number, version in enumerate(versions):
                centre = neck + rng.uniform(0.25, 0.7) * (hips - neck)
                transform = crop_transform(centre, np.array(rng.uniform(1.5, 2.5) * length), _SIZE)
                content = encode_picture(warp(version, transform, _SIZE))
                write_atomically(Path(out, f"{Path(file).stem}-{person}-{number}.jpg"), content)


if __name__ == "__main__":
    main(*sys.argv[1:])
