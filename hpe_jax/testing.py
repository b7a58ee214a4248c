"""Hypothesis strategies for property-testing code that handles rotations.

They mix ordinary values with those that break rotation code: 0°, 180°, tiny angles and gimbal
lock. Each gives float32 NumPy arrays, with `shape` (a tuple, or a strategy of tuples) as the
leading axes. They need the `testing` extra.

    @given(testing.rotation_matrices(), testing.rotation_matrices())
    def test_symmetric(a, b):
        assert np.isclose(my_distance(a, b), my_distance(b, a), atol=1e-6)
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st

from hpe_jax import rotations

Shape = tuple[int, ...] | st.SearchStrategy[tuple[int, ...]]
Arrays = st.SearchStrategy[np.ndarray]


def _near(*values: float) -> st.SearchStrategy[float]:
    offsets = st.sampled_from([0.0, *(sign * 10.0**-n for n in range(1, 7) for sign in (1, -1))])
    return st.tuples(st.sampled_from(values), offsets).map(sum)


def _batched(one: st.SearchStrategy[Any], trailing: tuple[int, ...], shape: Shape) -> Arrays:
    def of_shape(leading: tuple[int, ...]) -> Arrays:
        items = st.lists(one, min_size=math.prod(leading), max_size=math.prod(leading))
        return items.map(lambda drawn: np.array(drawn, np.float32).reshape(*leading, *trailing))

    return of_shape(shape) if isinstance(shape, tuple) else shape.flatmap(of_shape)


def _converted(arrays: Arrays, convert: Callable[[np.ndarray], Any]) -> Arrays:
    return arrays.map(lambda array: np.array(convert(array)))


_VECTOR = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array)
_AXIS = _VECTOR.filter(lambda v: v @ v > 1e-4).map(lambda v: v / np.linalg.norm(v))
_DEGREES = st.floats(-180, 180) | _near(0, 90, -90, 180, -180).filter(lambda a: abs(a) <= 180)
_RADIANS = st.floats(0, math.pi) | _near(0, math.pi).filter(lambda a: 0 <= a <= math.pi)


def euler_angles(shape: Shape = ()) -> Arrays:
    """(..., 3) yaw, pitch and roll within ±180°, often at or near a multiple of 90°."""
    return _batched(st.tuples(_DEGREES, _DEGREES, _DEGREES), (3,), shape)


def rotation_vectors(shape: Shape = ()) -> Arrays:
    """(..., 3) vectors of length 0 to π, often at or near either end."""
    return _batched(st.builds(np.multiply, _AXIS, _RADIANS), (3,), shape)


def rotation_matrices(shape: Shape = ()) -> Arrays:
    """(..., 3, 3) rotations, often at or near 0°, 180° and either convention's gimbal lock."""
    one = st.one_of(
        _converted(rotation_vectors(), rotations.rotvec_to_matrix),
        _converted(euler_angles(), lambda a: rotations.euler_to_matrix(a, "yaw_first")),
        _converted(euler_angles(), lambda a: rotations.euler_to_matrix(a, "300w_lp")),
    )
    return _batched(one, (3, 3), shape)


def quaternions(shape: Shape = ()) -> Arrays:
    """(..., 4) unit `wxyz` quaternions, of both signs."""
    unit = _converted(rotation_matrices(), rotations.matrix_to_quaternion)
    return _batched(st.builds(np.multiply, unit, st.sampled_from([1, -1])), (4,), shape)


def sixd_vectors(shape: Shape = (), *, degenerate: bool = False) -> Arrays:
    """(..., 6) columns of any length from 0.001 to 1,000, at least 5° from parallel.

    With `degenerate`, columns are also zero, parallel or nearly so, and of extreme lengths.
    """

    def build(matrix: np.ndarray, angle_deg: float, first: float, second: float) -> np.ndarray:
        cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
        return np.concatenate([first * matrix[:, 0], second * (matrix[:, :2] @ (cos, sin))])

    angle, length = st.floats(5, 175), st.floats(-3, 3).map(lambda power: 10.0**power)
    if degenerate:
        angle |= _near(0, 180)
        length |= st.sampled_from([0.0, 1e-30, 1e-15, 1e30])
    return _batched(st.builds(build, rotation_matrices(), angle, length, length), (6,), shape)
