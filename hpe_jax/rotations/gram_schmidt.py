"""The continuous 6D representation: a matrix's first two columns."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import (
    ArrayLike,
    Vector,
    as_float,
    as_matrix,
    components,
    largest,
    noise_floor,
    normalize,
    product,
    rescale,
)


@jax.jit
def sixd_to_matrix(sixd: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """Gram-Schmidt on (..., 6): the first column, then the second, of any length.

    The map is undefined for a zero column or two parallel ones. A zero column is then read as the
    identity's, and a parallel one as some perpendicular, so the result is always a rotation.
    """
    columns = components(as_float(sixd, (6,), "6D rotations"))
    a1, a2 = rescale(columns[:3], (1, 0, 0)), rescale(columns[3:], (0, 1, 0))
    normal = _cross(a1, a2, product)
    parallel = largest(normal) < noise_floor(normal[0])
    b1 = normalize(a1)
    # (a1 × a2) × a1 is the part of a2 orthogonal to a1, and stays so however small it is.
    b2 = normalize(_where(parallel, _some_perpendicular(a1), _cross(normal, a1)))
    return jnp.stack([jnp.stack(b, -1) for b in (b1, b2, _cross(b1, b2))], -1)


@jax.jit
def matrix_to_sixd(matrix: ArrayLike) -> Float[Array, "*batch 6"]:
    """The first column, then the second."""
    matrix = as_matrix(matrix)
    return jnp.concatenate([matrix[..., 0], matrix[..., 1]], -1)


def _cross(a: Vector, b: Vector, times: Callable[[Array, Array], Array] = jnp.multiply) -> Vector:
    return [times(a[i], b[j]) - times(a[j], b[i]) for i, j in ((1, 2), (2, 0), (0, 1))]


def _some_perpendicular(vector: Vector) -> Vector:
    x, y, z = vector
    return _where(jnp.abs(x) > jnp.abs(z), [-y, x, 0 * z], [0 * x, -z, y])


def _where(condition: Array, a: Vector, b: Vector) -> Vector:
    return [jnp.where(condition, *pair) for pair in zip(a, b, strict=True)]
