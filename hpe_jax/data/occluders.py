"""Things that hide a face, placed by its 68 landmarks: a mask, sunglasses, a hand and hair.

The host lays out their shapes, and the compiled step paints them.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import jax.numpy as jnp
import numpy as np
from jax import Array

from hpe_jax.data.photometric import spread
from hpe_jax.geometry.face68 import MIRROR, reference_head
from hpe_jax.io.settings import Probability

_MASK_COLOURS = ((150, 195, 225), (235, 235, 235), (25, 25, 28))
_AROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_CORNERS, _LIGHTS = 20, 8


class Occluder(NamedTuple):
    """Convex shapes of one colour, unevenly lit."""

    corners: Any
    """(shapes, corners, 2), in order round each shape."""
    colour: Any
    light: Any
    """A coarse map of factors."""
    opacity: Any
    skin: Any
    """The x and y of a pixel, and the share of its colour that is added to `colour`."""

    @classmethod
    def of(
        cls,
        shapes: list[np.ndarray],
        colour: np.ndarray,
        rng: np.random.Generator,
        opacity: float = 1.0,
        skin: tuple[float, ...] = (0, 0, 0),
    ) -> "Occluder":
        """The convex hull of each set of points."""
        hulls = [cv2.convexHull(shape.astype(np.float32))[:, 0] for shape in shapes]
        corners = np.array([hull.take(range(_CORNERS), 0, mode="clip") for hull in hulls])
        light = rng.normal(1, rng.uniform(0, 0.15), (_LIGHTS, _LIGHTS))
        return cls(corners, colour, light, opacity, np.array(skin))

    def painted_on(self, image: Array) -> Array:
        """A (size, size, 3) picture in 0–255."""
        size = len(image)
        centres = jnp.arange(size) + 0.5
        # On each row of pixels, a convex shape lies between the edges that cross the row.
        x0, y0 = self.corners[..., :1], self.corners[..., 1:]
        x1, y1 = jnp.roll(x0, 1, 1), jnp.roll(y0, 1, 1)
        crosses = (y0 < centres) != (y1 < centres)
        x = x0 + (x1 - x0) * (centres - y0) / jnp.where(crosses, y1 - y0, 1)
        left, right = x.min(1, initial=size + 1, where=crosses), x.max(1, initial=-1, where=crosses)
        inside = jnp.minimum(centres - left[..., None], right[..., None] - centres).max(0)
        share = self.opacity * (inside[..., None] + 0.5).clip(0, 1)
        column, row = self.skin[:2].clip(0, size - 1).astype(int)
        colour = (self.colour + self.skin[2] * image[row, column]) * spread(self.light, size)
        return image + share * (colour.clip(0, 255) - image)


@dataclass(frozen=True)
class OccluderAugmentation:
    """Things drawn over faces that have landmarks and look towards the camera."""

    masks: Probability = 0.0
    """The chance of a mask over the nose and mouth."""
    sunglasses: Probability = 0.0
    """The chance of sunglasses."""
    hands: Probability = 0.0
    """The chance of a hand."""
    hair: Probability = 0.0
    """The chance of locks of hair over the nearer cheek."""

    def draw(
        self, points: np.ndarray, poses: np.ndarray, rng: np.random.Generator
    ) -> list[Occluder]:
        """For each kind in use, a row for each of these faces. Where it has none, it is clear."""
        shows, drawn = np.isfinite(points).all((1, 2)) & (poses[:, 2, 2] > 0), []
        chances = {mask: self.masks, sunglasses: self.sunglasses, hand: self.hands, hair: self.hair}
        for lay_out in filter(chances.get, chances):
            example = lay_out(reference_head(), rng)
            rows = Occluder(*(np.zeros((len(points), *np.shape(part))) for part in example))
            for row in np.flatnonzero(shows & (rng.random(len(points)) < chances[lay_out])):
                for column, value in zip(rows, lay_out(points[row], rng), strict=True):
                    column[row] = value
            drawn.append(rows)
        return drawn


def mask(points: np.ndarray, rng: np.random.Generator) -> Occluder:
    """For (68, 3) landmarks in a picture's pixels."""
    top = int(rng.integers(1, 4))
    outline = points[[*range(top, 17 - top), int(rng.integers(28, 30)), 30, 51, 57], :2]
    outline = outline.mean(0) + (outline - outline.mean(0)) * rng.uniform(1, 1.12)
    colour = _MASK_COLOURS[pick] if (pick := rng.integers(4)) < 3 else rng.integers(0, 256, 3)
    return Occluder.of([outline], np.multiply(colour, rng.uniform(0.7, 1.05)), rng)


def sunglasses(points: np.ndarray, rng: np.random.Generator) -> Occluder:
    axes = _axes(points)
    size = rng.uniform((0.22, 0.15), (0.3, 0.25))
    rim = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
    lens = (np.sign(rim) * np.abs(rim) ** rng.uniform(0.5, 1) * size) @ axes[:2]
    middles = [
        points[eye, :2].mean(0) + (0, 0.04, -0.15) @ axes for eye in (np.s_[36:42], np.s_[42:48])
    ]
    bridge = np.array([m + (0, y, 0) @ axes for m in middles for y in (-0.12, -0.05)])
    shapes = [*(middle + lens for middle in middles), bridge]
    return Occluder.of(shapes, rng.uniform(0, 45) + rng.uniform(0, 20, 3), rng, rng.uniform(0.8, 1))


def hand(points: np.ndarray, rng: np.random.Generator) -> Occluder:
    """A palm and five fingers in the nose's colour, reaching the face from any side."""
    unit, turn = np.linalg.norm(_axes(points), 2), np.exp(2j * np.pi * rng.random())
    touched = points[rng.integers(68), :2] @ (1, 1j)
    circle = np.exp(1j * _AROUND)
    parts = [np.concatenate([0.42 * circle - 0.8, 0.3 * circle - 2])]
    for across in np.linspace(-0.36, 0.36, 5):
        tip = rng.uniform(-0.2, 0.35) + 1j * across * rng.uniform(1, 1.7)
        parts.append(np.concatenate([0.1 * circle - 0.6 + 1j * across, 0.08 * circle + tip]))
    shapes = [(touched + unit * turn * part).view(float).reshape(-1, 2) for part in parts]
    return Occluder.of(shapes, np.zeros(3), rng, skin=(*points[29, :2], rng.uniform(0.7, 1.05)))


def hair(points: np.ndarray, rng: np.random.Generator) -> Occluder:
    """Locks in a shade of the skin. With that cheek hidden, a turned face is nearly symmetric."""
    unit = np.linalg.norm(_axes(points), 2)
    is_right = points[0, 2] + rng.normal(0, 0.2 * unit) < points[16, 2]
    side = points[:, :2] if is_right else points[MIRROR, :2]
    # From the temple to the jaw, between the face's outline and the brow, the eye and the mouth.
    outer, inner = side[[0, 0, 1, 2, 3, 4, 5]], side[[18, 17, 36, 36, 48, 48, 48]]
    reach = rng.uniform(0.3, 0.85) * np.array([1, 1, 1, 1, 0.7, 0.6, 0.4])
    tips = outer + (reach * rng.uniform(0.7, 1.1, 7))[:, None] * (inner - outer)
    down = (side[8] - side[27]) / 8
    roots = outer + 0.3 * (outer - side[30]) - rng.uniform(0, 3) * down
    circle = unit * np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
    shapes = [
        np.concatenate([root + 0.3 * circle, tip + rng.uniform(0.03, 0.15) * circle])
        for root, tip in zip(roots, tips, strict=True)
    ]
    tint, shade = rng.uniform(0, 15, 3), rng.uniform(0.15, 0.95)
    return Occluder.of(shapes, tint, rng, rng.uniform(0.85, 1), (*points[29, :2], shade))


def _axes(points: np.ndarray) -> np.ndarray:
    """(3, 2): where the head's x, y and z axes lie in the image, at the reference head's unit."""
    return np.linalg.lstsq(reference_head(), points[:, :2] - points[:, :2].mean(0))[0]
