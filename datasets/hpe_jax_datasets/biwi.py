"""The BIWI builder."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hpe_jax import rotations
from hpe_jax.geometry.boxes import is_within, square_at
from hpe_jax.geometry.camera import Camera, ray_rotation
from hpe_jax.io.pictures import decode_picture
from hpe_jax.io.tree import Archive
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import Sample

_FRAME = re.compile(r"(?:.*/)?frame_\d+_rgb\.(?:png|jpg)", re.IGNORECASE)
# Four people were recorded twice, says the dataset's readme.
_FIRST_VIDEO_OF_PERSON = {"15": "03", "18": "05", "21": "02", "22": "07"}
# The size of the reference head's box.
_FACE_MM = 150
_NOMINAL_KINECT = Camera(
    np.array([[517.679, 0, 320], [0, 517.679, 240.5], [0, 0, 1]]),
    np.zeros(4),
    np.eye(3),
    np.zeros(3),
)


class Biwi(HeadPoseBuilder):
    """The BIWI Kinect Head Pose Database: 24 videos of 20 people, 15,678 frames."""

    TERMS = "Fanelli et al. 2013; non-commercial"
    STORES_PATCHES = True
    ARCHIVES = (Archive("kinect_head_pose_db.tgz", "_rgb."), Archive("db_annotations.tgz"))

    def samples(self) -> Iterator[Sample]:
        pictures = list(filter(_FRAME.fullmatch, self.tree.names))
        if not pictures:
            raise ValueError(
                f"{self.source}: not BIWI; no file like 01/frame_00003_rgb.png is in it"
            )
        cameras = {folder: self._camera(folder) for folder in set(map(posixpath.dirname, pictures))}
        labelled = []
        for picture in pictures:
            if (pose := self.depth_camera_pose(picture)) is None:
                self.notes["skipped {} frames without a _pose.txt or _pose.bin"] += 1
            else:
                labelled.append((picture, cameras[posixpath.dirname(picture)], *pose))
        return self.in_parallel(lambda job: self._sample(*job), labelled)

    def depth_camera_pose(self, picture: str) -> tuple[np.ndarray, np.ndarray] | None:
        """The labelled rotation and centre, in mm, for a picture's name, if there are any."""
        stem = picture.rpartition("_")[0]
        if name := self.tree.find(f"{stem}_pose.txt"):
            numbers = self._numbers(name, (12,), "a 3×3 rotation and the head's centre")
            return self._rotation(name, numbers[:9]), numbers[9:]
        if not (name := self._bins.get(self._in_video(f"{stem}_pose.bin").lower())):
            return None
        data = self.tree.read(name)
        if len(data) != 24 or not np.isfinite(numbers := np.frombuffer(data, "<f4")).all():
            raise ValueError(f"{self.tree.path(name)}: should hold six float32 numbers")
        # Rz(c)·Ry(b)·Rx(a) is the inverse of Rx(−a)·Ry(−b)·Rz(−c).
        centre, (a, b, c) = numbers.astype(float).reshape(2, 3)
        return np.asarray(rotations.euler_to_matrix(np.array([-b, a, -c]), "300w_lp")).T, centre

    def _sample(
        self, picture: str, camera: Camera, rotation: np.ndarray, centre_mm: np.ndarray
    ) -> Iterator[Sample]:
        path, file = self.tree.path(picture), self._in_video(picture)
        image = decode_picture(self.tree.read(picture), path)
        centre = camera.from_world(centre_mm)
        box = square_at(
            camera.project(centre[None])[0], _FACE_MM * camera.focal_length / max(centre[2], 1)
        )
        if centre[2] < _FACE_MM or not is_within(box, image):
            raise ValueError(f"{path}: its label puts the head outside the picture")
        patch, placement = head_patch(image, box)
        video = posixpath.dirname(file)
        yield Sample(
            file=file,
            group=_FIRST_VIDEO_OF_PERSON.get(video, video),
            image=patch,
            rotation=camera.rotation @ rotation,
            box=box,
            ray=ray_rotation(centre),
            placement=placement,
            published_rotation=rotation,
            # The usual subset is known only from a list, which a protocol reads.
            in_benchmark=False,
        )

    def _in_video(self, name: str) -> str:
        """A file as `NN/name`, even if the source is that video's own folder."""
        return "/".join([self.tree.root.absolute().name, *name.split("/")][-2:])

    def _camera(self, folder: str) -> Camera:
        name = self.tree.find(posixpath.join(folder, "rgb.cal"))
        if name is None:
            self.notes[
                "no rgb.cal for {} of the videos: their labels stay in the depth camera's frame"
            ] += 1
            return _NOMINAL_KINECT
        numbers = self._numbers(name, (25, 27), "intrinsics, distortion, rotation and translation")
        intrinsics, distortion, rotation, translation, _ = np.split(numbers, [9, 13, 22, 25])
        return Camera(
            intrinsics.reshape(3, 3), distortion, self._rotation(name, rotation), translation
        )

    @cached_property
    def _bins(self) -> dict[str, str]:
        """The makers ship the `_pose.bin` files apart from the frames."""
        return {
            self._in_video(name).lower(): name
            for name in self.tree.names
            if name.lower().endswith("_pose.bin")
        }

    def _numbers(self, name: str, counts: tuple[int, ...], what: str) -> np.ndarray:
        try:
            numbers = np.array(self.tree.read(name).decode("utf-8-sig").split(), float)
        except ValueError:
            numbers = np.zeros(0)
        if len(numbers) not in counts or not np.isfinite(numbers).all():
            raise ValueError(f"{self.tree.path(name)}: should hold {what}, {counts[0]} numbers")
        return numbers

    def _rotation(self, name: str, entries: np.ndarray) -> np.ndarray:
        # The text keeps six digits, so it is only nearly a rotation.
        rotation = np.asarray(rotations.nined_to_matrix(entries))
        if not np.allclose(rotation.ravel(), entries, atol=0.02):
            raise ValueError(f"{self.tree.path(name)}: its matrix is not a rotation")
        return rotation
