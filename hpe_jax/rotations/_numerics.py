"""Arithmetic that stays exact and differentiable where the plain form does not.

Each guard is written as `where(degenerate, stand_in, x)`: a comparison with NaN is false, so NaN
passes through and a diverged network is never mistaken for a pose.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

ArrayLike = jax.typing.ArrayLike | Sequence[Any]

# Shorter vectors count as zero: the gradient of their direction would overflow float32.
_ZERO = 1e-20


def as_float(x: ArrayLike, trailing: tuple[int, ...], what: str) -> Array:
    """`x` in float32 or wider, checked to end in the axes `trailing`."""
    array = jnp.asarray(x)
    if array.shape[array.ndim - len(trailing) :] != trailing:
        expected = ", ".join(["...", *map(str, trailing)])
        raise ValueError(f"expected {what} of shape ({expected}), got {array.shape}")
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def as_matrix(x: ArrayLike) -> Array:
    return as_float(x, (3, 3), "rotation matrices")


def noise_floor(x: Array) -> float:
    """The size below which a value computed from unit vectors is only rounding error."""
    return 8 * float(jnp.finfo(x.dtype).eps)


def dot(a: Array, b: Array) -> Array:
    """The inner product over a short last axis, unrolled so that XLA fuses it."""
    first, *rest = (a[..., i] * b[..., i] for i in range(a.shape[-1]))
    return sum(rest, first)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` by elementwise products, which GPUs and TPUs do not round to fewer bits."""
    return dot(a[..., :, None, :], b.mT[..., None, :, :])


def norm(x: Array) -> Array:
    """The length over the last axis, with gradient zero at the origin."""
    squared = dot(x, x)
    zero = squared == 0
    return jnp.where(zero, 0, jnp.sqrt(jnp.where(zero, 1, squared)))


def rescale(x: Array, stand_in: Sequence[int]) -> Array:
    """`x` divided by its largest entry, so that squares neither overflow nor vanish."""
    largest = jax.lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True))
    zero = largest < _ZERO
    # The cap keeps the reciprocal, which XLA multiplies by, a normal number.
    divisor = jnp.where(zero, 1, jnp.minimum(largest, 0.125 / jnp.finfo(x.dtype).tiny))
    return jnp.where(zero, jnp.asarray(stand_in, x.dtype), x / divisor)


def normalize(x: Array) -> Array:
    """The direction of a vector that is known to be of moderate length."""
    return x / jnp.sqrt(dot(x, x))[..., None]


def from_rows(*rows: Sequence[Array]) -> Array:
    """Matrices from their entries."""
    flat = jnp.stack([entry for row in rows for entry in row], -1)
    return flat.reshape(*flat.shape[:-1], len(rows), len(rows[0]))


def skew_part(m: Array) -> Array:
    """The vector of `m - mᵀ`: for a rotation, its axis times twice the sine of its angle."""
    return jnp.stack(
        [m[..., 2, 1] - m[..., 1, 2], m[..., 0, 2] - m[..., 2, 0], m[..., 1, 0] - m[..., 0, 1]], -1
    )


def trace(m: Array) -> Array:
    return m[..., 0, 0] + m[..., 1, 1] + m[..., 2, 2]
