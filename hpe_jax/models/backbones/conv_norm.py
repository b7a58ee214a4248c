"""The unit that MobileNet and RepVGG are built from."""

from flax import nnx
from flax.typing import Dtype
from jax import Array

from hpe_jax.models.backbones.resnet import batch_norm


def convolution(
    inputs: int,
    outputs: int,
    size: int,
    stride: int,
    groups: int,
    dtype: Dtype,
    rngs: nnx.Rngs,
    *,
    bias: bool = False,
) -> nnx.Conv:
    """Padded equally on both sides, as PyTorch's weights expect."""
    return nnx.Conv(
        inputs,
        outputs,
        (size, size),
        stride,
        padding=size // 2,
        feature_group_count=groups,
        use_bias=bias,
        kernel_init=nnx.initializers.he_normal(),
        dtype=dtype,
        rngs=rngs,
    )


class ConvNorm(nnx.Module):
    """A square convolution in `groups` of channels, and BatchNorm."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int = 1,
        stride: int = 1,
        groups: int = 1,
        *,
        dtype: Dtype,
        rngs: nnx.Rngs,
    ) -> None:
        self.conv = convolution(inputs, outputs, size, stride, groups, dtype, rngs)
        self.bn = batch_norm(outputs, dtype, rngs)

    def __call__(self, x: Array) -> Array:
        return self.bn(self.conv(x))
