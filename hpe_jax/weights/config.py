"""All that must travel with weights for them to be used rightly."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jax import Array
from msgspec import Meta

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.geometry.crop import CropRule
from hpe_jax.io.settings import Amount, Positive
from hpe_jax.models import (
    GADS,
    CompactConfig,
    CompactNet,
    DetectorConfig,
    GADSConfig,
    GADSHybrid,
    HeadDetector,
    SixDRepNet,
    SixDRepNetConfig,
)

Batch = dict[str, Any]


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

    @property
    def crop_rule(self) -> CropRule:
        return CropRule(self.crop_scale, self.crop_side, self.crop_margins)

    def with_crop(self, rule: CropRule) -> Self:
        return replace(self, crop_scale=rule.scale, crop_side=rule.side, crop_margins=rule.margins)

    def normalise(self, images: Array) -> Array:
        """(batch, height, width, 3) uint8 crops as the network takes them."""
        mean, std = (
            # Whole rows, because ONNX Runtime is slow to repeat three numbers.
            np.broadcast_to(255 * np.array(values, np.float32), (1, 1, images.shape[2], 3))
            for values in (self.pixel_mean, self.pixel_std)
        )
        return (images.astype(jnp.float32) - mean) / std


@dataclass(frozen=True)
class OwnNetwork:
    """Stands for a user's own Flax module, which only the user's code can build."""

    class_name: str
    layout: str | None = None
    """The layout of the landmarks it reads, if it reads any."""


Network = SixDRepNetConfig | CompactConfig | DetectorConfig | GADSConfig | OwnNetwork
ARCHITECTURES: dict[str, type] = {
    "6drepnet": SixDRepNetConfig,
    "compact": CompactConfig,
    "detector": DetectorConfig,
    "gads": GADSConfig,
    "own": OwnNetwork,
}


@dataclass(frozen=True)
class ModelConfig:
    network: Network
    picture: PictureInput | None = None
    landmarks: LandmarkInput | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """Where the weights came from: the recipe, the step, and the data with its terms."""

    @property
    def head_crop(self) -> float | None:
        """For a model that locates the head and is cropped round it: see `CompactConfig`."""
        return self.network.head_crop if isinstance(self.network, CompactConfig) else None

    @property
    def is_detector(self) -> bool:
        return isinstance(self.network, DetectorConfig)

    def build(self, rngs: nnx.Rngs, dtype: Dtype = jnp.float32) -> nnx.Module:
        """The network, with random weights. GADS is too small to gain from a `dtype`."""
        if isinstance(self.network, OwnNetwork):
            raise ValueError(
                f"this model is your own {self.network.class_name}: pass an instance as network="
            )
        if isinstance(self.network, SixDRepNetConfig):
            return SixDRepNet(self.network, dtype=dtype, rngs=rngs)
        if isinstance(self.network, DetectorConfig):
            return HeadDetector(self.network, dtype=dtype, rngs=rngs)
        if isinstance(self.network, CompactConfig):
            size = (self.picture or PictureInput()).image_size
            return CompactNet(self.network, size, dtype=dtype, rngs=rngs)
        if self.landmarks is None:
            raise ValueError("a GADS model needs a landmark layout")
        if self.picture is None:
            return GADS(self.network, self.landmarks.layout, rngs=rngs)
        return GADSHybrid(self.network, self.landmarks.layout, self.picture.image_size, rngs=rngs)

    def abstract(self, dtype: Dtype = jnp.float32) -> nnx.Module:
        """The network with shapes in place of weights, which is much quicker to make."""
        return nnx.eval_shape(lambda: self.build(nnx.Rngs(0), dtype))

    def inputs(self, batch: Batch) -> list[Array]:
        """The network's arguments."""
        inputs = [batch["landmarks"]] if self.landmarks else []
        return inputs + ([self.picture.normalise(batch["images"])] if self.picture else [])

    def regress(self, network: Any, batch: Batch) -> Array:
        """The network's output for a batch, before it is made a rotation."""
        return getattr(network, "regress", network)(*self.inputs(batch))
