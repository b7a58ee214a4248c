"""The continuous 6D representation: a matrix's first two columns."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import (
    ArrayLike,
    as_float,
    as_matrix,
    dot,
    noise_floor,
    normalize,
    rescale,
)


@jax.jit
def sixd_to_matrix(sixd: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """Gram-Schmidt on (..., 6): the first column, then the second, of any length.

    The map is undefined for a zero column or two parallel ones. A zero column is then read as the
    identity's, and a parallel one as some perpendicular, so the result is always a rotation.
    """
    sixd = as_float(sixd, (6,), "6D rotations")
    a1, a2 = rescale(sixd[..., :3], (1, 0, 0)), rescale(sixd[..., 3:], (0, 1, 0))
    b1 = normalize(a1)
    rest = _reject(a2, b1)
    parallel = dot(rest, rest)[..., None] < noise_floor(rest) ** 2
    _, y, z = jnp.eye(3, dtype=sixd.dtype)
    away_from_b1 = jnp.where(jnp.abs(b1[..., 1:2]) < 0.9, y, z)
    # Rejecting twice removes what cancellation leaves of b1 when the columns are nearly parallel.
    b2 = normalize(_reject(jnp.where(parallel, away_from_b1, rest), b1))
    return jnp.stack([b1, b2, jnp.cross(b1, b2)], -1)


@jax.jit
def matrix_to_sixd(matrix: ArrayLike) -> Float[Array, "*batch 6"]:
    """The first column, then the second."""
    matrix = as_matrix(matrix)
    return jnp.concatenate([matrix[..., 0], matrix[..., 1]], -1)


def _reject(vector: Array, unit: Array) -> Array:
    return vector - dot(vector, unit)[..., None] * unit
