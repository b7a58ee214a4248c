"""Euler angles, in degrees.

Two conventions take yaw, pitch and roll, with x right, y down and z away from the camera: +yaw
turns the nose to image left, +pitch looks up, +roll is clockwise in the image.

- `"yaw_first"`: `Ry(yaw)·Rx(−pitch)·Rz(roll)`. Gimbal lock at pitch ±90°.
- `"300w_lp"`: `Rx(−pitch)·Ry(yaw)·Rz(roll)`, as in the datasets. Gimbal lock at yaw ±90°.

The 24 `EULER_ORDERS` are SciPy's, and take their angles in the order of their letters.

- `"ZYX"`, about the moving axes: `Rz(a)·Ry(b)·Rx(c)`.
- `"zyx"`, about the fixed axes: `Rx(c)·Ry(b)·Rz(a)`.

Gimbal lock is at b = ±90°, or at 0° and 180° if the first axis is also the last.
"""

from functools import partial
from itertools import permutations
from typing import Literal, NamedTuple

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
EULER_ORDERS = tuple(
    first + middle + last
    for axes in ("XYZ", "xyz")
    for first, middle, other in permutations(axes)
    for last in (other, first)
)


class _Order(NamedTuple):
    """`R_i(a)·R_j(b)·R_last(c)`, where the last axis is `i` or the remaining one, `k`."""

    letters: str
    signs: tuple[int, int, int] = (1, 1, 1)
    """What turns the given angles into a, b and c."""
    places: tuple[int, int, int] = (0, 1, 2)
    """Where a, b and c stand among them."""
    transposed: bool = False

    @property
    def axes(self) -> tuple[int, int, int]:
        i, j = map("XYZ".index, self.letters[:2])
        return i, j, 3 - i - j

    @property
    def handedness(self) -> int:
        """−1 if i, j, k is a left-handed frame, in which every angle changes its sign."""
        return 1 if self.letters[:2] in "XYZX" else -1


_ORDERS = {
    "yaw_first": _Order("YXZ", (1, -1, 1)),
    "300w_lp": _Order("XYZ", (-1, 1, 1), (1, 0, 2)),
} | {
    # Rx(c)·Ry(b)·Rz(a) is the transpose of Rz(−a)·Ry(−b)·Rx(−c).
    name: _Order(name) if name.isupper() else _Order(name.upper(), (-1, -1, -1), transposed=True)
    for name in EULER_ORDERS
}


@partial(jax.jit, static_argnames="convention")
def euler_to_matrix(angles_deg: ArrayLike, convention: str) -> Float[Array, "*batch 3 3"]:
    """The rotation of (..., 3) angles: yaw, pitch and roll, or those of one of `EULER_ORDERS`."""
    order = _order_of(convention)
    radians = jnp.radians(wrap_degrees(as_float(angles_deg, (3,), "Euler angles")))
    cosines, sines = components(jnp.cos(radians)), components(jnp.sin(radians))
    ca, cb, cc = (cosines[place] for place in order.places)
    sa, sb, sc = (sign * sines[p] for sign, p in zip(order.signs, order.places, strict=True))
    sa, sb = order.handedness * sa, order.handedness * sb
    # R_i(a)·R_j(b), with its rows and columns in the order i, j, k.
    two = [(cb, jnp.zeros_like(cb), sb), (sa * sb, ca, -sa * cb), (-ca * sb, sa, ca * cb)]
    xyz = [order.axes.index(axis) for axis in range(3)]
    rows = [[two[row][column] for column in xyz] for row in xyz]
    # The last turn mixes the columns of the other two axes.
    u, v = (("XYZ".index(order.letters[2]) + step) % 3 for step in (1, 2))
    for row in rows:
        row[u], row[v] = row[u] * cc + row[v] * sc, row[v] * cc - row[u] * sc
    return from_rows(*(zip(*rows, strict=True) if order.transposed else rows))


@partial(jax.jit, static_argnames=("convention", "frontal"))
def matrix_to_euler(
    matrix: ArrayLike, convention: str, *, frontal: bool = False
) -> Float[Array, "*batch 3"]:
    """Three angles, each within ±180°. At gimbal lock the last, or roll, is 0.

    Every rotation has two sets of angles. `"yaw_first"` gives the one with |pitch| ≤ 90°, and
    `"300w_lp"` the one with the smaller |pitch| + |roll|, so that in both yaw covers a full turn.
    `frontal` gives the one with |yaw| ≤ 90° instead, as the frontal benchmarks' labels have it.
    SciPy's orders give SciPy's: the middle angle is within ±90°, or from 0° to 180° if the first
    axis is also the last.
    """
    order = _order_of(convention)
    if frontal and convention in EULER_ORDERS:
        raise ValueError(f"frontal is for 'yaw_first' and '300w_lp', not for {convention!r}")
    m = as_matrix(matrix).mT if order.transposed else as_matrix(matrix)
    i, j, k = order.axes
    signs = [order.handedness * sign for sign in order.signs]
    # Row i does not depend on a. It holds the sine and cosine of c, times a factor that vanishes
    # at gimbal lock. The column `mixed` is the one that c mixes into column j.
    if order.letters[0] == order.letters[2]:
        sc, cc, mixed = signs[1] * m[..., i, j], signs[1] * m[..., i, k], -m[..., k]
        sb, cb = signs[1] * norm(jnp.stack([sc, cc], -1)), m[..., i, i]
    else:
        sc, cc, mixed = -m[..., i, j], m[..., i, i], m[..., i]
        sb, cb = m[..., i, k], norm(jnp.stack([sc, cc], -1))
    locked = jnp.maximum(jnp.abs(sc), jnp.abs(cc)) < noise_floor(m)
    sc, cc = jnp.where(locked, 0, sc), jnp.where(locked, 1, cc)
    # The first angle comes from the matrix with this c undone. Near gimbal lock c is mostly
    # rounding error, and the first angle then absorbs it, so the three always give the matrix back.
    sa = product(mixed[..., k], sc) + product(m[..., k, j], cc)
    ca = product(mixed[..., j], sc) + product(m[..., j, j], cc)

    other: Array | bool = False
    if convention == "yaw_first" and frontal:
        other = ca < 0
    elif convention == "300w_lp" and not frontal:
        # |pitch| + |roll| is over 180° where its sine is negative, or both are 180°.
        sine = product(jnp.abs(sa), cc) + product(ca, jnp.abs(sc))
        other = ((sine < 0) | (jnp.maximum(ca, cc) < 0)) & ~locked
    # The other set of angles is a + 180°, 180° − b and c + 180°.
    flip = jnp.where(other, -1, 1).astype(m.dtype)
    pairs = (flip * sa, flip * ca), (sb, flip * cb), (flip * sc, flip * cc)
    angles = [arctan2(sign * sin, cos) for sign, (sin, cos) in zip(signs, pairs, strict=True)]
    return jnp.degrees(jnp.stack([angles[order.places.index(n)] for n in range(3)], -1))


@jax.jit
def wrap_degrees(angle_deg: ArrayLike) -> Float[Array, "*batch"]:
    """The same angle within ±180°."""
    angle = as_float(angle_deg, (), "angles")
    return angle - 360 * jnp.round(angle / 360)


def _order_of(convention: str) -> _Order:
    if convention not in _ORDERS:
        raise ValueError(
            f"unknown convention {convention!r}: use 'yaw_first', '300w_lp', "
            "or one of SciPy's orders, such as 'ZYX' or 'zxz'"
        )
    return _ORDERS[convention]
