"""Quaternions, in `wxyz` order."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import (
    ArrayLike,
    as_float,
    as_matrix,
    components,
    from_rows,
    normalize,
    rescale,
    skew_part,
    trace,
)


@jax.jit
def quaternion_to_matrix(wxyz: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The rotation of (..., 4) quaternions of any length; zero gives the identity."""
    w, x, y, z = normalize(
        rescale(components(as_float(wxyz, (4,), "wxyz quaternions")), (1, 0, 0, 0))
    )
    return from_rows(
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    )


@jax.jit
def matrix_to_quaternion(matrix: ArrayLike) -> Float[Array, "*batch 4"]:
    """Unit `wxyz` quaternions with w ≥ 0. At 180°, where w = 0, the sign is arbitrary."""
    m = as_matrix(matrix)
    t = trace(m)
    wx, wy, wz = components(skew_part(m))
    xy, xz, yz = (m[..., i, j] + m[..., j, i] for i, j in ((0, 1), (0, 2), (1, 2)))
    ww, (xx, yy, zz) = 1 + t, (1 + 2 * m[..., i, i] - t for i in range(3))
    # Every row of 4·q·qᵀ is a multiple of q; the one with the largest diagonal is best conditioned.
    outer = from_rows([ww, wx, wy, wz], [wx, xx, xy, xz], [wy, xy, yy, yz], [wz, xz, yz, zz])
    best = jnp.stack([ww, xx, yy, zz], -1).argmax(-1)
    row = jnp.take_along_axis(outer, best[..., None, None], -2)[..., 0, :]
    return jnp.stack(normalize(components(jnp.where(row[..., :1] < 0, -row, row))), -1)
