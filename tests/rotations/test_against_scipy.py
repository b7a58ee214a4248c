"""Our float32 results against SciPy's in float64."""

from itertools import product

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation, Slerp

from hpe_jax import rotations, testing

CONVENTIONS = ["yaw_first", "300w_lp"]


def scipy_euler(ypr, convention):
    yaw, pitch, roll = np.asarray(ypr, float)
    if convention == "yaw_first":
        return Rotation.from_euler("YXZ", [yaw, -pitch, roll], degrees=True)
    return Rotation.from_euler("XYZ", [-pitch, yaw, roll], degrees=True)


def scipy_of(matrix):
    return Rotation.from_matrix(np.asarray(matrix, float))


@pytest.mark.parametrize(
    ("convention", "row"),
    [("yaw_first", [0.77264, -0.33544, 0.53899]), ("300w_lp", [0.80671, -0.14224, 0.57358])],
)
def test_documented_example(convention, row):
    assert_allclose(rotations.euler_to_matrix([35, 20, 10], convention)[0], row, atol=1e-5)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_signs(convention):
    yaw, pitch, roll = rotations.euler_to_matrix(30 * np.eye(3), convention)
    nose, crown = np.array([0, 0, -1]), np.array([0, -1, 0])
    assert (yaw @ nose)[0] < 0, "+yaw turns the nose to image left"
    assert (pitch @ nose)[1] < 0, "+pitch looks up"
    assert (roll @ crown)[0] > 0, "+roll is clockwise"


@pytest.mark.parametrize("convention", CONVENTIONS)
@given(angles=testing.euler_angles())
def test_euler_to_matrix(convention, angles):
    expected = scipy_euler(angles, convention).as_matrix()
    assert_allclose(rotations.euler_to_matrix(angles, convention), expected, atol=1e-6)


@pytest.mark.parametrize("frontal", [False, True])
@pytest.mark.parametrize("convention", CONVENTIONS)
@given(matrix=testing.rotation_matrices())
def test_euler_angles_give_the_matrix_back_even_at_gimbal_lock(convention, frontal, matrix):
    angles = np.asarray(rotations.matrix_to_euler(matrix, convention, frontal=frontal))
    assert_allclose(scipy_euler(angles, convention).as_matrix(), matrix, atol=3e-6)
    yaw, pitch, roll = np.abs(angles)
    assert max(yaw, pitch, roll) <= 180.0001
    if frontal:
        assert yaw <= 90.0001
    else:
        assert pitch <= 90.0001 if convention == "yaw_first" else pitch + roll <= 180.001


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_yaw_covers_a_full_turn(convention):
    angles = np.array([[yaw, 10, -5] for yaw in range(-175, 180, 10)], np.float32)
    back = rotations.matrix_to_euler(rotations.euler_to_matrix(angles, convention), convention)
    assert_allclose(back, angles, atol=1e-3)


@pytest.mark.filterwarnings("ignore:Gimbal lock")
@pytest.mark.parametrize("order", rotations.EULER_ORDERS)
def test_scipys_orders_at_and_near_gimbal_lock_too(order):
    rng = np.random.default_rng(0)
    square = np.array(list(product([0, 90, -90, 180], repeat=3)))
    free = rng.uniform(-180, 180, (4, 64, 3))
    free[1:, :, 1] = square[:, 1] + np.array([[0], [1e-3], [-0.1]])
    true = Rotation.from_euler(order, angles := np.concatenate([square, *free]), degrees=True)
    assert_allclose(rotations.euler_to_matrix(angles, order), true.as_matrix(), atol=1e-6)
    gap = np.asarray(rotations.matrix_to_euler(true.as_matrix(), order)) - true.as_euler(
        order, True
    )
    assert np.abs((gap + 180) % 360 - 180).max() < 1e-3

    # Rounding errors in every entry leave the angles at gimbal lock arbitrary, but not the pose.
    noisy = true.as_matrix() + rng.normal(0, 1e-7, (len(true), 3, 3))
    back = Rotation.from_euler(order, np.array(rotations.matrix_to_euler(noisy, order)), True)
    assert_allclose(back.as_matrix(), true.as_matrix(), atol=3e-6)


def test_there_are_24_orders():
    assert len(set(rotations.EULER_ORDERS)) == 24


@given(testing.rotation_matrices(), testing.rotation_vectors((3,), max_deg=179))
def test_angular_velocity_is_the_turn_in_the_cameras_frame(start, turns):
    sequence = [scipy_of(start)]
    for turn in turns:
        sequence.append(Rotation.from_rotvec(turn) * sequence[-1])
    matrices, steps = Rotation.concatenate(sequence).as_matrix(), np.array([0.04, 0.1, 2])
    clock = 1.8e9 + np.append(0, steps.cumsum())
    expected = np.degrees(turns) / steps[:, None]
    assert_allclose(rotations.angular_velocity(matrices, clock), expected, rtol=1e-5, atol=3e-3)
    assert_allclose(rotations.angular_velocity(matrices, 0.5), 2 * np.degrees(turns), atol=3e-4)


def test_angular_velocity_of_batches_gaps_and_single_frames():
    matrices = np.array(
        rotations.euler_to_matrix(np.outer([0, 10, 30, 30], (1, 0, 0)), "yaw_first")
    )
    times = np.array([[0, 1, 2, 3], [0, 2, 2, 4.0]])
    speeds = jax.jit(rotations.angular_velocity)(matrices, times)[..., 1]
    assert_allclose(speeds, [[10, 20, 0], [5, np.nan, 0]], atol=1e-4)
    assert rotations.angular_velocity(matrices[:1], [0]).shape == (0, 3)
    with pytest.raises(ValueError, match=r"got \(4, 3, 3\) and \(3,\)"):
        rotations.angular_velocity(matrices, [0, 1, 2])


@given(testing.quaternions(), st.floats(-15, 15))
def test_quaternion_to_matrix(wxyz, power):
    expected = Rotation.from_quat(wxyz, scalar_first=True).as_matrix()
    assert_allclose(rotations.quaternion_to_matrix(wxyz * 10**power), expected, atol=1e-6)


@given(testing.rotation_matrices())
def test_matrix_to_quaternion(matrix):
    ours = np.asarray(rotations.matrix_to_quaternion(matrix))
    theirs = scipy_of(matrix).as_quat(scalar_first=True)
    assert ours[0] >= 0
    assert_allclose(ours, np.sign(ours @ theirs) * theirs, atol=1e-6)


@given(testing.rotation_vectors())
def test_rotation_vectors(rotvec):
    matrix = Rotation.from_rotvec(rotvec).as_matrix()
    assert_allclose(rotations.rotvec_to_matrix(rotvec), matrix, atol=1e-6)
    back = np.asarray(rotations.matrix_to_rotvec(matrix))
    if np.linalg.norm(rotvec) > np.pi - 1e-5:
        back = back * np.sign(back @ rotvec)
    assert_allclose(back, rotvec, atol=1e-6 * np.linalg.norm(rotvec) + 1e-12)


@given(testing.sixd_vectors())
def test_gram_schmidt_is_qr(sixd):
    q, r = np.linalg.qr(sixd.astype(float).reshape(2, 3).T)
    matrix = rotations.sixd_to_matrix(sixd)
    assert_allclose(matrix[:, :2], q * np.sign(np.diag(r)), atol=5e-6)
    assert_allclose(rotations.sixd_to_matrix(rotations.matrix_to_sixd(matrix)), matrix, atol=1e-6)


@given(testing.rotation_matrices((2,)), st.floats(1, 5), st.floats(-0.5, 1))
def test_projection_drops_a_stretch_even_with_a_reflection(pair, largest, smallest):
    u, v = pair
    nined = (u @ np.diag([largest, 1, smallest]) @ v).reshape(9)
    assert_allclose(rotations.nined_to_matrix(nined), u @ v, atol=1e-5)


@given(testing.rotation_matrices(), testing.rotation_vectors())
def test_geodesic_distance(a, step):
    b = (scipy_of(a) * Rotation.from_rotvec(step)).as_matrix()
    assert_allclose(rotations.geodesic_distance(a, b), np.linalg.norm(step), atol=1e-6)


@given(testing.rotation_matrices(), testing.rotation_vectors(), st.floats(0, 1))
def test_slerp(a, step, t):
    ends = Rotation.concatenate([scipy_of(a), scipy_of(a) * Rotation.from_rotvec(0.999 * step)])
    expected = Slerp([0, 1], ends)(t).as_matrix()
    assert_allclose(rotations.slerp(*ends.as_matrix(), t), expected, atol=3e-6)


@given(testing.rotation_matrices(), testing.rotation_vectors((5,)))
def test_weighted_mean(centre, steps):
    cloud, weights = scipy_of(centre) * Rotation.from_rotvec(steps / 3), np.arange(1.0, 6.0)
    expected = cloud.mean(weights).as_matrix()
    assert_allclose(rotations.mean(cloud.as_matrix(), weights), expected, atol=5e-6)


def test_mean_along_either_axis():
    matrices = rotations.rotvec_to_matrix(np.random.default_rng(0).normal(0, 0.3, (4, 5, 3)))
    weights = np.arange(1.0, 5.0)
    expected = [scipy_of(matrices[:, i]).mean(weights).as_matrix() for i in range(5)]
    assert_allclose(rotations.mean(matrices, weights, axis=0), expected, atol=5e-6)
    assert_allclose(rotations.mean(matrices.swapaxes(0, 1), weights), expected, atol=5e-6)


@given(testing.rotation_matrices(), st.floats(0.1, 100))
def test_align(matrix, scale):
    rng = np.random.default_rng(0)
    source, weights = rng.normal(size=(9, 3)), np.append(0, rng.uniform(0.5, 2, 8))
    target = scale * (source @ matrix.T + (1, 2, 3))
    exact = rotations.align(source, target)
    assert_allclose(exact.scale, scale, rtol=1e-5)
    assert_allclose(exact.translation, np.multiply(scale, (1, 2, 3)), rtol=1e-4)

    target += scale * rng.normal(0, 0.1, (9, 3))
    centred = [points - np.average(points, 0, weights) for points in (target, source)]
    expected = Rotation.align_vectors(*centred, weights)[0].as_matrix()
    target[0] = np.nan
    assert_allclose(rotations.align(source, target, weights).rotation, expected, atol=1e-5)


def test_samples_are_uniform():
    matrices = rotations.sample_uniform(jax.random.key(0), (20_000,))
    angles = np.sort(scipy_of(matrices).magnitude())
    assert np.abs((angles - np.sin(angles)) / np.pi - np.linspace(0, 1, len(angles))).max() < 0.015
    assert np.abs(matrices.mean(0)).max() < 0.02
