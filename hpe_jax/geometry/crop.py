"""The crop: from a box to a square picture, with the labels that follow it.

A crop is a (2, 3) similarity transform from picture to crop pixels, so it never changes the aspect.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from hpe_jax.geometry.boxes import centre_of, size_of

# Bilinear sampling skips few pixels down to this.
_LEAST_ZOOM = 0.625


@dataclass(frozen=True)
class CropRule:
    """Which square of the picture a box stands for."""

    scale: float
    """The square's side, as a multiple of the box's."""
    side: Literal["long", "short"] = "long"
    """Which side of the box that is."""
    margins: tuple[float, float, float, float] = (0, 0, 0, 0)
    """Added to the box first: left, top, right and bottom, as fractions of its width or height."""

    def squares(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre (..., 2) and side (...) for each box."""
        grown = boxes + np.tile(size_of(boxes), 2) * np.multiply(self.margins, (-1, -1, 1, 1))
        sides = size_of(grown)
        return centre_of(grown), self.scale * (
            sides.max(-1) if self.side == "long" else sides.min(-1)
        )


# 6DRepNet's test crop. It moves the right and bottom edges by fractions of the box as already
# grown (0.4 and 0.12 of 1.4), then resizes the short side to 256 and keeps the central 224.
PUBLISHED_CROP = CropRule(224 / 256, "short", (0.4, 0.4, 0.56, 0.168))


def published_training_squares(
    boxes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """6DRepNet's training crop: squares of 90% of the area of boxes grown by a random margin."""
    k = rng.uniform(0.2, 0.4, (len(boxes), 1))
    near = boxes[:, :2] - k * (0.6, 2) * size_of(boxes)
    grown = np.hstack([near, boxes[:, 2:] + 0.6 * k * (boxes[:, 2:] - near)])
    return centre_of(grown), np.sqrt(0.9 * size_of(grown).prod(-1))


def crop_transform(
    centre: np.ndarray,
    side: np.ndarray,
    size: int,
    clockwise_deg: np.ndarray | float = 0.0,
    flip: np.ndarray | bool = False,
) -> np.ndarray:
    """(..., 2, 3) transforms that mirror each square if asked, turn it, and fit it to `size`."""
    angle, zoom = np.radians(clockwise_deg), size / side
    cos, sin, mirror = zoom * np.cos(angle), zoom * np.sin(angle), np.where(flip, -1, 1)
    linear = np.stack([cos * mirror, -sin, sin * mirror, cos], -1).reshape(*cos.shape, 2, 2)
    return np.concatenate([linear, size / 2 - linear @ centre[..., None]], -1)


def warp(
    image: np.ndarray, transform: np.ndarray, size: int, onto: np.ndarray | None = None
) -> np.ndarray:
    """The `size` × `size` crop, without aliasing, on black or drawn `onto` an array."""
    # In Python's own numbers, since NumPy's calls would take longer than the pixels.
    (a, b, x), (c, d, y) = transform.tolist()
    zoom = math.hypot(a, b)
    if zoom <= _LEAST_ZOOM:
        # Only the part that is needed.
        halvings = int(halvings_for(transform))
        step, right, down = 2**halvings, (size / 2 - x) / zoom**2, (size / 2 - y) / zoom**2
        reach = (abs(a) + abs(b)) * size / 2 / zoom**2 + 2 * step
        (x0, x1), (y0, y1) = (
            [int(min(max(edge, 0), extent)) for edge in (centre - reach, centre + reach)]
            for centre, extent in (
                (a * right + c * down, image.shape[1]),
                (b * right + d * down, image.shape[0]),
            )
        )
        image = image[y0 : y1 - (y1 - y0) % step, x0 : x1 - (x1 - x0) % step]
        if image.size == 0:
            return np.zeros((size, size, 3), np.uint8) if onto is None else onto
        for _ in range(halvings):
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        x, y = x + a * x0 + b * y0, y + c * x0 + d * y0
        a, b, c, d = a * step, b * step, c * step, d * step
    # OpenCV puts pixel centres at whole numbers.
    matrix = np.array([[a, b, x + (a + b - 1) / 2], [c, d, y + (c + d - 1) / 2]])
    border = cv2.BORDER_CONSTANT if onto is None else cv2.BORDER_TRANSPARENT
    return cv2.warpAffine(image, matrix, (size, size), onto, cv2.INTER_LINEAR, border)


def halvings_for(transform: np.ndarray) -> np.ndarray:
    """How often a picture is halved first, since bilinear sampling would skip pixels."""
    return np.log2(2 * _LEAST_ZOOM / _zoom(transform)[..., 0, 0]).clip(0).astype(int)


def transform_points(transform: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Move (..., n, 3) points into the crop, with depth scaled like x and y."""
    linear = np.zeros((*transform.shape[:-2], 3, 3), points.dtype)
    linear[..., :2, :2], linear[..., 2:, 2:] = transform[..., :2].mT, _zoom(transform)
    moved = points @ linear
    for axis in (0, 1):
        moved[..., axis] += transform[..., axis, 2:].astype(points.dtype)
    return moved


def transform_landmarks(
    transforms: np.ndarray, points: np.ndarray, mirror: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Move (n, count, 3) landmarks; in a mirror image, each takes its twin's place in `mirror`."""
    moved, mirrored = transform_points(transforms, points), is_mirrored(transforms)
    moved[mirrored] = moved[mirrored].take(mirror, 1)
    return moved


def transform_squares(transform: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres and long sides, in the crop, of (..., n, 4) boxes."""
    centres = centre_of(boxes) @ transform[..., :2].mT + transform[..., None, :, 2]
    return centres, size_of(boxes).max(-1) * _zoom(transform)[..., 0]


def transform_rotation(transform: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """The pose seen in the crop: `Rz(a)·R` for a clockwise turn, `F·R·F` for a mirror image."""
    seen = np.concatenate(
        [transform[..., :2] / _zoom(transform) @ rotation[..., :2, :], rotation[..., 2:, :]], -2
    )
    # A mirrored head's left is the original's right.
    seen[..., 0] *= np.where(is_mirrored(transform), -1, 1)[..., None]
    return seen


def inverse_transform(transform: np.ndarray) -> np.ndarray:
    """From crop to picture pixels."""
    linear = np.linalg.inv(transform[..., :2])
    return np.concatenate([linear, -linear @ transform[..., 2:]], -1)


def is_mirrored(transform: np.ndarray) -> np.ndarray:
    return transform[..., 0, 0] * transform[..., 1, 1] < transform[..., 0, 1] * transform[..., 1, 0]


def _zoom(transform: np.ndarray) -> np.ndarray:
    return np.hypot(transform[..., :1, :1], transform[..., :1, 1:2])
