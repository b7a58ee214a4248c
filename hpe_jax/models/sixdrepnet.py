"""6DRepNet (Hempel, Abdelrahman and Al-Hamadi, IEEE TIP 2024)."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.io.settings import Count
from hpe_jax.models.backbones import BackboneName, build_backbone
from hpe_jax.models.outputs import Output, Regressed, output_layer, to_matrix

_Y_UP_SIGNS = np.outer((1, -1, -1), (1, -1, -1)).astype(np.float32)[None]


@dataclass(frozen=True)
class SixDRepNetConfig:
    """The network."""

    backbone: BackboneName = "resnet50"
    """What reads the crop."""
    output: Regressed = "6d"
    """What the last layer's numbers stand for."""
    inverse_y_up: bool = False
    """The last layer gives the inverse rotation in a y-up frame, as in the authors' checkpoints."""
    stages: Count | None = None
    """How many of the backbone's stages or blocks are kept; by default all."""


class SixDRepNet(nnx.Module):
    """A backbone, an average pool, one dense layer, and Gram-Schmidt.

    `dtype` is what the backbone computes in. Weights and the rotation maths stay float32.
    """

    def __init__(
        self, config: SixDRepNetConfig, *, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        self.backbone = build_backbone(
            config.backbone, stages=config.stages, dtype=dtype, rngs=rngs
        )
        self.config = config
        self.head = output_layer(self.backbone.features, config.output, rngs)

    def regress(self, images: Float[Array, "batch height width 3"]) -> Float[Array, "batch output"]:
        """The last layer's numbers, before they are made a rotation."""
        return self.head(self.backbone(images))

    def __call__(
        self,
        images: Float[Array, "batch height width 3"],
        as_matrix: Callable[[Array, Output], Array] = to_matrix,
    ) -> Float[Array, "batch 3 3"]:
        """Normalised RGB crops to rotations."""
        rotation = as_matrix(self.regress(images), self.config.output)
        # R = D·R6ᵀ·D, with D = diag(1, −1, −1).
        return rotation.mT * _Y_UP_SIGNS if self.config.inverse_y_up else rotation
