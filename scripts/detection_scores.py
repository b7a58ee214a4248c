"""How well heads are found without boxes, beside YuNet's faces.

python scripts/detection_scores.py MODEL DETECTOR YUNET_FILE aflw2000:PATH FOLDER_WITHOUT_PEOPLE \
    [scut_head:PATH coco:PATH]
"""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

import hpe_jax
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.stress import STRESSES, recropped
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import as_picture
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.coco import people_in

Finder = Callable[[np.ndarray], np.ndarray]
# Smaller labelled heads count neither way: in pixels, and as a share of the picture's long side.
_SMALLEST, _SMALLEST_SHARE = 20, 1 / 30


def yunet(file: str) -> Finder:
    def find(picture: np.ndarray) -> np.ndarray:
        zoom = 640 / max(picture.shape)
        scaled = cv2.resize(picture, None, fx=zoom, fy=zoom)[..., ::-1]
        canvas = np.pad(scaled, [(0, 640 - side) for side in scaled.shape[:2]] + [(0, 0)])
        faces = network.detect(canvas)[1]
        boxes = np.zeros((0, 4)) if faces is None else faces[:, :4] / zoom
        return boxes + np.pad(boxes[:, :2], ((0, 0), (2, 0)))

    network = cv2.FaceDetectorYN.create(file, "", (640, 640), 0.6)
    return find


def portraits(find: Finder, faces: Dataset) -> None:
    """The share with exactly one find on the face, which is in the middle of its picture."""
    plain = recropped(faces)
    for name, samples, turns in (
        ("masked", STRESSES["mask"](faces), 0),
        ("dark", STRESSES["dark"](faces), 0),
        ("sideways", plain, 1),
        ("upside down", plain, 2),
    ):
        pictures = (np.rot90(samples.original(row), turns).copy() for row in range(len(samples)))
        ones = [(abs(centre_of(find(p)) / len(p) - 0.5) < 0.2).all(1).sum() == 1 for p in pictures]
        print(f"  exactly one, {name}: {np.mean(ones):.1%} of {len(ones)}")


def noses_of(people: list[np.ndarray]) -> np.ndarray:
    """Those of COCO's people whose nose and both eyes are visible."""
    return np.reshape([points[0, :2] for points in people if points[:3, 2].min() == 2], (-1, 2))


def scenes(find: Finder, heads: Dataset) -> None:
    counts = Counter[str]()
    people = people_in(Tree(heads.source.partition(":")[2])) if heads.name == "coco" else {}
    for file, first in zip(*np.unique(heads["file"], return_index=True), strict=True):
        picture, true = heads.original(first), heads["box"][heads["file"] == file]
        found, sides = find(picture), size_of(true).max(-1)
        gaps = abs(centre_of(true)[:, None] - centre_of(found)).max(-1) / sides[:, None]
        is_near = (gaps < 0.5) & (abs(np.log(size_of(found).max(-1) / sides[:, None])) < 1)
        rows, columns = linear_sum_assignment(np.where(is_near, gaps, 1e3))
        is_found = np.isin(range(len(true)), rows[is_near[rows, columns]])
        counted = sides >= max(_SMALLEST, _SMALLEST_SHARE * max(picture.shape))
        to_nose = abs(centre_of(true)[:, None] - noses_of(people.get(file, []))).max(-1)
        faces = counted & (to_nose < sides[:, None] / 2).any(1)
        counts.update(finds=len(found), right=is_found.sum(), heads=counted.sum())
        counts.update(found=is_found[counted].sum(), faces=faces.sum(), seen=is_found[faces].sum())
    of_faces = f", {counts['seen'] / max(counts['faces'], 1):.1%} of {counts['faces']} faces"
    print(
        f"  {heads.name}: precision {counts['right'] / counts['finds']:.1%}, "
        f"recall {counts['found'] / counts['heads']:.1%} of {counts['heads']} heads"
        + (of_faces if counts["faces"] else "")
    )


def main(model: str, detector: str, peer: str, aflw2000: str, empty: str, *crowds: str) -> None:
    estimator, faces = hpe_jax.load(model, detector=detector), open_dataset(aflw2000)
    finders: dict[str, Finder] = {
        "hpe-jax": lambda picture: np.reshape([head.box for head in estimator(picture)], (-1, 4)),
        "YuNet": yunet(peer),
    }
    for name, find in finders.items():
        print(name)
        portraits(find, faces.select(faces["in_benchmark"]).select(slice(None, None, 8)))
        false = [len(find(as_picture(f))) for f in Path(empty).iterdir() if is_picture(f)]
        print(f"  {sum(false)} false heads in {len(false)} pictures without people")
        for source in crowds:
            scenes(find, open_dataset(source))


if __name__ == "__main__":
    main(*sys.argv[1:])
