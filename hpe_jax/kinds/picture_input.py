"""From a box in a picture to a network's input."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from msgspec import Meta

from hpe_jax.geometry.crop import PUBLISHED_CROP, CropRule, published_training_squares
from hpe_jax.geometry.exposure import exposure_gain
from hpe_jax.io.settings import Amount, Positive

_ORDINARY_LEVEL = 140.0


@dataclass(frozen=True)
class PictureInput:
    """How a box in a picture becomes the network's input."""

    image_size: Annotated[int, Meta(ge=8, le=2048)] = 224
    """The crop's side, in pixels."""
    crop_scale: Positive = 1.5
    """The crop's side in the picture, as a multiple of the box's."""
    crop_side: Literal["long", "short"] = "long"
    """Which side of the box that is."""
    crop_margins: tuple[Amount, Amount, Amount, Amount] = (0.0, 0.0, 0.0, 0.0)
    """Added to the box first: left, top, right and bottom, as fractions of its width or height."""
    pixel_mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    """Subtracted from RGB in 0–1."""
    pixel_std: tuple[Positive, Positive, Positive] = (0.229, 0.224, 0.225)
    """What the result is divided by."""
    brighten: bool = False
    """Before that, raise a dark crop to an ordinary exposure."""
    crop: Literal["square", "published"] = "square"
    """By the three crop settings, or else as 6DRepNet's authors do, in training and in scoring."""

    @property
    def crop_rule(self) -> CropRule:
        if self.crop == "published":
            return PUBLISHED_CROP
        return CropRule(self.crop_scale, self.crop_side, self.crop_margins)

    def squares(
        self, boxes: np.ndarray, training: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The centre and side of each box's crop."""
        if training and self.crop == "published":
            return published_training_squares(boxes, training)
        return self.crop_rule.squares(boxes)

    def with_crop(self, rule: CropRule) -> Self:
        square = replace(self, crop="square", crop_scale=rule.scale)
        return replace(square, crop_side=rule.side, crop_margins=rule.margins)

    def normalise(self, images: Array) -> Array:
        """(batch, height, width, 3) uint8 crops as the network takes them."""
        mean, std = (
            # Whole rows, because ONNX Runtime is slow to repeat three numbers.
            jnp.broadcast_to(255 * np.array(values, np.float32), (1, 1, images.shape[2], 3))
            for values in (self.pixel_mean, self.pixel_std)
        )
        pixels = images.astype(jnp.float32)
        if self.brighten:
            pixels *= exposure_gain(pixels, _ORDINARY_LEVEL)
        return (pixels - mean) / std

    def metadata(self) -> dict[str, Any]:
        rule = {f"crop_{key}": value for key, value in asdict(self.crop_rule).items()}
        return {"image_size": self.image_size} | rule
