"""Our functions keep the laws, and each law catches a function that breaks it."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hpe_jax import rotations, testing

MATRICES = testing.rotation_matrices()
UNSHRUNK = {"phases": [Phase.generate]}
from_wxyz = partial(Rotation.from_quat, scalar_first=True)


def angle(a, b):
    return Rotation.from_matrix(a.T @ b).magnitude()


@pytest.mark.parametrize(
    ("strategy", "read"),
    [
        (testing.rotation_matrices, Rotation.from_matrix),
        (testing.rotation_vectors, Rotation.from_rotvec),
        (testing.quaternions, from_wxyz),
        (testing.sixd_vectors, lambda x: Rotation.from_matrix(rotations.sixd_to_matrix(x))),
    ],
)
def test_angles_stay_within_their_bounds_and_reach_them(strategy, read):
    seen = []

    @settings(max_examples=40)
    @given(strategy(dtype=np.float64, min_deg=20, max_deg=100))
    def draw(x):
        assert x.dtype == np.float64
        seen.append(np.degrees(read(x).magnitude()))

    draw()
    assert min(seen) > 20 - 1e-3 and max(seen) < 100 + 1e-3
    # Which values Hypothesis tries first depends on the modules that are loaded, so search.
    for bound in (20, 100):
        find(
            strategy(dtype=np.float64, min_deg=20, max_deg=100),
            lambda x, bound=bound: abs(np.degrees(read(x).magnitude()) - bound) < 1e-3,
            settings=settings(max_examples=3000, phases=[Phase.generate]),
        )


@settings(max_examples=30)
@given(testing.euler_angles((2,), dtype=jnp.bfloat16, min_deg=(-99, 0, 5), max_deg=(99, 90, 5)))
def test_each_euler_angle_has_its_own_bounds(angles):
    assert (angles.shape, angles.dtype) == ((2, 3), jnp.bfloat16)
    assert ((angles >= (-99, 0, 5)) & (angles <= (99, 90, 5))).all()


@settings(max_examples=30)
@given(testing.sixd_vectors(st.sampled_from([(), (0,), (2, 1)]), dtype=np.float16, degenerate=True))
def test_extreme_lengths_fit_the_dtype(sixd):
    assert sixd.shape[-1] == 6 and np.isfinite(sixd).all()


def test_bad_bounds_and_dtypes_are_refused():
    with pytest.raises(ValueError, match="max_deg ≤ 180"):
        testing.quaternions(max_deg=200)
    with pytest.raises(ValueError, match="min_deg ≤ max_deg"):
        testing.euler_angles(min_deg=10, max_deg=5)
    with pytest.raises(ValueError, match="floating-point"):
        testing.rotation_matrices(dtype=int)


def test_our_functions_keep_the_laws():
    few = {"max_examples": 40}
    testing.check_round_trip(rotations.matrix_to_rotvec, rotations.rotvec_to_matrix, **few)
    testing.check_group_laws(rotations.compose, rotations.inverse, **few)
    testing.check_metric_axioms(rotations.geodesic_distance, **few)
    testing.check_finite_gradients(rotations.geodesic_distance, MATRICES, MATRICES, order=2, **few)


def test_a_group_in_another_representation():
    testing.check_group_laws(
        lambda p, q: (from_wxyz(p) * from_wxyz(q)).as_quat(scalar_first=True),
        lambda q: q * (-1, 1, 1, 1),
        testing.quaternions(),
        to_matrix=lambda q: from_wxyz(q).as_matrix(),
        max_examples=15,
    )


def test_the_textbook_euler_angles_fail_at_gimbal_lock():
    def angles(m):
        return np.arctan2(m[1, 0], m[0, 0]), -np.arcsin(m[2, 0]), np.arctan2(m[2, 1], m[2, 2])

    laws = partial(
        testing.check_round_trip, angles, lambda a: Rotation.from_euler("ZYX", a).as_matrix()
    )
    laws(testing.rotation_matrices(max_deg=80), max_examples=30)
    with pytest.raises(AssertionError, match="round trip"):
        laws(max_examples=500, **UNSHRUNK)


@pytest.mark.parametrize(
    ("compose", "inverse", "law"),
    [
        (np.add, np.transpose, "orthogonal"),
        (lambda a, b: -a @ b, np.transpose, "reflection"),
        (lambda a, b: a @ b.T, np.copy, "associativity|identity"),
        (np.matmul, np.copy, "inverse"),
    ],
)
def test_a_broken_group_is_caught(compose, inverse, law):
    with pytest.raises(AssertionError, match=law):
        testing.check_group_laws(compose, inverse, **UNSHRUNK)


@pytest.mark.parametrize(
    ("distance", "law"),
    [
        (lambda a, b: np.arccos(min((np.trace(a.T @ b) - 1) / 2, 1 - 1e-7)), "identity"),
        (lambda a, b: np.nan, "identity"),
        (lambda a, b: 0, "positivity"),
        (lambda a, b: angle(a, b) * (2 + a[0, 0]), "symmetry"),
        (lambda a, b: angle(a, b) ** 2, "triangle"),
    ],
)
def test_a_broken_metric_is_caught(distance, law):
    with pytest.raises(AssertionError, match=law):
        testing.check_metric_axioms(distance, **UNSHRUNK)


def test_infinite_derivatives_are_caught():
    with pytest.raises(AssertionError, match="derivative 1"):
        testing.check_finite_gradients(
            lambda a, b: jnp.linalg.norm(a - b), MATRICES, MATRICES, **UNSHRUNK
        )
    with pytest.raises(AssertionError, match="derivative 2"):
        testing.check_finite_gradients(
            lambda v: jnp.abs(v) ** 1.5, testing.rotation_vectors(), order=2, **UNSHRUNK
        )
