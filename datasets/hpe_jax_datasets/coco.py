"""The COCO builder."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from hpe_jax.geometry.boxes import square_at
from hpe_jax.io.pictures import decode_picture
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import NO_POSE, Sample

_REACH, _LARGEST = 6, 140
# Pairs of keypoints, and how many times their distance fits into a head's box when they are seen
# side on: the eyes, the ears, the nose and each ear, each eye and ear, and the shoulders.
_SPANS = {(1, 2): 3.9, (3, 4): 1.6, (0, 3): 1.9, (0, 4): 1.9, (1, 3): 2.3, (2, 4): 2.3, (5, 6): 0.7}


class _Picture(msgspec.Struct):
    id: int
    file_name: str


class _Person(msgspec.Struct):
    image_id: int
    keypoints: list[float]


class _Annotations(msgspec.Struct):
    images: list[_Picture]
    annotations: list[_Person]


class Coco(HeadPoseBuilder):
    """COCO: a rough box round each head in everyday scenes, from its keypoints, without poses."""

    TERMS = "Lin et al. 2014; labels CC BY 4.0, photos under their own terms"
    HAS_HEAD_BOXES = True
    STORES_PATCHES = True

    def samples(self) -> Iterator[Sample]:
        return self.in_parallel(self._heads, list(people_in(self.tree).items()))

    def _heads(self, job: tuple[str, list[np.ndarray]]) -> Iterator[Sample | str]:
        file, people = job
        if (name := self.tree.ending_in(file)) is None:
            yield "skipped {} pictures that are not in the folder"
            return
        image = decode_picture(self.tree.read(name), self.tree.path(name))
        for box in map(_head_box, people):
            if box is None:
                yield "skipped {} people whose heads have too few keypoints"
            else:
                patch, placement = head_patch(image, box, _REACH, _LARGEST)
                yield Sample(file, file, patch, NO_POSE, box, placement=placement)


def people_in(tree: Tree) -> dict[str, list[np.ndarray]]:
    """For each picture's name, the (17, 3) keypoints of each person in it."""
    names = [n for n in tree.names if posixpath.basename(n).startswith("person_keypoints")]
    if not names:
        raise ValueError(f"{tree.root}: not COCO; no person_keypoints_*.json is in it")
    people = defaultdict(list)
    for name in names:
        try:
            labels = msgspec.json.decode(tree.read(name), type=_Annotations)
            files = {picture.id: picture.file_name for picture in labels.images}
            for person in labels.annotations:
                people[files[person.image_id]].append(np.reshape(person.keypoints, (17, 3)))
        except (msgspec.DecodeError, KeyError, ValueError) as error:
            raise ValueError(f"{tree.path(name)}: not COCO's keypoints ({error})") from None
    return people


def labels_every_head(people: list[np.ndarray]) -> bool:
    """A head seen from behind often has too few keypoints for a box."""
    return all(_head_box(person) is not None for person in people)


def _head_box(keypoints: np.ndarray) -> np.ndarray | None:
    """Foreshortening only shrinks a distance, so the largest estimate of the side is the best."""
    points, is_marked = keypoints[:, :2], keypoints[:, 2] > 0
    side = max(
        times * float(np.linalg.norm(points[a] - points[b])) * is_marked[[a, b]].all()
        for (a, b), times in _SPANS.items()
    )
    # The ears are nearest to the middle of the head.
    weights = is_marked[:5] * np.array([1, 1, 1, 6, 6])
    if side < 4 or not weights.any():
        return None
    return square_at(np.average(points[:5], 0, weights) - (0, 0.08 * side), side)
