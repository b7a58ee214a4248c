import pickle
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import cv2
import numpy as np
import pytest
from fakes import SAMPLE, face, pose
from flax import nnx
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.cli import main
from hpe_jax.inference.export.onnx_file import export_onnx, gap
from hpe_jax.io.pictures import as_picture
from hpe_jax.models import SixDRepNetConfig
from hpe_jax.weights import Model, ModelConfig, PictureInput, load_model, save_model
from hpe_jax.weights.names import BUNDLED
from hpe_jax.weights.onnx_model import OnnxModel

pytest.importorskip("jax2onnx")


MANUAL = (Path(__file__).parents[2] / "docs/prediction.md").read_text().partition("## ONNX")[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With what the manual's commands write: an int8 model and a detector."""
    with chdir(folder := tmp_path_factory.mktemp("exported")):
        for line in re.findall(r"^hpe (.*)", MANUAL, re.MULTILINE):
            assert main(shlex.split(line, comments=True)) == 0
    return folder


def test_the_manuals_script_gives_the_estimators_angles_without_jax_or_this_package(folder):
    shutil.copy(SAMPLE, folder / "photo.jpg")
    (script,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    barred = "import sys; sys.modules.update(jax=None, hpe_jax=None)\n"
    printed = subprocess.check_output([sys.executable, "-c", barred + script], cwd=folder)
    rows = np.array(sorted(np.loadtxt(printed.splitlines()).tolist()))
    heads = sorted(hpe_jax.load()(SAMPLE), key=lambda head: head.box)
    assert len(rows) == len(heads) == 3
    poses = rotations.euler_to_matrix(rows[:, 2:], "yaw_first")
    gaps = rotations.geodesic_distance(poses, np.array([head.rotation for head in heads]))
    assert np.degrees(gaps).max() < 6


def test_an_int8_file_and_a_detector_are_an_estimator_like_the_bundled_one(folder):
    exported = hpe_jax.load(folder / "model.onnx", detector=folder / "detector.onnx")
    bundled = hpe_jax.load()
    found = [sorted(one(SAMPLE), key=lambda head: head.box) for one in (exported, bundled)]
    assert len(found[0]) == len(found[1]) == 3
    assert_allclose(*([head.box for head in heads] for heads in found), atol=4)
    picture, size = as_picture(SAMPLE)[88:312], (bundled.predictor.image_size,) * 2
    crops = np.stack([cv2.resize(picture[:, x : x + 224], size) for x in (88, 368, 648)])
    ours, wanted = (one.predictor.predict({"images": crops}) for one in (exported, bundled))
    assert np.degrees(rotations.geodesic_distance(ours["rotation"], wanted["rotation"])).max() < 2
    assert np.abs(ours["side"] - wanted["side"]).max() < 0.02
    with pytest.raises(ValueError, match="only predicts"):
        _ = exported.params


@pytest.mark.parametrize(("backbone", "output"), [("resnet18", "9d"), ("dinov2-small", "euler")])
def test_other_backbones_and_kinds_of_output_are_exported(tmp_path, backbone, output):
    config = ModelConfig(SixDRepNetConfig(backbone, output, stages=1), PictureInput(image_size=28))
    save_model(Model(config, config.build(nnx.Rngs(0))), tmp_path / "model")
    whole, small = tmp_path / "float.onnx", tmp_path / "int8.onnx"
    assert export_onnx(tmp_path / "model", whole)[0] < 0.01
    assert export_onnx(tmp_path / "model", small, int8=True)[0] < 1
    assert small.stat().st_size < whole.stat().st_size / 2


def test_a_landmark_model_screens_its_faces_as_in_jax_and_can_be_pickled(tmp_path):
    export_onnx("gads-68", path := tmp_path / "m.onnx")
    exported = pickle.loads(pickle.dumps(hpe_jax.load(path)))
    assert isinstance(exported.predictor, OnnxModel)
    points = np.stack([face(pose(40, 10)), face(pose(-20)) * (1, 1, -1), np.zeros((68, 3))])
    in_jax = hpe_jax.inference.Estimator(load_model("gads-68"))
    ours, wanted = exported.from_landmarks(points), in_jax.from_landmarks(points)
    assert ours.missing.tolist() == [False, False, True]
    assert_allclose(ours.rotation, wanted.rotation, atol=1e-4)


def test_a_verifiers_export_is_checked_on_its_scores():
    model = load_model("head-verifier")
    assert gap(OnnxModel.of_folder(BUNDLED / "head-verifier"), model) < (0.01, "%")
    lowered = model.holding(model.tensors | {"head.bias": model.tensors["head.bias"] - 5})
    assert gap(OnnxModel.of_folder(BUNDLED / "head-verifier"), lowered) > (1, "%")


def test_a_file_that_disagrees_with_jax_is_not_written(tmp_path, monkeypatch):
    def transposed(six, _):
        return rotations.sixd_to_matrix(six).mT

    monkeypatch.setattr("hpe_jax.inference.export.graph._plain_matrix", transposed)
    with pytest.raises(ValueError, match="was not written"):
        export_onnx("gads-68", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
