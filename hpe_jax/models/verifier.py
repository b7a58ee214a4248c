"""A classifier that tells a detector's true finds from its false ones."""

from dataclasses import dataclass

import jax.numpy as jnp
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.backbones import BackboneName, build_backbone


@dataclass(frozen=True)
class VerifierConfig:
    """The network."""

    backbone: BackboneName = "mobilenetv4-small"
    """What reads the crop."""


class HeadVerifier(nnx.Module):
    """Normalised crops to the logit that a head is in the middle of each."""

    def __init__(
        self, config: VerifierConfig, *, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        self.backbone = build_backbone(config.backbone, dtype=dtype, rngs=rngs)
        small = nnx.initializers.variance_scaling(0.01, "fan_in", "normal")
        self.head = nnx.Linear(2 * self.backbone.features, 1, kernel_init=small, rngs=rngs)

    def __call__(self, images: Float[Array, "batch size size 3"]) -> Float[Array, " batch"]:
        maps = self.backbone.feature_maps(images).astype(jnp.float32)
        # The mean alone would not tell a head from the shoulder beside one.
        middle = maps[:, maps.shape[1] // 2, maps.shape[2] // 2]
        return self.head(jnp.concatenate([maps.mean((1, 2)), middle], -1))[:, 0]
