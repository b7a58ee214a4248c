"""Where the camera, the shoulders and the lights are, drawn at random."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.geometry.head_box import HEAD_CENTRE

# Models trained on 300W-LP alone read a face that fits the reference head as this far chin-down.
_NEUTRAL_DEG = 5
_NECK = np.array([0, 0.5, 1.1])


class View(NamedTuple):
    """The camera looks straight at `target`, a point that turns with the head."""

    head: np.ndarray
    body: np.ndarray
    distance: float
    target: np.ndarray = HEAD_CENTRE
    span: float = 6.4
    """What the picture spans at that distance, in the head's units."""

    @property
    def label(self) -> np.ndarray:
        """The head's pose, from 300W-LP's neutral where that has one: wherever the face shows."""
        turned = np.degrees(np.arccos(self.head[2, 2].clip(-1, 1)))
        offset = np.interp(turned, (85, 115), (_NEUTRAL_DEG, 0))
        return self.head @ Rotation.from_euler("x", offset, degrees=True).as_matrix()

    def uniforms(self) -> dict[str, Any]:
        # GLSL's matrices are stored by column.
        return {
            "head": self.head.T,
            "body": self.body.T,
            "neck": _NECK,
            "neck_seen": self._seen(_NECK),
            "focal": 2 * self.distance / self.span,
        }

    def project(self, points: np.ndarray, size: int) -> np.ndarray:
        """Points on the head, in the pixels of a picture of this size. Their mean depth is 0."""
        seen, zoom = self._seen(points), size / self.span
        flat = size / 2 + zoom * self.distance * seen[:, :2] / seen[:, 2:]
        return np.column_stack([flat, zoom * (seen[:, 2] - seen[:, 2].mean())])

    def _seen(self, points: np.ndarray) -> np.ndarray:
        return (points - self.target) @ self.head.T + (0, 0, self.distance)


def draw_view(rng: np.random.Generator) -> View:
    """From anywhere on the sphere, but mostly from near eye level, and from 50 cm to 7 m."""
    neck = Rotation.from_euler("YXZ", rng.normal(0, (24, 14, 9)).clip(-70, 70), degrees=True)
    around = rng.uniform(-180, 180) if rng.random() < 0.85 else rng.uniform(-100, 100)
    above = rng.normal(7, 21) if rng.random() < 0.8 else np.degrees(np.arcsin(rng.uniform(-0.8, 1)))
    body = Rotation.from_euler("ZXY", (rng.normal(0, 6), above, around), degrees=True)
    # People lean forward and keep their heads level.
    stoop = Rotation.from_euler("x", rng.normal(7, 9), degrees=True)
    return View(
        (body * neck).as_matrix(), (body * stoop).as_matrix(), np.exp(rng.uniform(1.8, 4.4))
    )


def draw_lights(rng: np.random.Generator) -> dict[str, Any]:
    directions = rng.normal((0, -0.5, -0.6), 0.7, (2, 3))
    ambient = rng.uniform(0.08, 0.9)
    strengths = np.array([[1.2], [0.5]]) * rng.uniform(0.2, 1.3, (2, 1)) * (1.15 - ambient)
    return {
        "ambient": ambient * rng.normal(1, 0.06, 3),
        "light_directions": directions / np.linalg.norm(directions, axis=1, keepdims=True),
        "light_colours": strengths * rng.normal(1, 0.1, (2, 3)),
        "gloss": rng.uniform(0, 0.25),
    }
