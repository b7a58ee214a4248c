"""Storing only the part of a large picture that crops of one head can reach."""

import math

import cv2
import numpy as np

from hpe_jax.geometry.boxes import centre_of, size_of, square_at
from hpe_jax.io.pictures import encode_picture

# In long sides of the box. A crop of 2, zoomed, shifted and turned by 45°, spans 3.9.
_REACH = 4
# A box of this many pixels fills a 224 px crop with room to spare.
_LARGEST_BOX = 400


def head_patch(
    image: np.ndarray, box: np.ndarray, reach: float = _REACH, largest: int = _LARGEST_BOX
) -> tuple[bytes, np.ndarray]:
    """A `Sample`'s `image` and `placement`, for a box that is at least partly in the picture."""
    side = size_of(box).max()
    window = square_at(centre_of(box), max(reach * side, 4)).round()
    x0, y0, x1, y1 = window.clip(0, np.tile(image.shape[1::-1], 2)).astype(int)
    step = min(math.ceil(side / largest), x1 - x0, y1 - y0)
    width, height = (x1 - x0) // step, (y1 - y0) // step
    patch = image[y0 : y0 + height * step, x0 : x0 + width * step]
    patch = cv2.resize(patch, (width, height), interpolation=cv2.INTER_AREA)
    return encode_picture(patch), np.array([x0, y0, step])
