"""What every backbone gives."""

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


class Backbone(nnx.Module):
    """Normalised pictures to features. Made as `cls(name, stages=, dtype=, rngs=)`."""

    name: str
    features: int
    stride: int
    """Pixels from one cell of the feature maps to the next."""
    stages: tuple[str, ...]
    """The names of its stages or blocks, from the input on."""

    def feature_maps(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch rows columns features"]:
        raise NotImplementedError

    def own_tensors(self, checkpoint: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A PyTorch checkpoint's tensors under this module's names, less those it leaves out."""
        raise NotImplementedError

    def __call__(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch features"]:
        return self.feature_maps(images).mean((1, 2), dtype=jnp.float32)


def kept_stages(name: str, stages: int | None, most: int) -> int:
    if stages is not None and not 1 <= stages <= most:
        raise ValueError(f"{name} has {most} stages, so {stages} cannot be kept")
    return stages or most
