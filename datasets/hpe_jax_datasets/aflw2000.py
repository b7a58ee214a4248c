"""The AFLW2000 builder."""

import posixpath
from collections.abc import Iterator

import numpy as np

from hpe_jax.geometry.boxes import box_of
from hpe_jax.io.pictures import decode_picture
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.mat_files import find_stems, read_mat, rotation_of
from hpe_jax_datasets.sample import Sample


class Aflw2000(HeadPoseBuilder):
    """AFLW2000-3D: the first 2,000 faces of AFLW, with fitted poses and 3D landmarks."""

    TERMS = "Zhu et al. 2016, photos from AFLW (Köstinger et al. 2011); research only"

    def samples(self) -> Iterator[Sample]:
        stems = find_stems(self.tree, r"image\d+")
        if not stems:
            raise ValueError(f"{self.source}: not AFLW2000; no file like image00002.jpg is in it")
        # The makers' archive has example files in a subfolder, below the dataset's own.
        folder = min(map(posixpath.dirname, stems), key=len)
        return self.in_parallel(self._face, [s for s in stems if posixpath.dirname(s) == folder])

    def _face(self, stem: str) -> Iterator[Sample]:
        pose, points, landmarks = read_mat(
            self.tree, f"{stem}.mat", Pose_Para=(1, 7), pt2d=(2, -1), pt3d_68=(3, 68)
        )
        name = self.tree.require(f"{stem}.jpg")
        image = self.tree.read(name)
        decode_picture(image, self.tree.path(name))
        yield Sample(
            file=posixpath.basename(name),
            group=posixpath.basename(stem),
            image=image,
            rotation=rotation_of(pose),
            box=box_of(landmarks.T),
            landmarks=landmarks.T * (1, 1, -1),
            # With the -1 that marks each missing point, as the published figures were made.
            published_box=box_of(points.T),
            in_benchmark=bool((np.abs(np.degrees(pose[0, :3])) <= 99).all()),
        )
