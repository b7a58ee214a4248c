"""RepVGG-B1g2 (Ding et al. 2021), with the layer names of 6DRepNet's checkpoints."""

import re
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.backbones.backbone import Backbone, kept_stages
from hpe_jax.models.convolution import Conv, ConvNorm, batch_norm

_STEM_WIDTH = 64
# Each stage's width and number of blocks.
_STAGES = ((128, 4), (256, 6), (512, 16), (2048, 1))


class Block(nnx.Module):
    """`relu(norm(3×3) + norm(1×1) + norm(x))`, the last only where the shape stays."""

    def __init__(
        self, inputs: int, outputs: int, stride: int, groups: int, dtype: Dtype, rngs: nnx.Rngs
    ) -> None:
        self.rbr_dense, self.rbr_1x1 = (
            ConvNorm(inputs, outputs, size, stride, groups, dtype=dtype, rngs=rngs)
            for size in (3, 1)
        )
        keeps_shape = stride == 1 and inputs == outputs
        self.rbr_identity = batch_norm(inputs, dtype, rngs) if keeps_shape else None

    def __call__(self, x: Array) -> Array:
        y = self.rbr_dense(x) + self.rbr_1x1(x)
        return nnx.relu(y if self.rbr_identity is None else y + self.rbr_identity(x))


class DeployBlock(nnx.Module):
    """`relu(3×3 + bias)`: a trained block's three branches, summed into one convolution."""

    def __init__(
        self, inputs: int, outputs: int, stride: int, groups: int, dtype: Dtype, rngs: nnx.Rngs
    ) -> None:
        self.rbr_reparam = Conv(inputs, outputs, 3, stride, dtype, rngs, groups)
        self.bias = nnx.Param(jnp.zeros(outputs, jnp.float32))

    def __call__(self, x: Array) -> Array:
        return nnx.relu(self.rbr_reparam(x) + self.bias[...])


class RepVGG(Backbone):
    """A stem and four `stages`, in the form that is trained or, by its name, the deployed one."""

    def __init__(
        self, name: str, *, stages: int | None = None, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        stages = kept_stages(name, stages, len(_STAGES))
        self.name, self.features, self.stride = name, _STEM_WIDTH, 2 ** (stages + 1)
        self.stages = tuple(f"layer{n + 1}" for n in range(stages))
        block = DeployBlock if name.endswith("-deploy") else Block
        self.layer0, count = block(3, _STEM_WIDTH, 2, 1, dtype, rngs), 0
        for stage, (width, depth) in zip(self.stages, _STAGES, strict=False):
            blocks = []
            for index in range(depth):
                # Every second block after the stem has two groups of channels.
                stride, groups = 1 if index else 2, 1 + count % 2
                blocks.append(block(self.features, width, stride, groups, dtype, rngs))
                self.features, count = width, count + 1
            setattr(self, stage, nnx.List(blocks))

    def feature_maps(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch rows columns features"]:
        x = self.layer0(images)
        for stage in self.stages:
            for block in getattr(self, stage):
                x = block(x)
        return x

    def own_tensors(self, checkpoint: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        # RepVGG's own ImageNet files call the layers stages.
        tensors = {
            re.sub("^stage", "layer", name).replace("rbr_reparam.bias", "bias"): tensor
            for name, tensor in checkpoint.items()
        }
        unused = ("linear.", *(f"layer{n + 1}." for n in range(len(self.stages), len(_STAGES))))
        return {name: tensor for name, tensor in tensors.items() if not name.startswith(unused)}
