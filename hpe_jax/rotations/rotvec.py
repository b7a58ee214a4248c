"""Rotation vectors: the axis times the angle in radians."""

from collections.abc import Sequence
from functools import reduce
from math import comb, factorial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import ArrayLike, as_float, dot
from hpe_jax.rotations.quaternion import matrix_to_quaternion, quaternion_to_matrix

# Below this x², second derivatives of the closed forms lose their digits in float32. The Taylor
# series in x² take over, with enough terms for float64.
_SMALL = 0.01
_COS = [(-1) ** n / factorial(2 * n) for n in range(6)]
_SIN_OVER_X = [(-1) ** n / factorial(2 * n + 1) for n in range(6)]
_ARCSIN_OVER_X = [comb(2 * n, n) / 4**n / (2 * n + 1) for n in range(8)]


@jax.jit
def rotvec_to_matrix(rotvec: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The exponential map of (..., 3) rotation vectors."""
    half = as_float(rotvec, (3,), "rotation vectors") / 2
    squared = dot(half, half)[..., None]
    angle = jnp.sqrt(jnp.where(squared < _SMALL, 1, squared))
    cos = _series_if_small(squared, _COS, jnp.cos(angle))
    sinc = _series_if_small(squared, _SIN_OVER_X, jnp.sin(angle) / angle)
    return quaternion_to_matrix(jnp.concatenate([cos, sinc * half], -1))


@jax.jit
def matrix_to_rotvec(matrix: ArrayLike) -> Float[Array, "*batch 3"]:
    """The logarithm, of length at most π. At 180° the sign is arbitrary."""
    q = matrix_to_quaternion(matrix)
    cos, axis = q[..., :1], q[..., 1:]
    squared = dot(axis, axis)[..., None]
    sin = jnp.sqrt(jnp.where(squared < _SMALL, 1, squared))
    return 2 * _series_if_small(squared, _ARCSIN_OVER_X, jnp.arctan2(sin, cos) / sin) * axis


def _series_if_small(squared: Array, terms: Sequence[float], otherwise: Array) -> Array:
    small = squared < _SMALL
    x = jnp.where(small, squared, 0)
    series = reduce(lambda total, term: total * x + term, terms[::-1], jnp.zeros_like(x))
    return jnp.where(small, series, otherwise)
