"""Yaw, pitch and roll, in degrees, with x right, y down and z away from the camera.

+yaw turns the nose to image left, +pitch looks up, +roll is clockwise in the image.

- `"yaw_first"`: `Ry(yaw)·Rx(−pitch)·Rz(roll)`. Gimbal lock at pitch ±90°.
- `"300w_lp"`: `Rx(−pitch)·Ry(yaw)·Rz(roll)`, as in the datasets. Gimbal lock at yaw ±90°.
"""

from functools import partial
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import (
    ArrayLike,
    arctan2,
    as_float,
    as_matrix,
    components,
    from_rows,
    noise_floor,
    norm,
    product,
)

Convention = Literal["yaw_first", "300w_lp"]


@partial(jax.jit, static_argnames="convention")
def euler_to_matrix(ypr_deg: ArrayLike, convention: str) -> Float[Array, "*batch 3 3"]:
    """The rotation of (..., 3) yaw, pitch and roll."""
    radians = jnp.radians(wrap_degrees(as_float(ypr_deg, (3,), "yaw, pitch and roll")))
    cy, cp, cr = components(jnp.cos(radians))
    sy, sp, sr = components(jnp.sin(radians))
    zero = jnp.zeros_like(cy)
    if _is_yaw_first(convention):
        unrolled = [(cy, -sy * sp, sy * cp), (zero, cp, sp), (-sy, -cy * sp, cy * cp)]
    else:
        unrolled = [(cy, zero, sy), (-sp * sy, cp, sp * cy), (-cp * sy, -sp, cp * cy)]
    return from_rows(*[(x * cr + y * sr, y * cr - x * sr, z) for x, y, z in unrolled])


@partial(jax.jit, static_argnames=("convention", "frontal"))
def matrix_to_euler(
    matrix: ArrayLike, convention: str, *, frontal: bool = False
) -> Float[Array, "*batch 3"]:
    """Yaw, pitch and roll, each within ±180°. At gimbal lock, roll is 0.

    Every rotation has two sets of angles. `"yaw_first"` gives the one with |pitch| ≤ 90°, and
    `"300w_lp"` the one with the smaller |pitch| + |roll|, so that in both yaw covers a full turn.
    `frontal` gives the one with |yaw| ≤ 90° instead, as the frontal benchmarks' labels have it.
    """
    m = as_matrix(matrix)
    yaw_first = _is_yaw_first(convention)
    sr, cr = (m[..., 1, 0], m[..., 1, 1]) if yaw_first else (-m[..., 0, 1], m[..., 0, 0])
    # Those are the sine and cosine of roll, times the cosine of the middle angle.
    middle_cos = norm(jnp.stack([sr, cr], -1))
    locked = jnp.maximum(jnp.abs(sr), jnp.abs(cr)) < noise_floor(m)
    sr, cr = jnp.where(locked, 0, sr), jnp.where(locked, 1, cr)
    # The first angle comes from the matrix with this roll undone. Near gimbal lock roll is mostly
    # rounding error, and the first angle then absorbs it, so the three always give the matrix back.
    if yaw_first:
        first_sin = m[..., 2, 1] * sr - m[..., 2, 0] * cr
        first_cos = product(m[..., 0, 0], cr) - product(m[..., 0, 1], sr)
        other = frontal & (first_cos < 0)
    else:
        first_sin = -m[..., 2, 0] * sr - m[..., 2, 1] * cr
        first_cos = product(m[..., 1, 0], sr) + product(m[..., 1, 1], cr)
        # |pitch| + |roll| > 180° where their cosines sum to less than zero.
        other = (not frontal) & (first_cos + cr < 0) & ~locked
    sign = jnp.where(other, -1, 1).astype(m.dtype)
    first = _angle(sign * first_sin, sign * first_cos)
    middle = _angle(m[..., 1, 2] if yaw_first else m[..., 0, 2], sign * middle_cos)
    yaw, pitch = (first, middle) if yaw_first else (middle, first)
    return jnp.stack([yaw, pitch, _angle(sign * sr, sign * cr)], -1)


@jax.jit
def wrap_degrees(angle_deg: ArrayLike) -> Float[Array, "*batch"]:
    """The same angle within ±180°."""
    angle = as_float(angle_deg, (), "angles")
    return angle - 360 * jnp.round(angle / 360)


def _angle(sin: Array, cos: Array) -> Array:
    return jnp.degrees(arctan2(sin, cos))


def _is_yaw_first(convention: str) -> bool:
    if convention not in get_args(Convention):
        raise ValueError(f"unknown convention {convention!r}: use 'yaw_first' or '300w_lp'")
    return convention == "yaw_first"
