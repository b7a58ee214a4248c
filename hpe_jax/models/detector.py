"""A small anchor-free head detector, for heads within one range of sizes."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.geometry.head_box import LARGEST, SMALLEST
from hpe_jax.io.settings import Count
from hpe_jax.models.backbones.resnet import BasicBlock
from hpe_jax.models.convolution import Conv, batch_norm

STRIDE = 8


@dataclass(frozen=True)
class DetectorConfig:
    """The network."""

    width: Count = 32
    """Channels in the first layer; later ones have two and three times as many."""


class Detections(NamedTuple):
    """For each cell: whether a head is centred near it, and that head's box in pixels."""

    logit: Float[Array, "batch rows columns"]
    centre: Float[Array, "batch rows columns 2"]
    side: Float[Array, "batch rows columns"]


class HeadDetector(nnx.Module):
    """Normalised pictures, with sides that 16 divides, to a find for each 8 × 8 cell."""

    def __init__(
        self, config: DetectorConfig, *, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        one, two, three = (config.width * n for n in (1, 2, 3))
        self.stem, self.stem_norm = Conv(3, one, 7, 4, dtype, rngs), batch_norm(one, dtype, rngs)
        self.fine = BasicBlock(one, two, 2, dtype, rngs)
        self.coarse = nnx.Sequential(
            BasicBlock(two, three, 2, dtype, rngs),
            BasicBlock(three, three, 1, dtype, rngs),
            Conv(three, two, 1, 1, dtype, rngs),
            batch_norm(two, dtype, rngs),
        )
        self.mix, self.mix_norm = Conv(two, two, 3, 1, dtype, rngs), batch_norm(two, dtype, rngs)
        self.head = nnx.Linear(
            two,
            4,
            kernel_init=nnx.initializers.normal(0.01),
            # Few cells hold a head.
            bias_init=lambda *_: jnp.array([-4.0, 0, 0, 0]),
            rngs=rngs,
        )

    def __call__(self, images: Float[Array, "batch height width 3"]) -> Detections:
        fine = self.fine(nnx.relu(self.stem_norm(self.stem(images))))
        both = nnx.relu(fine + self.coarse(fine).repeat(2, 1).repeat(2, 2))
        out = self.head(nnx.relu(self.mix_norm(self.mix(both))).astype(jnp.float32))
        centre = _centres(jnp.ones(out.shape[1:3]))[None] + STRIDE * out[..., 1:3]
        return Detections(out[..., 0], centre, (SMALLEST * LARGEST) ** 0.5 * jnp.exp(out[..., 3]))


@cache
def cell_centres(rows: int, columns: int) -> np.ndarray:
    """(rows, columns, 2): the x and y on which each cell's view is centred."""
    return _centres(np.ones((rows, columns), np.float32))


def _centres(ones: Any) -> Any:
    # Counted up, because an export has symbolic sizes, of which jax2onnx cannot make a range.
    counts = ones.__array_namespace__().stack([ones.cumsum(1), ones.cumsum(0)], axis=-1)
    return STRIDE * (counts - 1) + 0.5
