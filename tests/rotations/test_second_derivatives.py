"""First and second derivatives in float32, against differences of values in float64."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from hpe_jax import rotations

EYE = np.eye(3, dtype=np.float32)
# The identity, tiny turns, both sides of where a series takes over, and large turns.
VECTORS = np.outer([0, 1e-6, 2.1e-4, 3e-3, 0.19, 0.21, 1, 3], np.array([2, -3, 6]) / 7)
TURNS = Rotation.from_rotvec(VECTORS)
MATRICES = TURNS.as_matrix()
QUICK = {"xla_backend_optimization_level": 0}
POINTS = np.random.default_rng(0).normal(size=(5, 3))


def fit(x):
    """Weights, one of them zero, and targets."""
    rotation, scale, translation = rotations.align(POINTS, x[:, 1:], x[:, 0])
    return jnp.concatenate([rotation.ravel(), scale[None], translation])


CASES = {
    "6d": (rotations.sixd_to_matrix, 2 * MATRICES.mT.reshape(-1, 9)[:, :6]),
    "9d": (rotations.nined_to_matrix, [*MATRICES.reshape(-1, 9), POINTS[:3].ravel()]),
    "quaternion": (rotations.quaternion_to_matrix, TURNS.as_quat(scalar_first=True)),
    "rotvec": (rotations.rotvec_to_matrix, VECTORS),
    "euler": (lambda x: rotations.euler_to_matrix(jnp.degrees(x), "300w_lp"), VECTORS),
    "to quaternion": (rotations.matrix_to_quaternion, MATRICES),
    "to rotvec": (rotations.matrix_to_rotvec, MATRICES),
    "to yaw_first": (lambda m: jnp.radians(rotations.matrix_to_euler(m, "yaw_first")), MATRICES),
    "to 300w_lp": (lambda m: jnp.radians(rotations.matrix_to_euler(m, "300w_lp")), MATRICES),
    "to zxz": (lambda m: jnp.radians(rotations.matrix_to_euler(m, "zxz")), MATRICES[-2:]),
    "geodesic": (partial(rotations.geodesic_distance, EYE), MATRICES[-4:]),
    "geodesic squared": (lambda m: rotations.geodesic_distance(m, EYE) ** 2, MATRICES),
    "align": (fit, [np.column_stack([np.arange(5), POINTS @ m.T]) for m in MATRICES]),
}


@pytest.mark.parametrize("name", CASES)
def test_slope_and_curvature_along_a_line(name):
    function, points = jax.vmap(CASES[name][0]), np.array(CASES[name][1])
    rng, step = np.random.default_rng(0), 1e-3
    line = rng.normal(0, 0.5, points.shape)
    with jax.enable_x64(True):
        before, at, after = (np.array(function(points + n * step * line)) for n in (-1, 0, 1))

    def slope(x):
        return jax.jvp(function, (x,), (line.astype(np.float32),))[1]

    ours = jax.jit(lambda x, dx: jax.jvp(slope, (x,), (dx,)), compiler_options=QUICK)(points, line)
    differences = (after - before) / (2 * step), (after - 2 * at + before) / step**2
    for derivative, expected in zip(ours, differences, strict=True):
        assert derivative.dtype == np.float32
        assert_allclose(derivative, expected, rtol=1e-4, atol=1e-5)


def test_the_squared_distance_has_its_hessian_at_zero_where_the_distance_is_exactly_zero():
    def squared(step):
        moved = MATRICES[-1] + jnp.cross(MATRICES[-1], step)
        return rotations.geodesic_distance(moved, MATRICES[-1]) ** 2

    hessian = jax.jit(jax.hessian(squared), compiler_options=QUICK)(np.zeros(3))
    assert_allclose(hessian, 2 * EYE, atol=1e-5)
    assert not rotations.geodesic_distance(MATRICES, MATRICES).any()
