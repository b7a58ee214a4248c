"""What an estimator returns. Angles are in degrees, yaw first."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Head:
    """One head in a picture, as seen along the ray from the camera to it."""

    rotation: np.ndarray
    """(3, 3), head to camera coordinates."""
    yaw: float
    pitch: float
    roll: float
    box: tuple[float, ...]
    """`(x0, y0, x1, y1)` in pixels."""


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
