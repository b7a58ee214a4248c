"""Calibrated cameras, and the ray along which a crop sees a head."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with OpenCV's distortion model."""

    intrinsics: np.ndarray
    distortion: np.ndarray
    rotation: np.ndarray
    """World to camera coordinates, before the translation."""
    translation: np.ndarray

    @property
    def focal_length(self) -> float:
        return float(self.intrinsics[0, 0] + self.intrinsics[1, 1]) / 2

    def from_world(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.translation

    def project(self, points: np.ndarray) -> np.ndarray:
        """The pixels of (n, 3) points in camera coordinates."""
        still = np.zeros(3)
        pixels = cv2.projectPoints(points, still, still, self.intrinsics, self.distortion)[0]
        # Calibrations put pixel centres at whole numbers.
        return pixels[:, 0] + 0.5


class Lens:
    """What a user says of a camera: its horizontal field of view, its intrinsics, or nothing."""

    def __init__(self, fov_deg: float | None = None, intrinsics: Any = None) -> None:
        if fov_deg is not None and intrinsics is not None:
            raise ValueError("give the field of view or the intrinsics, not both")
        if fov_deg is not None and not 2 < fov_deg < 180:
            raise ValueError(f"expected a field of view from 2 to 180 degrees, got {fov_deg}")
        self._fov_deg, self._matrix = fov_deg, None
        if intrinsics is not None:
            matrix = np.asarray(intrinsics, float)
            if matrix.shape == (4,):
                matrix = np.array([[matrix[0], 0, matrix[2]], [0, matrix[1], matrix[3]], [0, 0, 1]])
            is_matrix = matrix.shape == (3, 3) and np.isfinite(matrix).all()
            if not (
                is_matrix and (matrix[2] == (0, 0, 1)).all() and (matrix.diagonal()[:2] > 10).all()
            ):
                raise ValueError(
                    "expected intrinsics in pixels, as (fx, fy, cx, cy) or a 3 × 3 matrix"
                )
            self._matrix = matrix

    def matrix(self, width: int, height: int) -> np.ndarray | None:
        """The intrinsic matrix for a picture of this size, if it is known."""
        if self._fov_deg is None:
            return self._matrix
        focal = width / 2 / np.tan(np.radians(self._fov_deg) / 2)
        return np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])


def ray_rotation(point: np.ndarray) -> np.ndarray:
    """The smallest rotation that takes the optical axis to a point in front of the camera."""
    x, y, z = point / np.linalg.norm(point)
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
