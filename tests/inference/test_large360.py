"""A model that compact360 locates heads for."""

import shutil
from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import scipy.io
from fakes import SAMPLE, SAMPLE_CENTRES, SAMPLE_YAWS, pose, read_rows, write_table
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.cli import main
from hpe_jax.data.sources import open_dataset
from hpe_jax.data.teacher import _labels, model_labelled
from hpe_jax.geometry.boxes import box_of, square_at
from hpe_jax.inference import Estimator
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.io.pictures import as_picture
from hpe_jax.io.pose_tables import BOX, QUATERNION
from hpe_jax.weights import load_model

BOXES = square_at(np.array(SAMPLE_CENTRES), np.full((3, 1), 180))


@pytest.fixture(scope="module")
def large():
    return hpe_jax.load("large360")


def poses(heads):
    return np.array([head.rotation for head in sorted(heads, key=lambda head: head.box[0])])


def apart(a, b):
    return np.degrees(rotations.geodesic_distance(a, b))


def test_photos_boxes_and_videos_give_the_same_heads(large):
    found = sorted(large(SAMPLE), key=lambda head: head.box[0])
    assert_allclose([head.yaw for head in found], SAMPLE_YAWS, atol=12)
    assert all(head.score > 0.5 and 0 < head.error_deg < 30 for head in found)
    (frame,) = large.track([(0, SAMPLE)])
    for heads in (large(SAMPLE, BOXES), frame.heads):
        assert apart(poses(heads), poses(found)).max() < 4


def test_a_head_in_a_box_is_read_upside_down(large):
    image, box = as_picture(SAMPLE), BOXES[1]
    (upright,) = large(image, [box])
    (turned,) = large(image[::-1, ::-1], [np.tile(image.shape[1::-1], 2) - np.roll(box, 2)])
    assert apart(turned.rotation, pose(0, 0, 180) @ upright.rotation) < 4


def test_the_locator_counts_by_its_share(large):
    def with_share(share):
        model = copy(large.predictor)
        model.usage = replace(model.usage, locator_share=share)
        return poses(Estimator(model)(SAMPLE, BOXES))

    own, between, located = with_share(0), with_share(0.5), poses(hpe_jax.load()(SAMPLE, BOXES))
    assert apart(with_share(0.9999), located).max() < 0.05
    assert min(apart(own, between).min(), apart(between, located).min()) > 0.1
    assert_allclose(apart(own, between) + apart(between, located), apart(own, located), atol=0.01)


@pytest.fixture
def own_poses(large, tmp_path):
    """The sample, labelled by the estimator."""
    shutil.copy(SAMPLE, tmp_path / "a.jpg")
    quaternions = rotations.matrix_to_quaternion(poses(large(SAMPLE, BOXES)))
    rows = [("a.jpg", *row) for row in np.hstack([BOXES, quaternions])]
    write_table(tmp_path / "poses.csv", ["file", *BOX, *QUATERNION], rows)
    return f"csv:{tmp_path}"


def test_it_is_scored_on_the_estimators_poses(own_poses, tmp_path):
    assert main(["eval", "large360", "--data", own_poses, "--out", str(tmp_path / "out")]) == 0
    errors = [float(row["geodesic"]) for row in read_rows(tmp_path / "out/predictions.csv")]
    assert len(errors) == 3 and max(errors) < 1


def test_as_a_teacher_it_gives_the_locator_its_share(large, own_poses):
    data, teacher = open_dataset(own_poses), copy(large.model)
    assert apart(_labels(data, teacher)["rotation"], data["rotation"]).max() < 4
    teacher.usage = replace(teacher.usage, locator_share=0.9999)
    located = read_boxes(hpe_jax.load().predictor, *data.stored())
    assert apart(_labels(data, teacher)["rotation"], located.rotation).max() < 0.05


def test_its_cached_labels_follow_the_locators_weights(large, own_poses, monkeypatch):
    data, located = open_dataset(own_poses), load_model("compact360")
    before = model_labelled(data, large.model)["rotation"]
    changed = located.holding(located.tensors | {"head.bias": located.tensors["head.bias"] + 0.02})
    monkeypatch.setattr("hpe_jax.data.teacher.locator_of", lambda _: changed)
    assert apart(model_labelled(data, large.model)["rotation"][0], before[0]) > 0.05


def test_it_is_more_accurate_than_the_default(large, real_data):
    errors, compact = [], hpe_jax.load()
    for file in sorted(real_data.glob("AFLW2000/*.mat"))[::25]:
        labels, image = scipy.io.loadmat(file), as_picture(file.with_suffix(".jpg"))
        pitch, yaw, roll = np.degrees(labels["Pose_Para"][0, :3])
        box = box_of(labels["pt3d_68"].T)
        seen = [poses(estimator(image, [box]))[0] for estimator in (large, compact)]
        errors.append(apart(np.array(seen), pose(yaw, pitch, roll)))
    ours, default = np.mean(errors, 0)
    assert ours < 0.98 * default
