"""Hypothesis strategies for rotations, in each representation.

They mix ordinary values with those that break rotation code: 0°, 180°, tiny angles, gimbal lock and
the bounds themselves. Each gives NumPy arrays with `shape`, a tuple or a strategy of tuples, as the
leading axes. Values are made by SciPy in float64, and then rounded to `dtype`.

`min_deg` and `max_deg` bound the angle of the whole rotation; in `euler_angles`, each angle.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from numpy.typing import DTypeLike
from scipy.spatial.transform import Rotation

from hpe_jax.rotations import EULER_ORDERS

Shape = tuple[int, ...] | st.SearchStrategy[tuple[int, ...]]
Arrays = st.SearchStrategy[np.ndarray]
Bound = float | Sequence[float]

_OFFSETS = (0.0, *(sign * 10.0**-n for n in range(1, 7) for sign in (1, -1)))
# Hypothesis's own floats are mostly round or tiny, so ordinary values come from a seed.
_ORDINARY = st.integers(0, 2**32).map(np.random.default_rng)
_VECTOR = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array) | _ORDINARY.map(
    lambda r: r.normal(size=3)
)
_AXIS = _VECTOR.filter(lambda v: v @ v > 1e-4).map(lambda v: v / np.linalg.norm(v))
# The orders of "yaw_first" and "300w_lp" get half of the draws.
_ORDER = st.sampled_from(["YXZ", "XYZ"]) | st.sampled_from(EULER_ORDERS)


def euler_angles(
    shape: Shape = (), *, dtype: DTypeLike = np.float32, min_deg: Bound = -180, max_deg: Bound = 180
) -> Arrays:
    """(..., 3) degrees, often at or near a multiple of 90°. A bound is one number, or three."""
    bounds = np.broadcast_to(min_deg, 3).tolist(), np.broadcast_to(max_deg, 3).tolist()
    angles = [_within(low, high, 0, 90, -90, 180, -180) for low, high in zip(*bounds, strict=True)]
    return _batched(st.tuples(*angles), (3,), shape, dtype)


def rotation_vectors(
    shape: Shape = (), *, dtype: DTypeLike = np.float32, min_deg: float = 0, max_deg: float = 180
) -> Arrays:
    """(..., 3) axes times radians, often at or near either bound."""
    if not 0 <= min_deg <= max_deg <= 180:
        raise ValueError(f"expected 0 ≤ min_deg ≤ max_deg ≤ 180, got {min_deg} and {max_deg}")
    radians = _within(math.radians(min_deg), math.radians(max_deg))
    return _batched(st.builds(np.multiply, _AXIS, radians), (3,), shape, dtype)


def rotation_matrices(
    shape: Shape = (), *, dtype: DTypeLike = np.float32, min_deg: float = 0, max_deg: float = 180
) -> Arrays:
    """(..., 3, 3) rotations, often at or near a bound or the gimbal lock of some Euler order."""
    return _batched(_rotations(min_deg, max_deg).map(Rotation.as_matrix), (3, 3), shape, dtype)


def quaternions(
    shape: Shape = (), *, dtype: DTypeLike = np.float32, min_deg: float = 0, max_deg: float = 180
) -> Arrays:
    """(..., 4) unit `wxyz` quaternions, of both signs."""
    unit = _rotations(min_deg, max_deg).map(lambda rotation: rotation.as_quat(scalar_first=True))
    return _batched(st.builds(np.multiply, unit, st.sampled_from([1, -1])), (4,), shape, dtype)


def sixd_vectors(
    shape: Shape = (),
    *,
    dtype: DTypeLike = np.float32,
    min_deg: float = 0,
    max_deg: float = 180,
    degenerate: bool = False,
) -> Arrays:
    """(..., 6) columns of any length from 0.001 to 1,000, at least 5° from parallel.

    With `degenerate`, columns are also zero, parallel or nearly so, and of extreme lengths.
    """

    def build(rotation: Rotation, angle_deg: float, first: float, second: float) -> np.ndarray:
        matrix = rotation.as_matrix()
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
        return np.concatenate([first * matrix[:, 0], second * (matrix[:, :2] @ (cos, sin))])

    angle, length = st.floats(5, 175), st.floats(-3, 3).map(lambda power: 10.0**power)
    if degenerate:
        angle |= st.sampled_from([end + offset for offset in _OFFSETS for end in (0, 180)])
        length |= st.sampled_from([0.0, 1e-30, 1e-15, min(1e30, float(jnp.finfo(dtype).max) / 2)])
    one = st.builds(build, _rotations(min_deg, max_deg), angle, length, length)
    return _batched(one, (6,), shape, dtype)


def _rotations(min_deg: float, max_deg: float) -> st.SearchStrategy[Rotation]:
    vectors = rotation_vectors(dtype=float, min_deg=min_deg, max_deg=max_deg)
    about_an_axis = vectors.map(Rotation.from_rotvec)

    def bounded(rotation: Rotation) -> st.SearchStrategy[Rotation]:
        inside = min_deg <= math.degrees(rotation.magnitude()) <= max_deg
        return st.just(rotation) if inside else about_an_axis

    by_angles = st.builds(Rotation.from_euler, _ORDER, euler_angles(dtype=float), st.just(True))
    uniform = _ORDINARY.map(lambda rng: Rotation.from_quat(rng.normal(size=4)))
    return about_an_axis | (by_angles | uniform).flatmap(bounded)


def _within(low: float, high: float, *special: float) -> st.SearchStrategy[float]:
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"expected finite bounds with min_deg ≤ max_deg, got {low} and {high}")
    exact = [value for value in dict.fromkeys((*special, low, high)) if low <= value <= high]
    near = [x + offset for offset in _OFFSETS for x in exact if low <= x + offset <= high]
    ordinary = _ORDINARY.map(lambda rng: rng.uniform(low, high))
    return st.one_of(st.floats(low, high), ordinary, st.sampled_from(exact), st.sampled_from(near))


def _batched(
    one: st.SearchStrategy[Any], trailing: tuple[int, ...], shape: Shape, dtype: DTypeLike
) -> Arrays:
    if not jnp.issubdtype(np.dtype(dtype), jnp.floating):
        raise ValueError(f"expected a floating-point dtype, got {np.dtype(dtype)}")

    def of_shape(leading: tuple[int, ...]) -> Arrays:
        items = st.lists(one, min_size=math.prod(leading), max_size=math.prod(leading))
        return items.map(lambda drawn: np.array(drawn, dtype).reshape(*leading, *trailing))

    return of_shape(shape) if isinstance(shape, tuple) else shape.flatmap(of_shape)
