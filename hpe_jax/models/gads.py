"""GADS and GADS-Hybrid (Velayuthan et al.). The layers' widths are our reconstruction."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from hpe_jax.geometry.layouts import Layout
from hpe_jax.io.settings import Count, Fraction
from hpe_jax.models.deep_set import DeepSet, Dense
from hpe_jax.models.group_attention import GroupAttention
from hpe_jax.models.outputs import Regressed, output_layer, to_matrix

Landmarks = Float[Array, "batch points 3"]
Images = Float[Array, "batch size size 3"]


@dataclass(frozen=True)
class GADSConfig:
    """The network."""

    layout: str = "68"
    """The landmarks and their groups: 68, 68-wide, mesh, or a JSON file of your own."""
    normalise: Literal["per-axis", "single"] = "per-axis"
    """Divide by each axis's own range, as published, or by the longest, which keeps the shape."""
    set_width: Count = 64
    """The width of each Deep Set's encoder, and of all but the last layer of its decoder."""
    decoder_layers: Count = 1
    """Layers in each Deep Set's decoder."""
    width: Count = 32
    """The width of the attention and of the final layers."""
    heads: Count = 4
    """Attention heads."""
    residual: bool = False
    """Add the attention's input to its output, which the paper does not."""
    final_layers: Count = 2
    """Dense layers after the attention."""
    activation: Literal["relu", "leaky_relu", "gelu", "sigmoid"] = "relu"
    """After every dense layer that reads landmarks."""
    dropout: Fraction = 0.0
    """After every such activation."""
    max_before_activation: bool = True
    """Take each Deep Set's maximum before its encoder's activation and dropout, which is quicker.
    The paper takes it after. The two differ only with GELU or dropout."""
    output: Regressed = "euler"
    """What the last layer's numbers stand for."""

    def __post_init__(self) -> None:
        if self.heads > 0 and self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide the width {self.width}")


class LandmarkEncoder(nnx.Module):
    """A Deep Set for each group of landmarks, attention among the groups, and dense layers."""

    def __init__(self, config: GADSConfig, layout: Layout, *, rngs: nnx.Rngs) -> None:
        self.config, self.nose, self.groups = config, layout.nose, tuple(layout.groups.values())
        width, layers = config.width, (getattr(nnx, config.activation), config.dropout)
        set_widths = (3, *[config.set_width] * config.decoder_layers, width)
        deep_set = partial(DeepSet, max_before_activation=config.max_before_activation, rngs=rngs)
        self.sets = nnx.List([deep_set(set_widths, *layers) for _ in self.groups])
        self.attention = GroupAttention(width, config.heads, rngs=rngs)
        final_widths = (len(self.groups) * width, *[width] * config.final_layers)
        self.final = Dense(final_widths, *layers, rngs=rngs)

    def __call__(self, landmarks: Landmarks) -> Float[Array, "batch width"]:
        extent = jnp.ptp(landmarks, 1, keepdims=True)
        if self.config.normalise == "single":
            extent = extent.max(2, keepdims=True)
        points = (landmarks - landmarks[:, self.nose, None]) / jnp.where(extent == 0, 1, extent)
        pairs = zip(self.sets, self.groups, strict=True)
        groups = jnp.stack([deep_set(points[:, np.array(group)]) for deep_set, group in pairs], 1)
        attended = self.attention(groups) + (groups if self.config.residual else 0)
        return self.final(attended.reshape(landmarks.shape[0], -1))


class PictureEncoder(nnx.Module):
    """Three blocks of 5×5 convolution, tanh and 2×2 average pool, then two dense layers."""

    features = 32

    def __init__(self, size: int, *, rngs: nnx.Rngs) -> None:
        side = (size - 28) // 8
        if side < 1:
            raise ValueError(f"GADS-Hybrid needs an image size of at least 36, got {size}")
        self.convs = nnx.List(
            [nnx.Conv(n, 16, (5, 5), padding="VALID", rngs=rngs) for n in (3, 16, 16)]
        )
        self.dense = Dense((16 * side**2, 48, self.features), jnp.tanh, rngs=rngs)

    def __call__(self, images: Images) -> Float[Array, "batch features"]:
        x = images
        for conv in self.convs:
            x = nnx.avg_pool(jnp.tanh(conv(x)), window_shape=(2, 2), strides=(2, 2))
        return self.dense(x.reshape(x.shape[0], -1))


class GADS(nnx.Module):
    """Landmarks to rotations. Their position, scale and order within a group do not matter."""

    def __init__(self, config: GADSConfig, layout: Layout, *, rngs: nnx.Rngs) -> None:
        self.landmarks = LandmarkEncoder(config, layout, rngs=rngs)
        self.head = output_layer(config.width, config.output, rngs)

    def regress(self, landmarks: Landmarks) -> Float[Array, "batch output"]:
        """The last layer's numbers, before they are made a rotation."""
        return self.head(self.landmarks(landmarks))

    def __call__(self, landmarks: Landmarks) -> Float[Array, "batch 3 3"]:
        return to_matrix(self.regress(landmarks), self.landmarks.config.output)


class GADSHybrid(nnx.Module):
    """Landmarks and a normalised crop to rotations."""

    def __init__(
        self, config: GADSConfig, layout: Layout, image_size: int = 64, *, rngs: nnx.Rngs
    ) -> None:
        self.landmarks = LandmarkEncoder(config, layout, rngs=rngs)
        self.picture = PictureEncoder(image_size, rngs=rngs)
        # GADS's linear output and the linear decoder after it are one layer here.
        self.head = output_layer(config.width + self.picture.features, config.output, rngs)

    def regress(self, landmarks: Landmarks, images: Images) -> Float[Array, "batch output"]:
        """The last layer's numbers, before they are made a rotation."""
        return self.head(jnp.concatenate([self.landmarks(landmarks), self.picture(images)], -1))

    def __call__(self, landmarks: Landmarks, images: Images) -> Float[Array, "batch 3 3"]:
        return to_matrix(self.regress(landmarks, images), self.landmarks.config.output)
