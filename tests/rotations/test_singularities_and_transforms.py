"""Values and gradients where the maths is singular, and under JAX's transforms."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hpe_jax import rotations, testing

MATRICES = testing.rotation_matrices()
NINED = st.one_of(
    MATRICES.map(np.ravel),
    MATRICES.map(lambda m: -m.ravel()),
    testing.sixd_vectors(degenerate=True).map(lambda x: np.append(x, x[:3])),
)
QUATERNIONS = testing.quaternions() | st.just(np.zeros(4, np.float32))
EYE = np.eye(3, dtype=np.float32)
# Each function, its hardest inputs, and the shape of one input.
TO_MATRIX = {
    "6d": (rotations.sixd_to_matrix, testing.sixd_vectors(degenerate=True), (6,)),
    "9d": (rotations.nined_to_matrix, NINED, (9,)),
    "quaternion": (rotations.quaternion_to_matrix, QUATERNIONS, (4,)),
    "rotvec": (rotations.rotvec_to_matrix, testing.rotation_vectors(), (3,)),
    "euler": (
        partial(rotations.euler_to_matrix, convention="300w_lp"),
        testing.euler_angles(),
        (3,),
    ),
    "slerp": (lambda m: rotations.slerp(EYE, m, 0.3), MATRICES, (3, 3)),
}
FUNCTIONS = TO_MATRIX | {
    "to quaternion": (rotations.matrix_to_quaternion, MATRICES, (3, 3)),
    "to rotvec": (rotations.matrix_to_rotvec, MATRICES, (3, 3)),
    "to yaw_first": (partial(rotations.matrix_to_euler, convention="yaw_first"), MATRICES, (3, 3)),
    "to 300w_lp": (partial(rotations.matrix_to_euler, convention="300w_lp"), MATRICES, (3, 3)),
    "geodesic": (lambda m: rotations.geodesic_distance(m, EYE), MATRICES, (3, 3)),
}


@cache
def jacobians(name):
    function = FUNCTIONS[name][0]
    return jax.jit(lambda x: (function(x), jax.jacfwd(function)(x), jax.jacrev(function)(x)))


@pytest.mark.parametrize("name", FUNCTIONS)
@given(data=st.data())
def test_values_and_gradients_are_finite(name, data):
    value, forward, reverse = jacobians(name)(data.draw(FUNCTIONS[name][1]))
    assert all(np.isfinite(array).all() for array in (value, forward, reverse))
    if name in TO_MATRIX:
        assert_allclose(value @ value.T, EYE, atol=3e-6)
        assert np.linalg.det(value) > 0


@given(MATRICES)
def test_the_projection_has_the_right_gradient_at_exact_rotations(matrix):
    nudge = np.random.default_rng(0).normal(size=(3, 3))
    turn = matrix.T @ nudge
    assert_allclose(
        jacobians("9d")(matrix.ravel())[2] @ nudge.ravel(), matrix @ (turn - turn.T) / 2, atol=1e-5
    )


@pytest.mark.parametrize("angle", [1e-4, 1e-2, 1.0, np.pi - 1e-2, np.pi - 1e-4])
def test_the_geodesic_slope_is_one_up_to_both_ends(angle):
    def distance(angle):
        return rotations.geodesic_distance(rotations.rotvec_to_matrix(angle * EYE[1]), EYE)

    assert_allclose(jax.grad(distance)(angle), 1, rtol=1e-3)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_leading_axes_and_vmap_agree_and_nan_stays_nan(name):
    function, _, shape = FUNCTIONS[name]
    x = np.random.default_rng(0).normal(size=(2, 3000, *shape)).astype(np.float32)
    x = np.array(rotations.rotvec_to_matrix(x[..., 0])) if shape == (3, 3) else x
    x[1, 2] = np.nan
    result = np.asarray(function(x))
    assert_allclose(jax.vmap(jax.vmap(function))(x), result, atol=1e-2)
    assert np.isnan(result[1, 2]).all()
    assert np.isfinite(result[0]).all()


@pytest.mark.parametrize("name", ["6d", "9d", "quaternion", "rotvec"])
def test_zero_is_the_identity_and_bfloat16_is_widened(name):
    function, _, shape = FUNCTIONS[name]
    result = function(jnp.zeros(shape, jnp.bfloat16))
    assert result.dtype == np.float32
    assert_allclose(result, EYE, atol=1e-7)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_matrix_product_that_an_accelerator_would_round(name):
    function, _, shape = FUNCTIONS[name]
    assert "dot_general" not in str(jax.make_jaxpr(jax.jacfwd(function))(jnp.ones(shape)))


def test_bad_input_says_what_was_expected():
    with pytest.raises(ValueError, match=r"\(\.\.\., 6\), got \(2, 5\)"):
        rotations.sixd_to_matrix(np.zeros((2, 5)))
    with pytest.raises(ValueError, match="unknown convention 'xYz'"):
        rotations.matrix_to_euler(EYE, "xYz")
    with pytest.raises(ValueError, match="frontal is for"):
        rotations.matrix_to_euler(EYE, "xyz", frontal=True)
    with pytest.raises(TypeError, match="convention"):
        rotations.matrix_to_euler(EYE)


def test_large_batches_on_the_edge_of_a_branch():
    # XLA may compute one value twice with different rounding, which cancellation then magnifies.
    rng = np.random.default_rng(0)
    first = rng.normal(size=(100_000, 3))
    nudge = rng.normal(size=(100_000, 3)) * 10 ** rng.uniform(-8, -2, (100_000, 1))
    matrices = np.asarray(rotations.sixd_to_matrix(np.hstack([first, 3 * first + nudge])))
    assert np.abs(matrices @ matrices.mT - EYE).max() < 2e-6

    yaw, pitch = rng.uniform(0, 180, (2, 100_000))
    matrices = rotations.euler_to_matrix(np.stack([yaw, pitch, 180 - pitch], -1), "300w_lp")
    back = rotations.euler_to_matrix(rotations.matrix_to_euler(matrices, "300w_lp"), "300w_lp")
    assert np.abs(back - matrices).max() < 3e-6
