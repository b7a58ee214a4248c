"""The CMU Panoptic builder: finding each sequence's cameras, frames and labels."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hpe_jax.geometry.camera import Camera
from hpe_jax.io.pictures import decode_picture
from hpe_jax.io.tree import Archive
from hpe_jax.io.video import read_frames
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.panoptic_heads import fit_head, is_hidden, view_head
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import Sample

T = TypeVar("T")

_FILES = {
    kind: re.compile(rf"(?P<folder>(?:.*/)?){pattern}", re.IGNORECASE)
    for kind, pattern in {
        "calibration": r"calibration_(?P<key>[^/]+)\.json",
        "faces": r"hdFace3d/(?:[^/]+/)?faceRecon3D_hd(?P<key>\d+)\.json",
        "bodies": r"hdPose3d_stage1_coco19/(?:[^/]+/)?body3DScene_(?P<key>\d+)\.json",
        "pictures": r"hdImgs/[^/]+/(?P<key>00_\d\d_\d+)\.(?:jpg|png)",
        "videos": r"hdVideos/hd_(?P<key>00_\d\d)\.mp4",
    }.items()
}


@dataclass
class _Sequence:
    """File names by kind, and by frame number or camera."""

    files: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def name(self) -> str:
        return next(iter(self.files["calibration"]))


class _Frame(NamedTuple):
    sequence: _Sequence
    camera: Camera
    camera_name: str
    number: str
    picture: str | np.ndarray


class Panoptic(HeadPoseBuilder):
    """CMU Panoptic's HD views, labelled through the full 360° from its 3D faces."""

    TERMS = "Joo et al. 2015; non-commercial research"
    STORES_PATCHES = True
    ARCHIVES = (
        Archive("hdFace3d.tar", "faceRecon3D_hd"),
        Archive("hdPose3d_stage1_coco19.tar", "hdPose3d_stage1_coco19/"),
    )

    def __init__(self, source: str, *, data_dir: str | Path, frame_stride: int = 1) -> None:
        """Only frames whose number `frame_stride` divides are taken."""
        self.frame_stride = frame_stride
        super().__init__(source, data_dir=data_dir)

    def samples(self) -> Iterator[Sample]:
        sequences: dict[str, _Sequence] = defaultdict(_Sequence)
        for name in self.tree.names:
            for kind, pattern in _FILES.items():
                if match := pattern.fullmatch(name):
                    sequences[match["folder"]].files[kind][match["key"]] = name
        usable = [(folder, s) for folder, s in sequences.items() if s.files["faces"]]
        if not usable:
            raise ValueError(
                f"{self.source}: not CMU Panoptic; neither hdFace3d.tar nor "
                "hdFace3d/faceRecon3D_hd*.json is in it"
            )
        for folder, sequence in usable:
            if not sequence.files["calibration"]:
                raise FileNotFoundError(
                    f"{self.tree.path(folder)}: its calibration_*.json is missing"
                )
            if not (sequence.files["pictures"] or sequence.files["videos"]):
                raise FileNotFoundError(
                    f"{self.tree.path(folder)}: has neither hdImgs nor hdVideos"
                )
        return self.in_parallel(self._heads, (f for _, s in usable for f in self._frames(s)))

    def _frames(self, sequence: _Sequence) -> Iterator[_Frame]:
        files = sequence.files
        numbers = [number for number in files["faces"] if int(number) % self.frame_stride == 0]
        for name, camera in self._read(files["calibration"][sequence.name], _cameras).items():
            wanted = {}
            for number in numbers:
                if picture := files["pictures"].get(f"{name}_{number}"):
                    yield _Frame(sequence, camera, name, number, picture)
                else:
                    wanted[int(number)] = number
            if wanted and (video := files["videos"].get(name)):
                for index, image in self._video_frames(video, set(wanted)):
                    yield _Frame(sequence, camera, name, wanted[index], image)

    def _video_frames(self, video: str, wanted: set[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Those that can be read. One broken video must not cost the hours spent on the rest."""
        fault, lost = f"{video}: ends early", len(wanted)
        try:
            with self.tree.open(video) as file:
                for frame in read_frames(file, wanted, video):
                    lost -= 1
                    yield frame
        except ValueError as error:
            fault = str(error)
        if lost:
            literal = fault.replace("{", "{{").replace("}", "}}")
            self.notes[literal + "; skipped {} of its frames"] += lost

    def _heads(self, frame: _Frame) -> Iterator[Sample | str]:
        sequence, camera, image = frame.sequence, frame.camera, frame.picture
        faces = self._read(sequence.files["faces"][frame.number], _faces)
        if not faces:
            return
        if isinstance(image, str):
            base_name = posixpath.basename(image)
            image = decode_picture(self.tree.read(image), self.tree.path(image))
        else:
            base_name = f"{frame.camera_name}_{frame.number}.jpg"
        bodies_file = sequence.files["bodies"].get(frame.number)
        bodies = self._read(bodies_file, _bodies) if bodies_file else []
        heads = [fit_head(*face) for face in faces]
        is_blank = image[::8, ::8].std((0, 1)).max() < 2
        for head in heads:
            if head is None:
                yield "skipped {} heads with too few sure landmarks"
            elif is_blank:
                yield "skipped {} heads in blank frames"
            elif (view := view_head(head, camera, image)) is None:
                yield "skipped {} heads outside the picture"
            elif is_hidden(
                head, camera, [other for other in heads if other and other is not head], bodies
            ):
                yield "skipped {} heads hidden by someone else"
            else:
                if not bodies_file and len(heads) > 1:
                    yield "{} heads may be hidden by a body: their frames have no body3DScene file"
                patch, placement = head_patch(image, view["box"])
                file = f"{sequence.name}/hdImgs/{frame.camera_name}/{base_name}"
                yield Sample(file, sequence.name, patch, placement=placement, **view)

    def _read(self, name: str, parse: Callable[[Any], T]) -> T:
        try:
            return parse(json.loads(self.tree.read(name)))
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(
                f"{self.tree.path(name)}: truncated, or not in Panoptic's format ({error})"
            ) from None


def _cameras(calibration: Any) -> dict[str, Camera]:
    shapes = {"K": (3, 3), "distCoef": (-1,), "R": (3, 3), "t": (3,)}
    return {
        f"00_{camera['node']:02}": Camera(
            *(np.array(camera[k], float).reshape(s) for k, s in shapes.items())
        )
        for camera in calibration["cameras"]
        if camera["panel"] == 0
    }


def _faces(frame: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each person's first 68 points in cm, and their scores. The id −1 is no person."""
    faces = (person["face70"] for person in frame["people"] if person["id"] != -1)
    return [
        (
            np.array(face["landmarks"], float).reshape(70, 3)[:68],
            np.array(face["averageScore"], float).reshape(70)[:68],
        )
        for face in faces
    ]


def _bodies(frame: Any) -> list[np.ndarray]:
    return [np.array(body["joints19"], float).reshape(19, 4) for body in frame["bodies"]]
