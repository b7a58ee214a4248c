import jax
import numpy as np
import pytest
from fakes import face
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from hpe_jax import rotations, testing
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
