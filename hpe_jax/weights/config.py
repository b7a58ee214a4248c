"""All that must travel with weights for them to be used rightly."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax.numpy as jnp
from flax import nnx
from flax.typing import Dtype

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.kinds import KINDS, Kind, architecture_of
from hpe_jax.kinds.picture_input import PictureInput


@dataclass(frozen=True)
class ModelConfig:
    network: Any
    """The `Settings` of its kind."""
    picture: PictureInput | None = None
    landmarks: LandmarkInput | None = None
    training: dict[str, Any] = field(default_factory=dict)
    """Where the weights came from: the recipe, the step, and the data with its terms."""

    @cached_property
    def kind(self) -> Kind:
        return KINDS[architecture_of(self.network)](self.network, self.picture, self.landmarks)

    def build(self, rngs: nnx.Rngs, dtype: Dtype = jnp.float32) -> nnx.Module:
        """The network, with random weights."""
        return self.kind.network(rngs, dtype)

    def abstract(self, dtype: Dtype = jnp.float32) -> nnx.Module:
        """The network with shapes in place of weights, which is much quicker to make."""
        return nnx.eval_shape(lambda: self.build(nnx.Rngs(0), dtype))
