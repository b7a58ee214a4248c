import jax
import numpy as np
import pytest
from fakes import TinyNet, face, pose, write_picture
from numpy.testing import assert_allclose
from PIL import Image

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.pipeline import load_batch
from hpe_jax.data.sources import open_dataset
from hpe_jax.inference import Estimator
from hpe_jax.inference.posing.facemesh import FaceMesh
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.weights import Model, ModelConfig, PictureInput


@pytest.fixture(scope="module")
def gads():
    return hpe_jax.load("gads-68")


@pytest.fixture(scope="module")
def mesh():
    return hpe_jax.load("gads-mesh")


def error_deg(poses, true):
    return np.degrees(rotations.geodesic_distance(poses.rotation, true))


@pytest.mark.parametrize("depth", [1, -1, 0.7, 1.4])
def test_gads_68_holds_at_every_pose_and_for_other_detectors_depth(gads, depth):
    true = np.asarray(rotations.sample_uniform(jax.random.key(0), (3, 700)))
    points = face(true) * (1, 1, depth) + np.random.default_rng(0).normal(0, 0.3, (3, 700, 68, 3))
    poses = gads.from_landmarks(points)
    assert error_deg(poses, true).mean() < 3 and error_deg(poses, true).max() < 10
    angles = np.stack([poses.yaw, poses.pitch, poses.roll], -1)
    assert_allclose(rotations.euler_to_matrix(angles, "yaw_first"), poses.rotation, atol=1e-5)


def test_unit_and_origin_do_not_matter(gads):
    points = face(pose(40, 10))
    poses = gads.from_landmarks([points, points * 1e-4, points + 1e8])
    assert error_deg(poses, poses.rotation[0]).max() < 0.01


def test_frames_that_are_no_face_are_missing_and_shift_nothing(gads):
    frames = np.stack([face(pose(30), centre=(300, 200, 0))] * 10)
    frames[1, 50] = np.nan
    frames[2] = 0
    frames[3] = np.linspace(0, 1, 68)[:, None] * (3, 1, 2)
    frames[4, :, 2] = 0
    frames[5] = np.random.default_rng(0).uniform(0, 99, (68, 3))
    frames[6, 36] = -1
    frames[7, 0, 0] = np.inf
    frames[8] = 0.1
    poses = gads.from_landmarks(frames)
    assert poses.missing.tolist() == [False, *[True] * 8, False]
    assert np.isnan(poses.rotation[1:9]).all() and np.isnan(poses.yaw[1:9]).all()
    assert_allclose(poses.yaw[[0, 9]], 30, atol=3)
    assert gads.from_landmarks(frames[:0]).rotation.shape == (0, 3, 3)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (face(pose(0))[:, :2], "2D"),
        (face(pose(0)) * (1, 1, 0), "2D"),
        (face(pose(0))[:60], r"expected 68 points.*got \(60, 3\)"),
        ([face(pose(0)), None], "array of numbers"),
    ],
)
def test_the_wrong_points_are_refused(gads, points, message):
    with pytest.raises(ValueError, match=message):
        gads.from_landmarks(points)


def test_mediapipes_coordinates_need_the_pictures_size(mesh):
    true = pose(25, 15, 20)
    pixels = 90 * np.array(mesh.model.config.landmarks.mean_face) @ true.T + (900, 500, 0)
    normalised = np.vstack([pixels, pixels[:10]]) / (1920, 1080, 1920)
    assert error_deg(mesh.from_landmarks(pixels), true) < 6
    assert (
        error_deg(
            mesh.from_landmarks(normalised, image_size=(1920, 1080)),
            mesh.from_landmarks(pixels).rotation,
        )
        < 0.01
    )
    with pytest.raises(ValueError, match="image_size"):
        mesh.from_landmarks(normalised)
    with pytest.raises(ValueError, match="in pixels already"):
        mesh.from_landmarks(pixels, image_size=(1920, 1080))
    with pytest.raises(ValueError, match="smaller unit"):
        mesh.from_landmarks(normalised * (1920, 1080, 1))


@pytest.mark.parametrize("roll", [90, -135, 180])
def test_a_mesh_is_read_at_any_roll(mesh, roll):
    true = pose(0, 0, roll) @ pose(20, 10)
    pixels = 90 * np.array(mesh.model.config.landmarks.mean_face) @ true.T + (900, 500, 0)
    assert error_deg(mesh.from_landmarks(pixels), true) < 6


def test_a_path_a_pil_image_an_array_and_the_pipeline_agree(tmp_path):
    model = Model(ModelConfig(OwnNetwork("TinyNet"), PictureInput(16)), TinyNet())
    estimator, path = Estimator(model), write_picture(tmp_path / "a.png")
    boxes = [(30, 20, 80, 90), (-10, 50, 40, 130)]
    samples = open_dataset([{"image": path, "box": box, "rotation": np.eye(3)} for box in boxes])
    expected = model.rotations(load_batch(samples, model.config.picture))
    for image in (path, Image.open(path), np.asarray(Image.open(path))):
        heads = estimator(image, boxes)
        assert [head.box for head in heads] == boxes
        assert_allclose([head.rotation for head in heads], expected, atol=1e-5)
    for box, message in (((5, 5, 5, 9), "x0 < x1"), ((200, 0, 300, 50), "outside")):
        with pytest.raises(ValueError, match=message):
            estimator(path, [box])


def test_another_file_is_not_taken_for_facemesh(tmp_path):
    with pytest.raises(ValueError, match="not MediaPipe's"):
        FaceMesh(write_picture(tmp_path / "a.png"))
