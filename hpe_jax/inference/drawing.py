"""Poses drawn on pictures."""

import cv2
import numpy as np

# The head's left (+x) in red, its down (+y) in green, and its nose (−z) in blue.
_AXES = np.diag([1, 1, -1])
_COLOURS = ((235, 40, 40), (40, 200, 40), (50, 110, 255))


def with_axes(crop: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """A copy of a square RGB crop with the head's axes from its middle, the farthest first."""
    image, size, tips = crop.copy(), len(crop), (rotation @ _AXES).T
    for axis in np.argsort(-tips[:, 2]):
        # In sixteenths of a pixel.
        start, end = (16 * size * (0.5 + np.outer((0, 0.36), tips[axis, :2]))).astype(int).tolist()
        cv2.line(image, start, end, _COLOURS[axis], max(1, size // 64), cv2.LINE_AA, shift=4)
    return image
