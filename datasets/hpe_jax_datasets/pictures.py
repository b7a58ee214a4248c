"""The builders for folders of pictures without labels."""

import posixpath
from collections.abc import Iterator

import numpy as np

from hpe_jax.geometry.boxes import box_of_head_picture
from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import read_picture
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import NO_POSE, Sample


class Pictures(HeadPoseBuilder):
    """Pictures with one head near the middle of each, for a teacher to label."""

    TERMS = "the user's own"
    IS_USERS_OWN = True
    STORES_PATCHES = True

    def samples(self) -> Iterator[Sample]:
        names = list(filter(is_picture, self.tree.names))
        if not names:
            raise ValueError(f"{self.source}: holds no picture")
        return self.in_parallel(self._sample, names)

    def _sample(self, name: str) -> Iterator[Sample]:
        image = read_picture(self.tree.read(name), self.tree.path(name))
        box = (
            box_of_head_picture(image) if self.HAS_HEADS else np.array([0, 0, *image.shape[1::-1]])
        )
        patch, placement = head_patch(image, box)
        yield Sample(name, posixpath.splitext(name)[0], patch, NO_POSE, box, placement=placement)


class Scenes(Pictures):
    """Pictures without people, from which a model learns what is no head."""

    HAS_HEADS = False
