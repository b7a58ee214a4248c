"""Random changes to a crop's pixels. The host draws them, and the compiled step makes them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from hpe_jax.io.settings import Amount, Fraction, Probability

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class PixelChanges(NamedTuple):
    """A row for each crop. Lengths are in its pixels, and levels in 0–255."""

    rectangle: Any
    rectangle_colour: Any
    blur: Any
    """The Gaussian's deviation."""
    resolution: Any
    """The pixels that are left along a side."""
    shading: Any
    """A coarse map of factors."""
    gamma: Any
    gain: Any
    offset: Any
    saturation: Any
    light: Any
    noise: Any
    """Its deviation."""
    seed: Any


@dataclass(frozen=True)
class PhotometricAugmentation:
    """Random changes to each crop's pixels."""

    occlusion: Probability = 0.3
    """The chance of a rectangle of one colour, with sides of 15–50% of the crop's."""
    blur: Probability = 0.2
    """The chance of a Gaussian blur, with a deviation of 0.3–1.5% of the crop's side."""
    brightness: Amount = 0.2
    """Brightness changes by up to this fraction of white."""
    contrast: Fraction = 0.3
    """Contrast changes by up to this fraction."""
    rgb_shift: Amount = 0.08
    """Each channel moves by up to this fraction of white."""
    grey: Probability = 0.0
    """The chance that colours fade, in half of the cases to black and white."""
    grain: Probability = 0.0
    """The chance of noise on every pixel, with a deviation of up to 3% of white."""
    distant: Probability = 0.0
    """The chance that a crop keeps only 15–50% of its resolution, as that of a small head does."""
    dark: Probability = 0.0
    """The chance of 4–40% of the brightness, with a sensor's noise."""
    shading: Probability = 0.0
    """The chance of uneven light, and of a gamma between 0.6 and 1.7."""

    def draw(self, count: int, size: int, rng: np.random.Generator) -> PixelChanges:
        def sometimes(chance: float, low: float, high: float, otherwise: float = 0) -> np.ndarray:
            return np.where(rng.random(count) < chance, rng.uniform(low, high, count), otherwise)

        extent = np.ceil(size * rng.uniform(0.15, 0.5, (count, 2)))
        corner = rng.integers(0, size - extent + 1)
        extent *= rng.random((count, 1)) < self.occlusion
        unevenness = sometimes(self.shading, 0.05, 0.45)
        light = 10 ** sometimes(self.dark, -1.4, -0.4)
        grain = light * sometimes(self.grain, 0, 0.03 * 255)
        shift = self.brightness * rng.uniform(-1, 1, (count, 1))
        return PixelChanges(
            rectangle=np.hstack([corner, corner + extent]),
            rectangle_colour=rng.uniform(0, 255, (count, 3)),
            blur=size * sometimes(self.blur, 0.003, 0.015),
            resolution=np.ceil(size * sometimes(self.distant, 0.15, 0.5, 1)),
            shading=np.exp(unevenness[:, None, None] * rng.normal(size=(count, 3, 3))),
            gamma=1.7 ** ((unevenness > 0) * rng.uniform(-1, 1, count)),
            gain=1 + self.contrast * rng.uniform(-1, 1, count),
            offset=255 * (shift + self.rgb_shift * rng.uniform(-1, 1, (count, 3))),
            saturation=sometimes(self.grey, -1, 1, 1).clip(0),
            light=light,
            noise=np.hypot(grain, (light < 1) * rng.uniform(0, 2.5, count)),
            seed=rng.integers(2**31, size=count, dtype=np.int32),
        )

    def apply(self, crop: Array, changes: PixelChanges) -> Array:
        """One (size, size, 3) crop in 0–255, with its row of changes."""
        size = len(crop)
        if self.occlusion:
            x0, y0, x1, y1 = changes.rectangle
            y, x, _ = jnp.indices((size, size, 1), sparse=True)
            is_hidden = (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
            crop = jnp.where(is_hidden, changes.rectangle_colour, crop)
        if self.blur or self.distant:
            along = _resampling(size, changes.resolution) @ _gaussian(size, changes.blur)
            crop = (along @ crop.transpose(2, 0, 1) @ along.T).transpose(1, 2, 0)
        if self.shading:
            crop = 255 * (crop.clip(0) / 255) ** changes.gamma * spread(changes.shading, size)
        crop = ((crop - 127.5) * changes.gain + 127.5 + changes.offset).clip(0, 255)
        if self.grey:
            grey = (crop * _LUMA).sum(-1, keepdims=True)
            crop = grey + changes.saturation * (crop - grey)
        if self.grain or self.dark:
            noise = jax.random.normal(jax.random.key(changes.seed), crop.shape)
            crop = changes.light * crop + changes.noise * noise
        return crop


def spread(coarse: Array, size: int) -> Array:
    """A small square map, smoothly enlarged to (size, size, 1)."""
    return jax.image.resize(coarse, (size, size), "linear")[..., None]


def _gaussian(size: int, deviation: Array) -> Array:
    """The matrix that blurs a row of pixels."""
    gaps = jnp.arange(size)[:, None] - jnp.arange(size)
    return jax.nn.softmax(-0.5 * (gaps / (deviation + 1e-3)) ** 2)


def _resampling(size: int, cells: Array) -> Array:
    """The matrix that averages a row of pixels into `cells`, and enlarges it again."""
    pixel, cell = jnp.arange(size) * cells / size, jnp.arange(size)[:, None]
    width = cells / size
    shrink = (jnp.minimum(pixel + width, cell + 1) - jnp.maximum(pixel, cell)).clip(0)
    enlarge = (1 - abs((pixel + width / 2 - 0.5).clip(0, cells - 1) - cell)).clip(0)
    return enlarge.T @ shrink
