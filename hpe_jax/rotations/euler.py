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

from hpe_jax.rotations._numerics import ArrayLike, as_float, as_matrix, from_rows, noise_floor

Convention = Literal["yaw_first", "300w_lp"]


@partial(jax.jit, static_argnames="convention")
def euler_to_matrix(ypr_deg: ArrayLike, convention: str) -> Float[Array, "*batch 3 3"]:
    """The rotation of (..., 3) yaw, pitch and roll."""
    radians = jnp.radians(wrap_degrees(as_float(ypr_deg, (3,), "yaw, pitch and roll")))
    cy, cp, cr = jnp.unstack(jnp.cos(radians), axis=-1)
    sy, sp, sr = jnp.unstack(jnp.sin(radians), axis=-1)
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
    locked = sr * sr + cr * cr < noise_floor(m) ** 2
    sr, cr = jnp.where(locked, 0, sr), jnp.where(locked, 1, cr)
    length = jnp.sqrt(sr * sr + cr * cr)
    sr, cr = sr / length, cr / length
    # The other angles come from the matrix with this roll undone. Near gimbal lock roll is mostly
    # rounding error, and they then absorb it, so the three always give the matrix back.
    x = [m[..., i, 0] * cr - m[..., i, 1] * sr for i in range(3)]
    y = [m[..., i, 0] * sr + m[..., i, 1] * cr for i in range(3)]
    roll = jnp.degrees(jnp.arctan2(sr, cr))
    if yaw_first:
        yaw = jnp.degrees(jnp.arctan2(-x[2], x[0]))
        pitch = jnp.degrees(jnp.arctan2(m[..., 1, 2], jnp.maximum(y[1], 0)))
        other = frontal & (jnp.abs(yaw) > 90)
        other_yaw, other_pitch = _half_turn(yaw), _half_turn(-pitch)
    else:
        yaw = jnp.degrees(jnp.arctan2(m[..., 0, 2], jnp.maximum(x[0], 0)))
        pitch = jnp.degrees(jnp.arctan2(-y[2], y[1]))
        other = (not frontal) & (jnp.abs(pitch) + jnp.abs(roll) > 180) & ~locked
        other_yaw, other_pitch = _half_turn(-yaw), _half_turn(pitch)
    pairs = (other_yaw, yaw), (other_pitch, pitch), (_half_turn(roll), roll)
    return jnp.stack([jnp.where(other, second, first) for second, first in pairs], -1)


@jax.jit
def wrap_degrees(angle_deg: ArrayLike) -> Float[Array, "*batch"]:
    """The same angle within ±180°."""
    angle = as_float(angle_deg, (), "angles")
    return angle - 360 * jnp.round(angle / 360)


def _half_turn(angle_deg: Array) -> Array:
    return jnp.where(angle_deg > 0, angle_deg - 180, angle_deg + 180)


def _is_yaw_first(convention: str) -> bool:
    if convention not in get_args(Convention):
        raise ValueError(f"unknown convention {convention!r}: use 'yaw_first' or '300w_lp'")
    return convention == "yaw_first"
