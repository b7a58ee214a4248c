"""The convolution of the backbones and the detector."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jax import Array


class Conv(nnx.Module):
    """A square convolution without bias, padded on both sides as the ImageNet weights expect."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        stride: int,
        dtype: Dtype,
        rngs: nnx.Rngs,
        groups: int = 1,
    ) -> None:
        initializer = nnx.initializers.variance_scaling(2.0, "fan_out", "normal")
        self.kernel = nnx.Param(
            initializer(rngs.params(), (size, size, inputs // groups, outputs), jnp.float32)
        )
        self.stride, self.groups, self.dtype = stride, groups, dtype

    def __call__(self, x: Array) -> Array:
        x, kernel = x.astype(self.dtype), self.kernel[...].astype(self.dtype)
        if _is_exported(x):
            return convolve(x, kernel, self.stride)
        if _is_for_xla_cpu(x) and self.groups == x.shape[3] == kernel.shape[3]:
            return convolve_depthwise(x, kernel, self.stride)
        is_tiny = self.groups == 1 and len(kernel) == 3 and max(x.shape[1:3]) <= 3 * self.stride
        return (convolve_tiny if is_tiny else convolve)(x, kernel, self.stride)


def batch_norm(features: int, dtype: Dtype, rngs: nnx.Rngs) -> nnx.BatchNorm:
    return nnx.BatchNorm(features, momentum=0.9, dtype=dtype, rngs=rngs)


class ConvNorm(nnx.Module):
    """A convolution and BatchNorm."""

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
        self.conv = Conv(inputs, outputs, size, stride, dtype, rngs, groups)
        self.bn = batch_norm(outputs, dtype, rngs)

    def __call__(self, x: Array) -> Array:
        return self.bn(self.conv(x))


def convolve(x: Array, kernel: Array, stride: int) -> Array:
    padding, axes = [(len(kernel) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    groups = x.shape[3] // kernel.shape[2]
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=axes, feature_group_count=groups
    )


def convolve_tiny(x: Array, kernel: Array, stride: int) -> Array:
    """The same as one matrix product (im2col), for a result that is no larger than the kernel.

    On a CPU, XLA's convolution takes up to 100 times as long over that.
    """
    return jnp.concatenate(_taps(x, len(kernel), stride), -1) @ kernel.reshape(-1, kernel.shape[-1])


def convolve_depthwise(x: Array, kernel: Array, stride: int) -> Array:
    """The same as a sum of shifted maps, for one channel a group, at which XLA is slow on a CPU."""
    taps = _taps(x.astype(jnp.float32), len(kernel), stride)
    weights = (kernel[place] for place in np.ndindex(kernel.shape[:2]))
    return reduce(jnp.add, map(jnp.multiply, taps, weights)).astype(x.dtype)


def blur(x: Array, stride: int) -> Array:
    """Each channel filtered by (1, 2, 1) / 4 along both axes."""
    kernel = np.outer((1, 2, 1), (1, 2, 1))[..., None, None].repeat(x.shape[3], 3) / 16
    form = convolve_depthwise if _is_for_xla_cpu(x) else convolve
    return form(x, jnp.asarray(kernel, x.dtype), stride)


def _is_exported(x: Array) -> bool:
    # An export has a symbolic batch, and other runtimes are quick at the plain form.
    return jax.export.is_symbolic_dim(x.shape[0])


def _is_for_xla_cpu(x: Array) -> bool:
    return jax.default_backend() == "cpu" and not _is_exported(x)


def _taps(x: Array, size: int, stride: int) -> list[Array]:
    """What each place of a kernel sees of `x`."""
    _, height, width, _ = x.shape
    x = jnp.pad(x, [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)])
    return [
        x[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)
    ]
