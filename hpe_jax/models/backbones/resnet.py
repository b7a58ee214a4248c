"""ResNet-18, -34 and -50 (v1.5), with torchvision's layer names and padding."""

from collections.abc import Mapping
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jaxtyping import Array, Float

from hpe_jax.models.backbones.backbone import Backbone, kept_stages
from hpe_jax.models.convolution import Conv, batch_norm, blur

_BORDER = ((0, 0), (1, 1), (1, 1), (0, 0))


def _shortcut(inputs: int, outputs: int, stride: int, dtype: Dtype, rngs: nnx.Rngs) -> nnx.List:
    if stride == 1 and inputs == outputs:
        return nnx.List()
    return nnx.List(
        [Conv(inputs, outputs, 1, stride, dtype, rngs), batch_norm(outputs, dtype, rngs)]
    )


def _chain(layers: nnx.List, x: Array) -> Array:
    for layer in layers:
        x = layer(x)
    return x


class BasicBlock(nnx.Module):
    """Two 3×3 convolutions and a shortcut."""

    expansion = 1

    def __init__(self, inputs: int, width: int, stride: int, dtype: Dtype, rngs: nnx.Rngs) -> None:
        self.conv1, self.bn1 = (
            Conv(inputs, width, 3, stride, dtype, rngs),
            batch_norm(width, dtype, rngs),
        )
        self.conv2, self.bn2 = Conv(width, width, 3, 1, dtype, rngs), batch_norm(width, dtype, rngs)
        self.downsample = _shortcut(inputs, width, stride, dtype, rngs)

    def __call__(self, x: Array) -> Array:
        y = nnx.relu(self.bn1(self.conv1(x)))
        return nnx.relu(self.bn2(self.conv2(y)) + _chain(self.downsample, x))


class Bottleneck(nnx.Module):
    """1×1, 3×3 and 1×1 convolutions and a shortcut."""

    expansion = 4

    def __init__(self, inputs: int, width: int, stride: int, dtype: Dtype, rngs: nnx.Rngs) -> None:
        outputs = width * self.expansion
        self.conv1, self.bn1 = (
            Conv(inputs, width, 1, 1, dtype, rngs),
            batch_norm(width, dtype, rngs),
        )
        self.conv2, self.bn2 = (
            Conv(width, width, 3, stride, dtype, rngs),
            batch_norm(width, dtype, rngs),
        )
        self.conv3, self.bn3 = (
            Conv(width, outputs, 1, 1, dtype, rngs),
            batch_norm(outputs, dtype, rngs),
        )
        self.downsample = _shortcut(inputs, outputs, stride, dtype, rngs)

    def __call__(self, x: Array) -> Array:
        y = nnx.relu(self.bn1(self.conv1(x)))
        y = nnx.relu(self.bn2(self.conv2(y)))
        return nnx.relu(self.bn3(self.conv3(y)) + _chain(self.downsample, x))


_STAGES: dict[str, tuple[type[BasicBlock] | type[Bottleneck], tuple[int, ...]]] = {
    "resnet18": (BasicBlock, (2, 2, 2, 2)),
    "resnet34": (BasicBlock, (3, 4, 6, 3)),
    "resnet50": (Bottleneck, (3, 4, 6, 3)),
}


class ResNet(Backbone):
    """With fewer than four `stages`, the later ones are left out.

    A name that ends in `-blur` low-pass filters the maps wherever they are halved (Zhang 2019), the
    max pool's place included, so that a shift of one pixel changes the features less.
    """

    def __init__(
        self, name: str, *, stages: int | None = None, dtype: Dtype = jnp.float32, rngs: nnx.Rngs
    ) -> None:
        stages, self.is_blurred = kept_stages(name, stages, 4), name.endswith("-blur")
        self.name, self.stride = name, 2 ** (stages + 1)
        self.stages = tuple(f"layer{stage + 1}" for stage in range(stages))
        block, depths = _STAGES[name.removesuffix("-blur")]
        self.conv1, self.bn1 = Conv(3, 64, 7, 2, dtype, rngs), batch_norm(64, dtype, rngs)
        self.features = 64
        layers = []
        for stage, depth in enumerate(depths):
            width, blocks = 64 * 2**stage, []
            for index in range(depth if stage < stages else 0):
                stride = 2 if stage > 0 and index == 0 else 1
                blocks.append(block(self.features, width, stride, dtype, rngs))
                self.features = width * block.expansion
            layers.append(nnx.List(blocks))
        self.layer1, self.layer2, self.layer3, self.layer4 = layers

    def feature_maps(
        self, images: Float[Array, "batch height width 3"]
    ) -> Float[Array, "batch rows columns features"]:
        x = nnx.relu(self.bn1(self.conv1(images)))
        x = _chain(self.layer1, blur(x, 2) if self.is_blurred else _max_pool(x))
        for stage in (self.layer2, self.layer3, self.layer4):
            x = _chain(stage, blur(x, 1) if self.is_blurred and stage else x)
        return x

    def own_tensors(self, checkpoint: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        unused = ("fc.", *(f"layer{stage + 1}." for stage in range(len(self.stages), 4)))
        return {name: tensor for name, tensor in checkpoint.items() if not name.startswith(unused)}


@jax.custom_jvp
def _max_pool(x: Array) -> Array:
    """3×3 at stride 2, on input that is never negative, so that padding with zero is harmless."""
    # Padded first, because jax2onnx drops a pool's own padding.
    return nnx.max_pool(jnp.pad(x, _BORDER), window_shape=(3, 3), strides=(2, 2))


def _max_pool_by_slices(x: Array) -> Array:
    _, height, width, _ = x.shape
    x = jnp.pad(x, _BORDER)
    x = reduce(jnp.maximum, (x[:, i : i + height : 2] for i in range(3)))
    return reduce(jnp.maximum, (x[:, :, i : i + width : 2] for i in range(3)))


# The gradient of `reduce_window` is slow on a CPU.
_max_pool.defjvp(lambda x, dx: jax.jvp(_max_pool_by_slices, x, dx))
