import numpy as np
import pytest
from fakes import face, pose
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hpe_jax import rotations, testing
from hpe_jax.geometry import crop
from hpe_jax.geometry.camera import ray_rotation
from hpe_jax.geometry.face68 import MIRROR, reference_head


def spot(size, centre, sigma):
    y, x = np.mgrid[:size, :size] + 0.5
    blob = 255 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * sigma**2))
    return np.repeat(blob.round().astype(np.uint8)[..., None], 3, -1)


@given(st.floats(-180, 180), st.booleans(), st.floats(40, 700))
def test_a_drawn_point_lands_where_the_transform_says(angle, flip, side):
    point = np.array([200 + side / 9, 190 - side / 7, 0])
    transform = crop.crop_transform(np.array([200.0, 190]), np.array(side), 64, angle, flip)
    weights = crop.warp(spot(401, point, side / 30), transform, 64)[..., 0].astype(float)
    y, x = np.mgrid[:64, :64] + 0.5
    found = np.average(x, weights=weights), np.average(y, weights=weights)
    assert_allclose(found, crop.transform_points(transform, point[None])[0, :2], atol=0.05)


@given(testing.rotation_matrices(), st.floats(-180, 180), st.booleans())
def test_the_rotation_follows_the_landmarks(rotation, angle, flip):
    transform = crop.crop_transform(np.array([50.0, 70]), np.array(90.0), 64, angle, flip)
    moved = crop.transform_points(transform, face(rotation))[list(MIRROR) if flip else ...]
    fitted = rotations.align(reference_head(), moved).rotation
    assert_allclose(crop.transform_rotation(transform, rotation), fitted, atol=1e-4)


def test_a_clockwise_turn_adds_roll_to_a_frontal_head():
    transform = crop.crop_transform(np.zeros(2), np.array(1.0), 8, 30)
    assert_allclose(crop.transform_rotation(transform, np.eye(3)), pose(0, 0, 30), atol=1e-9)


def test_shrinking_does_not_alias():
    stripes = np.zeros((1000, 1000, 3), np.uint8)
    stripes[:, ::2] = 255
    transform = crop.crop_transform(np.array([500.0, 500]), np.array(730.0), 50)
    assert np.ptp(crop.warp(stripes, transform, 50)) <= 2


@pytest.mark.parametrize("side", [20.0, 400.0])
def test_outside_the_picture_is_black(side):
    white = np.full((300, 300, 3), 255, np.uint8)
    corner = crop.warp(white, crop.crop_transform(np.zeros(2), np.array(side), 20), 20)
    assert corner[:9].max() == corner[:, :9].max() == 0
    assert corner[11:, 11:].min() == 255
    assert not crop.warp(
        white, crop.crop_transform(np.full(2, -900.0), np.array(side), 20), 20
    ).any()


def test_the_published_crop_moves_each_edge_from_the_box_as_already_moved():
    x0, y0, x1, y1 = box = np.array([-1.0, -1, 310, 370])
    k = 0.2
    x0 -= 2 * k * (x1 - x0)
    y0 -= 2 * k * (y1 - y0)
    x1 += 2 * k * (x1 - x0)
    y1 += 0.6 * k * (y1 - y0)
    centre, side = crop.PUBLISHED_CROP.squares(box)
    assert_allclose(
        [*centre, side], [(x0 + x1) / 2, (y0 + y1) / 2, min(x1 - x0, y1 - y0) * 224 / 256]
    )


@given(st.floats(-3, 3), st.floats(-3, 3))
def test_the_ray_rotation_is_the_smallest_onto_the_point(x, y):
    direction = np.array([x, y, 1]) / np.linalg.norm([x, y, 1])
    rotation = ray_rotation(7 * direction)
    assert_allclose(rotation[:, 2], direction, atol=1e-12)
    assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
    assert_allclose(np.trace(rotation), 1 + 2 * direction[2], atol=1e-12)
