"""Calibrated cameras, and the ray along which a crop sees a head."""

from dataclasses import dataclass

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


def ray_rotation(point: np.ndarray) -> np.ndarray:
    """The smallest rotation that takes the optical axis to a point in front of the camera."""
    x, y, z = point / np.linalg.norm(point)
    k = 1 / (1 + z)
    return np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
