"""The builder that renders the VALID avatars."""

import posixpath
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import tensorflow_datasets as tfds

from hpe_jax.io.kinds import is_picture
from hpe_jax.io.pictures import read_picture
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.sample import Sample

_SCENES = 40


class Rendered(HeadPoseBuilder):
    """168 pictures of each `.glb` avatar, from all sides, on any pictures that the folder holds."""

    # Part of the cache's path: raise it when the pictures or their labels change.
    VERSION = tfds.core.Version("1.2.0")
    TERMS = "rendered from the VALID avatars, Do et al. 2023; MIT"

    def samples(self) -> Iterator[Sample]:
        avatars = [name for name in self.tree.names if name.lower().endswith(".glb")]
        if not avatars:
            raise ValueError(
                f"{self.source}: no VALID avatar, such as Asian_F_1_Busi.glb, is in it"
            )
        if not (find_spec("moderngl") and find_spec("meshoptimizer")):
            raise OSError("rendering needs an extra: pip install 'hpe-jax[render]'")
        return self.in_parallel(partial(_pictures_of, self.tree), avatars, processes=True)


def _pictures_of(tree: Tree, name: str) -> Iterator[Sample]:
    from hpe_jax_datasets.rendering.avatar import Avatar
    from hpe_jax_datasets.rendering.portraits import portraits

    try:
        avatar = Avatar(tree.read(name))
    except (ValueError, LookupError, TypeError, RuntimeError, struct.error) as error:
        raise ValueError(
            f"{tree.path(name)}: not a VALID avatar, or a truncated one ({error!r})"
        ) from None
    stem = posixpath.splitext(posixpath.basename(name))[0]
    rng = np.random.default_rng(zlib.crc32(stem.encode(errors="surrogateescape")))
    chosen = rng.permutation(list(filter(is_picture, tree.names)))[:_SCENES].tolist()
    scenes = [read_picture(tree.read(scene), tree.path(scene)) for scene in chosen]
    return portraits(avatar, stem, scenes, rng)
