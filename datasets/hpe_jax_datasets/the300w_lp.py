"""The 300W-LP builder."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hpe_jax.geometry.boxes import box_of
from hpe_jax.geometry.face68 import MIRROR
from hpe_jax.io.pictures import decode_picture
from hpe_jax.io.tree import Tree
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.mat_files import find_stems, read_mat, rotation_of
from hpe_jax_datasets.sample import Sample

_FLIP = np.diag([-1.0, 1.0, 1.0])
# Reading `.mat` files holds the GIL. Past this many faces, processes repay their start.
_MANY_FACES = 600


class _View(NamedTuple):
    stem: str
    points_file: str
    flipped: bool


class The300wLp(HeadPoseBuilder):
    """300W-LP: the faces of 300-W, each turned to 8–18 poses and mirrored; 122,450 pictures."""

    TERMS = "Zhu et al. 2016, photos from 300-W (Sagonas et al.); research only"

    def samples(self) -> Iterator[Sample]:
        stems = find_stems(self.tree, r"(?:AFW|HELEN|IBUG|LFPW)_[^/]*_\d+")
        if not stems:
            raise ValueError(
                f"{self.source}: not 300W-LP; no file like AFW/AFW_134212_1_0.jpg is in it"
            )
        faces = defaultdict(list)
        for stem in stems:
            folder, name = posixpath.split(stem)
            root, subset = posixpath.split(folder)
            points_file = self.tree.find(
                posixpath.join(root, "landmarks", name.split("_")[0], f"{name}_pts.mat")
            )
            if points_file is None:
                self.notes["skipped {} views without their landmarks/<set>/<name>_pts.mat"] += 1
            else:
                view = _View(stem, points_file, subset.lower().endswith("_flip"))
                faces[root, name.rpartition("_")[0]].append(view)
        return self.in_parallel(
            partial(_face, self.tree), list(faces.values()), len(faces) > _MANY_FACES
        )


def _face(tree: Tree, views: list[_View]) -> Iterator[Sample]:
    poses = [read_mat(tree, f"{view.stem}.mat", Pose_Para=(1, 7))[0] for view in views]
    rotations = [rotation_of(pose) for pose in poses]
    # The points belong to the unflipped picture. A flipped one's pose is a separate fit, about
    # a degree from the mirror image, so it stands in only when its twin is absent.
    cameras: dict[str, np.ndarray] = {}
    for view, pose, rotation in zip(views, poses, rotations, strict=True):
        if view.flipped:
            cameras.setdefault(view.points_file, pose[0, 6] * _FLIP @ rotation @ _FLIP)
        else:
            cameras[view.points_file] = pose[0, 6] * rotation
    points = np.stack([read_mat(tree, name, pts_3d=(68, 2))[0] for name in cameras])
    lifted = dict(zip(cameras, add_depth(points, np.stack([*cameras.values()])), strict=True))

    for view, rotation in zip(views, rotations, strict=True):
        name = tree.require(f"{view.stem}.jpg")
        image = tree.read(name)
        width = decode_picture(image, tree.path(name)).shape[1]
        landmarks = lifted[view.points_file]
        if view.flipped:
            # The makers count pixels from 1.
            landmarks = landmarks[list(MIRROR)] @ _FLIP + (width + 1, 0, 0)
        yield Sample(
            file="/".join(name.split("/")[-2:]),
            group=photo_of(posixpath.basename(name)),
            image=image,
            rotation=rotation,
            box=box_of(landmarks),
            landmarks=landmarks,
        )


def add_depth(points: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """Lift (views, n, 2) projections of one shape to 3D, given each view's `scale · R`.

    Depth is NaN if the views all look from one direction.
    """
    centred = points - points.mean(1, keepdims=True)
    shape, _, rank, _ = np.linalg.lstsq(
        np.concatenate(cameras[:, :2]), np.concatenate(centred.mT), rcond=1e-3
    )
    depth = cameras[:, 2] @ shape if rank == 3 else np.full(points.shape[:2], np.nan)
    return np.concatenate([points, depth[..., None]], -1)


def photo_of(name: str) -> str:
    """The source photo of a view: its name up to the end of the first number."""
    return re.split(r"(?<=\d)\D", name, maxsplit=1)[0]
