"""The convolution of the ResNets and the detector."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jax import Array


class Conv(nnx.Module):
    """A square convolution without bias, padded on both sides as the ImageNet weights expect."""

    def __init__(
        self, inputs: int, outputs: int, size: int, stride: int, dtype: Dtype, rngs: nnx.Rngs
    ) -> None:
        initializer = nnx.initializers.variance_scaling(2.0, "fan_out", "normal")
        self.kernel = nnx.Param(
            initializer(rngs.params(), (size, size, inputs, outputs), jnp.float32)
        )
        self.stride, self.dtype = stride, dtype

    def __call__(self, x: Array) -> Array:
        x, kernel = x.astype(self.dtype), self.kernel[...].astype(self.dtype)
        is_tiny = len(kernel) == 3 and max(x.shape[1:3]) <= 3 * self.stride
        return (convolve_tiny if is_tiny else convolve)(x, kernel, self.stride)


def batch_norm(features: int, dtype: Dtype, rngs: nnx.Rngs) -> nnx.BatchNorm:
    return nnx.BatchNorm(features, momentum=0.9, dtype=dtype, rngs=rngs)


def convolve(x: Array, kernel: Array, stride: int) -> Array:
    padding, axes = [(len(kernel) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=axes
    )


def convolve_tiny(x: Array, kernel: Array, stride: int) -> Array:
    """The same as one matrix product (im2col), for a result that is no larger than the kernel.

    On a CPU, XLA's convolution takes up to 100 times as long over that.
    """
    size, (_, height, width, _) = len(kernel), x.shape
    x = jnp.pad(x, [(0, 0), *[(size // 2,) * 2] * 2, (0, 0)])
    taps = [
        x[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)
    ]
    return jnp.concatenate(taps, -1) @ kernel.reshape(-1, kernel.shape[-1])
