"""What an estimator returns. Angles are in degrees, yaw first."""

from dataclasses import dataclass

import numpy as np

from hpe_jax.geometry.angles import angles_and_quaternions
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.camera import ray_rotation
from hpe_jax.geometry.head_box import HEAD_METRES
from hpe_jax.inference.posing.refinement import Predictions


@dataclass(frozen=True, eq=False)
class Head:
    """One head in a picture. What the model does not give is None."""

    rotation: np.ndarray
    """(3, 3), head to camera coordinates; to those of the viewing ray if the lens is unknown."""
    yaw: float
    pitch: float
    roll: float
    box: tuple[float, ...]
    """`(x0, y0, x1, y1)` in pixels: the box that was given, or else a square round the head."""
    quaternion: np.ndarray
    """`wxyz`."""
    score: float | None
    """How sure the model is that this is a head, from 0 to 1."""
    landmarks: np.ndarray | None
    """(68, 3) in pixels, hidden ones included; z points away from the camera."""
    error_deg: float | None
    """The geodesic error that the model expects of itself."""
    position: np.ndarray | None
    """The head's centre from the camera in metres, for an average adult, if the lens is known."""
    track: int | None
    """In a video, the same number for as long as the head is followed."""


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video."""

    number: int
    """From 0."""
    time: float
    """Seconds from the first frame."""
    heads: list[Head]
    image: np.ndarray
    """RGB, upright."""


@dataclass(frozen=True)
class Poses:
    """The poses of landmark frames, with their leading axes. All is NaN where `missing`."""

    rotation: np.ndarray
    """(..., 3, 3), head to camera coordinates."""
    yaw: np.ndarray
    pitch: np.ndarray
    roll: np.ndarray
    quaternion: np.ndarray
    """(..., 4), `wxyz`."""
    box: np.ndarray
    """(..., 4), round the landmarks."""
    missing: np.ndarray
    """True where a point was missing or the points were no face."""


def heads_of(
    found: Predictions,
    camera: np.ndarray | None,
    boxes: np.ndarray | None = None,
    tracks: list[int] | None = None,
) -> list[Head]:
    """`camera` is the intrinsic matrix. `boxes` are reported in place of the heads' own."""
    count, matrices = len(found.box), found.rotation
    if not count:
        return []
    positions: list[np.ndarray] | list[None] = [None] * count
    if camera is not None:
        sights = np.column_stack([centre_of(found.box), np.ones(count)]) @ np.linalg.inv(camera).T
        matrices = (np.stack([*map(ray_rotation, sights)]) @ matrices).astype(np.float32)
        positions = list(
            sights * (camera[0, 0] * HEAD_METRES / size_of(found.box).max(-1))[:, None]
        )
    angles, wxyz = angles_and_quaternions(matrices)
    return [
        Head(
            matrices[i],
            yaw,
            pitch,
            roll,
            tuple((found.box if boxes is None else boxes)[i].tolist()),
            wxyz[i],
            None if np.isnan(found.score[i]) else float(found.score[i]),
            None if np.isnan(found.landmarks[i, 0, 0]) else found.landmarks[i],
            None if np.isnan(found.error_deg[i]) else float(found.error_deg[i]),
            positions[i],
            tracks[i] if tracks else None,
        )
        for i, (yaw, pitch, roll) in enumerate(angles.tolist())
    ]
