"""6DRepNet (Hempel, Abdelrahman and Al-Hamadi, IEEE TIP 2024)."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.outputs import Output, output_layer, to_matrix
from hpe_jax.models.resnet import Backbone, ResNet

_Y_UP_SIGNS = np.outer((1, -1, -1), (1, -1, -1)).astype(np.float32)[None]


@dataclass(frozen=True)
class SixDRepNetConfig:
    """The network."""

    backbone: Backbone = "resnet50"
    """The ResNet that reads the crop."""
    output: Output = "6d"
    """What the last layer's numbers stand for."""
    inverse_y_up: bool = False
    """The last layer gives the inverse rotation in a y-up frame, as in the authors' checkpoints."""


class SixDRepNet(nnx.Module):
    """A ResNet, an average pool, one dense layer, and Gram-Schmidt.

    `dtype` is what the backbone computes in. Weights and the rotation maths stay float32.
    """

    def __init__(
        self, config: SixDRepNetConfig, *, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        self.backbone = ResNet(config.backbone, dtype=dtype, rngs=rngs)
        self.inverse_y_up = config.inverse_y_up
        self.head = output_layer(self.backbone.features, config.output, rngs)

    def regress(self, images: Float[Array, "batch height width 3"]) -> Float[Array, "batch ..."]:
        """The last layer's numbers, before they are made a rotation; with `inverse_y_up`, after."""
        output = self.head(self.backbone(images))
        # R = D·R6ᵀ·D, with D = diag(1, −1, −1).
        return to_matrix(output).mT * _Y_UP_SIGNS if self.inverse_y_up else output

    def __call__(self, images: Float[Array, "batch height width 3"]) -> Float[Array, "batch 3 3"]:
        """Normalised RGB crops to rotations."""
        return to_matrix(self.regress(images))
