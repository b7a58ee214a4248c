"""Poses drawn on pictures."""

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import cv2
import numpy as np

from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.camera import ray_rotation
from hpe_jax.inference.drawing.labels import draw_labels
from hpe_jax.inference.results import Head

Style = Literal["axes", "cube"]

_RED, _GREEN, _BLUE, _WHITE = (235, 40, 40), (40, 200, 40), (50, 110, 255), (245, 245, 245)
_CORNERS = list(itertools.product((-0.36, 0.36), repeat=3))
# Lines in head coordinates, in sides of the box. The nose, and the cube's front, are blue.
_LINES: dict[str, list[tuple[Any, Any, tuple[int, int, int]]]] = {
    "axes": [
        ((0, 0, 0), tip, colour)
        for tip, colour in (((0.5, 0, 0), _RED), ((0, 0.5, 0), _GREEN), ((0, 0, -0.5), _BLUE))
    ],
    "cube": [
        (a, b, _BLUE if a[2] == b[2] < 0 else _WHITE)
        for a, b in itertools.combinations(_CORNERS, 2)
        if np.not_equal(a, b).sum() == 1
    ],
}


def with_heads(image: np.ndarray, heads: Sequence[Head], style: Style = "axes") -> np.ndarray:
    """A copy of an RGB picture with each head's pose and, in a video, its track's number."""
    image = image.copy()
    for head in heads:
        box, rotation = np.array(head.box), head.rotation
        if head.position is not None:
            rotation = ray_rotation(head.position).T @ rotation
        side = size_of(box).max()
        _draw(image, centre_of(box), side, rotation, style)
    tracked = sorted((head.track, head.box) for head in heads if head.track is not None)
    draw_labels(image, [str(track) for track, _ in tracked], [box for _, box in tracked])
    return image


def with_axes(crop: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """A copy of a square RGB crop with the head's axes from its middle."""
    image = crop.copy()
    _draw(image, np.full(2, len(crop) / 2), 0.72 * len(crop), rotation, "axes")
    return image


def _draw(
    image: np.ndarray, centre: np.ndarray, side: float, rotation: np.ndarray, style: Style
) -> None:
    ends = np.array([line[:2] for line in _LINES[style]]) @ rotation.T
    for line in np.argsort(-ends[..., 2].sum(1)):
        # In sixteenths of a pixel.
        start, end = (16 * (centre + side * ends[line, :, :2])).astype(int).tolist()
        width = int(np.clip(side / 50, 1, 40))
        cv2.line(image, start, end, _LINES[style][line][2], width, cv2.LINE_AA, shift=4)
