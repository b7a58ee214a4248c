"""Things that hide a face, drawn where its 68 landmarks are: a mask, sunglasses and a hand."""

from dataclasses import dataclass

import cv2
import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.crop import transform_points
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.io.settings import Probability

_MASK_COLOURS = ((150, 195, 225), (235, 235, 235), (25, 25, 28))
_AROUND = np.linspace(0, 2 * np.pi, 16, endpoint=False)


@dataclass(frozen=True)
class OccluderAugmentation:
    """Things drawn over faces that have landmarks and look towards the camera."""

    masks: Probability = 0.0
    """The chance of a mask over the nose and mouth."""
    sunglasses: Probability = 0.0
    """The chance of sunglasses."""
    hands: Probability = 0.0
    """The chance of a hand."""

    def apply(
        self,
        crops: np.ndarray,
        samples: Dataset,
        transforms: np.ndarray,
        rng: np.random.Generator,
        rows: slice,
    ) -> None:
        """Draw on uint8 crops, in place, as `rows` of the batch of these samples."""
        by_row = dict(zip(range(len(samples))[rows], crops, strict=True))
        points = transform_points(transforms, samples["landmarks"])
        shows = np.isfinite(points).all((1, 2)) & (samples.seen_rotations()[:, 2, 2] > 0)
        chances = {draw_mask: self.masks, draw_sunglasses: self.sunglasses, draw_hand: self.hands}
        for draw, chance in chances.items():
            for row in np.flatnonzero(rng.random(len(samples)) < chance).tolist() if chance else ():
                seed = rng.integers(2**32)
                if row in by_row and shows[row]:
                    draw(by_row[row], points[row], np.random.default_rng(seed))


def draw_mask(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    """On an image, in place, for (68, 3) landmarks in its pixels."""
    top = int(rng.integers(1, 4))
    outline = points[[*range(top, 17 - top), int(rng.integers(28, 30)), 30, 51, 57], :2]
    outline = outline.mean(0) + (outline - outline.mean(0)) * rng.uniform(1, 1.12)
    colour = _MASK_COLOURS[pick] if (pick := rng.integers(4)) < 3 else rng.integers(0, 256, 3)
    _fill(image, [outline], np.multiply(colour, rng.uniform(0.7, 1.05)), rng)


def draw_sunglasses(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    axes = _axes(points)
    size = rng.uniform((0.22, 0.15), (0.3, 0.25))
    rim = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
    lens = (np.sign(rim) * np.abs(rim) ** rng.uniform(0.5, 1) * size) @ axes[:2]
    middles = [
        points[eye, :2].mean(0) + (0, 0.04, -0.15) @ axes for eye in (np.s_[36:42], np.s_[42:48])
    ]
    bridge = np.array([m + (0, y, 0) @ axes for m in middles for y in (-0.12, -0.05)])
    shapes = [*(middle + lens for middle in middles), bridge]
    _fill(image, shapes, rng.uniform(0, 45) + rng.uniform(0, 20, 3), rng, rng.uniform(0.8, 1))


def draw_hand(image: np.ndarray, points: np.ndarray, rng: np.random.Generator) -> None:
    """A palm and five fingers in the face's own colour, reaching it from any side."""
    unit, turn = np.linalg.norm(_axes(points), 2), np.exp(2j * np.pi * rng.random())
    touched = points[rng.integers(68), :2] @ (1, 1j)
    circle = np.exp(1j * _AROUND)
    parts = [np.concatenate([0.42 * circle - 0.8, 0.3 * circle - 2])]
    for across in np.linspace(-0.36, 0.36, 5):
        tip = rng.uniform(-0.2, 0.35) + 1j * across * rng.uniform(1, 1.7)
        parts.append(np.concatenate([0.1 * circle - 0.6 + 1j * across, 0.08 * circle + tip]))
    shapes = [(touched + unit * turn * part).view(float).reshape(-1, 2) for part in parts]
    x, y = points[27:31, :2].clip(0, np.subtract(image.shape[1::-1], 1)).astype(int).T
    _fill(image, shapes, image[y, x].mean(0) * rng.uniform(0.75, 1.1), rng)


def _axes(points: np.ndarray) -> np.ndarray:
    """(3, 2): where the head's x, y and z axes lie in the image, at the reference head's unit."""
    return np.linalg.lstsq(reference_head(), points[:, :2] - points[:, :2].mean(0))[0]


def _fill(
    image: np.ndarray,
    shapes: list[np.ndarray],
    colour: np.ndarray,
    rng: np.random.Generator,
    opacity: float = 1.0,
) -> None:
    """The convex hull of each shape, unevenly lit."""
    cover = np.zeros(image.shape[:2], np.uint8)
    for shape in shapes:
        hull = cv2.convexHull((16 * (shape - 0.5)).clip(-1e6, 1e6).astype(np.int32))
        cv2.fillConvexPoly(cover, hull, 255, cv2.LINE_AA, 4)
    light = rng.normal(1, rng.uniform(0, 0.15), rng.integers(3, 12, 2)).astype(np.float32)
    shaded = cv2.resize(light, image.shape[1::-1])[..., None] * colour.astype(np.float32)
    share = cover[..., None] * np.float32(opacity / 255)
    image[:] = (image + share * (shaded - image)).clip(0, 255)
