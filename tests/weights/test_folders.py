import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
from flax import nnx
from numpy.testing import assert_array_equal

from hpe_jax.models import ResNet
from hpe_jax.weights import load_model, load_pretrained, save_model
from hpe_jax.weights.names import BUNDLED
from hpe_jax.weights.tensors import tensors_of


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(BUNDLED / "gads-68", tmp_path / "model")


def test_a_saved_model_loads_whole(tmp_path):
    model = load_model("gads-mesh")
    save_model(model, tmp_path)
    again = load_model(tmp_path)
    assert again.config == model.config
    assert again.tensors.keys() == model.tensors.keys()
    for name, tensor in model.tensors.items():
        assert_array_equal(again.tensors[name], tensor)


@pytest.mark.parametrize(
    ("name", "tables"), [("gads-68", []), ("gads-mesh", ["300W-LP's IBUG", "HELEN", "LFPW"])]
)
def test_bundled_models_are_small_and_never_saw_a_test_set(name, tables):
    assert sum(file.stat().st_size for file in (BUNDLED / name).iterdir()) < 200_000
    first, *others = load_model(name).config.training["data"]
    assert first["name"] == "300w_lp"
    for source, credit in zip(others, tables, strict=True):
        assert source["name"] == "csv" and source["terms"].startswith(credit)


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("compact360", 8e6),
        ("large360", 45e6),
        ("head-detector", 3e6),
        ("head-verifier", 3e6),
        ("gads-hybrid", 3e5),
    ],
)
def test_bundled_picture_models_are_small_and_credit_their_data(name, most):
    assert sum(file.stat().st_size for file in (BUNDLED / name).iterdir()) < most
    training = load_model(name).config.training
    for source in training["data"] + training.get("init", {"data": []})["data"]:
        assert source["name"] not in ("aflw2000", "biwi", "panoptic")
        assert source["terms"] != "the user's own"


def test_truncated_weights(folder):
    weights = folder / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"weights\.safetensors: .* truncated"):
        load_model(folder)


def test_a_newer_format(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"format_version": 99}))
    with pytest.raises(ValueError, match="format 99 needs a newer hpe-jax"):
        load_model(folder)


def test_an_unknown_name_lists_the_bundled_ones():
    with pytest.raises(FileNotFoundError, match="compact360, gads-68"):
        load_model("gads-86")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"extra.weight": np.zeros(3, "f2")}, "extra.scale has no place"),
        ({"bn1.bias": np.zeros(3, "f2")}, r"bn1.bias has shape \(3,\)"),
        ({"bn1.bias": None}, "bn1.bias is missing"),
    ],
)
def test_an_unmatched_imagenet_tensor_is_an_error(tmp_path, change, message):
    resnet = nnx.eval_shape(lambda: ResNet("resnet18", rngs=nnx.Rngs(0)))
    state = {name: np.zeros(leaf.shape, "f2") for name, leaf in tensors_of(resnet).items()} | change
    kept = {name: tensor for name, tensor in state.items() if tensor is not None}
    safetensors.numpy.save_file(kept, tmp_path / "w.safetensors")
    with pytest.raises(ValueError, match=message):
        load_pretrained(resnet, tmp_path / "w.safetensors")


def test_pretrained_weights_at_half_precision_are_widened(tmp_path):
    resnet = nnx.eval_shape(lambda: ResNet("resnet18", stages=1, rngs=nnx.Rngs(0)))
    state = {name: np.ones(leaf.shape, "f2") for name, leaf in tensors_of(resnet).items()}
    safetensors.numpy.save_file(state, tmp_path / "w.safetensors")
    loaded = tensors_of(load_pretrained(resnet, tmp_path / "w.safetensors"))
    assert {tensor.dtype for tensor in loaded.values()} == {np.dtype("f4")}
