import jax
import numpy as np
import pytest
from fakes import face, pose
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from hpe_jax import rotations, testing
from hpe_jax.geometry.cloud_axes import check_axes, fault_against
from hpe_jax.geometry.clouds import LandmarkInput, mean_face, unit_clouds
from hpe_jax.geometry.face68 import MIRROR, reference_head
from hpe_jax.geometry.layouts import LAYOUTS

UNIT_FACE = unit_clouds(reference_head().T).T
WANTED = LandmarkInput(LAYOUTS["68"], tuple(map(tuple, UNIT_FACE)))


@given(testing.rotation_matrices())
def test_depth_towards_the_camera_is_turned_round(rotation):
    points = face(rotation)
    assert_allclose(WANTED.screen(np.stack([points, points * (1, 1, -1)])), [points, points])


def test_the_mirror_table_is_found_from_the_mean_face():
    assert_array_equal(WANTED.mirror, MIRROR)


@pytest.mark.parametrize("z", [1, -1])
def test_the_mean_face_does_not_depend_on_which_way_z_points(z):
    poses = np.asarray(rotations.sample_uniform(jax.random.key(0), (20,)))
    assert_allclose(mean_face(face(poses) * (1, 1, z), poses), UNIT_FACE, atol=1e-5)


def check(points, from_behind=True):
    return check_axes(WANTED.affine_fits(points), points[0], None, from_behind)


@pytest.mark.parametrize("angles", [(0, 0, 0), (30, 10, 0), (-75, -15, 20)])
@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ((1, -1, 1), "y may point up"),
        ((1, -1, -1), "y may point up"),
        ((-1, 1, 1), "mirrored"),
        ((1 / 640, 1 / 480, 1 / 640), "--image-size"),
        ((1 / 1080, 1 / 1920, 1 / 1080), "--image-size"),
        ((1, 16 / 9, 1), "squeezed"),
        ((1, 1, 0.2), "z in another unit"),
    ],
)
def test_other_axes_are_refused_with_the_cause(angles, factors, cause):
    with pytest.raises(ValueError, match=cause):
        check(face(pose(*angles))[None] * factors)


def test_a_head_from_behind_is_taken_only_where_one_may_be():
    behind = face(pose(170))[None]
    for points in (behind, face(pose(20, 0, 180))[None], face(pose(20))[None] * (1, 1, -1) / 640):
        assert check(points) is None
    with pytest.raises(ValueError, match="mirrored"):
        check(behind, from_behind=False)


def test_known_poses_show_other_axes_from_any_side():
    poses = np.array([pose(yaw, 10, 5) for yaw in range(0, 360, 30)])
    faults = [
        fault_against(WANTED.affine_fits(WANTED.screen(face(poses) * factors)), poses)
        for factors in ((1, 1, -1), (-1, 1, 1), (1, -1, 1), (1, 4 / 3, 1))
    ]
    assert faults[0] is None
    assert "mirrored" in faults[1] and "y pointing up" in faults[2] and "squeezed" in faults[3]


def test_depth_in_another_unit_is_brought_to_scale():
    points = face(pose(30, 10))
    clouds = np.stack([points * (1, 1, z) for z in (1 / 360, 3, 1.1, 0)])
    expected = [points, points, *clouds[2:]]
    assert_allclose(WANTED.with_depth_to_scale(clouds), expected, atol=1e-6)
