"""Arithmetic that stays exact and differentiable where the plain form does not.

Each guard is written as `where(degenerate, stand_in, x)`: a comparison with NaN is false, so NaN
passes through and a diverged network is never mistaken for a pose.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

ArrayLike = jax.typing.ArrayLike | Sequence[Any]
Vector = Sequence[Array]
"""An array for each component. XLA fuses these into quicker loops than a short last axis."""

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


@jax.custom_jvp
def norm(x: Array) -> Array:
    """The length over the last axis. At 0 its gradient is 0, and its square's Hessian is 2·I."""
    return jnp.sqrt(dot(x, x))


@norm.defjvp
def _norm_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Under differentiation the cone's tip is rounded off, by 3e-10 in float32. The length there
    # must not be 0, since the Hessian of its square is twice the length times the curvature.
    tip = float(jnp.finfo(primals[0].dtype).tiny) ** 0.5
    return jax.jvp(lambda x: jnp.sqrt(dot(x, x) + tip), primals, tangents)


def product(a: Array, b: Array) -> Array:
    """`a * b`, less its last bit, for sums that cancel or that decide a branch.

    XLA may compute a value several times, fusing multiply and add in some copies only. Copies of
    a cancelling sum then disagree, and with them the parts of one result. Rounding forbids fusing.
    """
    exact, limits = a * b, jnp.finfo(a.dtype)
    return jax.lax.reduce_precision(exact, limits.nexp, limits.nmant - 1)


def components(x: Array) -> Vector:
    return jnp.unstack(x, axis=-1)


def largest(vector: Vector) -> Array:
    """The largest magnitude."""
    # Not `max`, which on a CPU skips NaN once the array is large enough for XLA's fast reduction.
    return reduce(jnp.maximum, map(jnp.abs, vector))


def rescale(vector: Vector, stand_in: Sequence[int]) -> Vector:
    """The vector over its largest component, so that squares neither overflow nor vanish."""
    size = jax.lax.stop_gradient(largest(vector))
    zero = size < _ZERO
    # The cap keeps the reciprocal a normal number.
    factor = 1 / jnp.where(zero, 1, jnp.minimum(size, 0.125 / jnp.finfo(size.dtype).tiny))
    return [jnp.where(zero, other, x * factor) for x, other in zip(vector, stand_in, strict=True)]


def normalize(vector: Vector) -> Vector:
    """The direction of a vector that is known to be of moderate length."""
    factor = jax.lax.rsqrt(reduce(jnp.add, (x * x for x in vector)))
    return [x * factor for x in vector]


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


def arctan2(y: Array, x: Array) -> Array:
    """`jnp.arctan2` through `arctan`, which XLA vectorises on a CPU. −0 counts as 0."""
    steep = jnp.abs(y) > jnp.abs(x)
    over, under = jnp.where(steep, -x, y), jnp.where(steep, y, x)
    quarters = jnp.where(steep, 1, jnp.where(x < 0, 2, 0)) * jnp.where(y < 0, -1, 1)
    return jnp.arctan(over / jnp.where(under == 0, 1, under)) + quarters.astype(x.dtype) * (
        jnp.pi / 2
    )
