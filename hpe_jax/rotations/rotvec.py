"""Rotation vectors: the axis times the angle in radians."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import ArrayLike, as_float, dot
from hpe_jax.rotations.quaternion import matrix_to_quaternion, quaternion_to_matrix

# Below this squared size, two terms of a Taylor series are exact even in float64.
_SMALL = 1e-8


@jax.jit
def rotvec_to_matrix(rotvec: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The exponential map of (..., 3) rotation vectors."""
    half = as_float(rotvec, (3,), "rotation vectors") / 2
    squared = dot(half, half)[..., None]
    small = squared < _SMALL
    angle = jnp.sqrt(jnp.where(small, 1, squared))
    cos = jnp.where(small, 1 - squared / 2, jnp.cos(angle))
    sinc = jnp.where(small, 1 - squared / 6, jnp.sin(angle) / angle)
    return quaternion_to_matrix(jnp.concatenate([cos, sinc * half], -1))


@jax.jit
def matrix_to_rotvec(matrix: ArrayLike) -> Float[Array, "*batch 3"]:
    """The logarithm, of length at most π. At 180° the sign is arbitrary."""
    q = matrix_to_quaternion(matrix)
    cos, axis = q[..., :1], q[..., 1:]
    squared = dot(axis, axis)[..., None]
    small = squared < _SMALL
    sin = jnp.sqrt(jnp.where(small, 1, squared))
    return 2 * jnp.where(small, 1 + squared / 6, jnp.arctan2(sin, cos) / sin) * axis
