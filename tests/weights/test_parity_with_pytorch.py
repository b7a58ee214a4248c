"""Needs PyTorch, and the timm weights from Hugging Face or its cache."""

import jax
import numpy as np
import pytest
from fakes import pose, write_picture
from flax import nnx
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.models import ResNet
from hpe_jax.weights import load_pretrained, pretrained

torch = pytest.importorskip("torch", reason="parity needs the import extra")
import torch_resnet  # noqa: E402
from safetensors.torch import load_file  # noqa: E402


def timm_file(name):
    try:
        return pretrained.download(name)
    except OSError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(("name", "size"), [("resnet18", 75), ("resnet50", 64)])
def test_imagenet_features(name, size):
    state = load_file(timm_file(name))
    resnet = load_pretrained(nnx.eval_shape(lambda: ResNet(name, rngs=nnx.Rngs(0))))
    resnet.eval()
    images = np.random.default_rng(0).normal(size=(2, size, size + 10, 3)).astype(np.float32)
    expected = torch_resnet.features(state, images).numpy()
    assert expected.max() > 0.5
    assert_allclose(jax.jit(ResNet.__call__)(resnet, images), expected, atol=1e-4, rtol=1e-4)


def test_an_imported_checkpoint_gives_the_authors_angles(tmp_path):
    state = {k: v for k, v in load_file(timm_file("resnet50")).items() if not k.startswith("fc.")}
    generator = torch.Generator().manual_seed(0)
    state["linear_reg.weight"] = torch.randn(6, 2048, generator=generator) / 100
    state["linear_reg.bias"] = torch.tensor([1, 0.4, -0.5, -0.2, 1, 0.3])
    torch.save(
        {"model_state_dict": {f"module.{k}": v for k, v in state.items()}}, tmp_path / "a.pth"
    )
    assert main(["import", str(tmp_path / "a.pth"), "--out", str(tmp_path / "model")]) == 0

    # The authors' margins grow this box to the whole picture, whose short side is already 256.
    picture = Image.open(write_picture(tmp_path / "a.png", (300, 256)))
    width, height = 300 / 1.96, 256 / 1.568
    (head,) = hpe_jax.load(tmp_path / "model")(
        picture, [(0.4 * width, 0.4 * height, 1.4 * width, 1.4 * height)]
    )

    centre = np.asarray(picture.crop((38, 16, 262, 240))) / 255
    images = ((centre - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225))[None].astype(np.float32)
    theirs = torch_resnet.authors_rotation(state, images)[0].numpy()
    roll, yaw, pitch = Rotation.from_matrix(theirs).as_euler("ZYX", degrees=True)
    assert min(abs(roll), abs(yaw), abs(pitch)) > 3
    assert_allclose(head.rotation, pose(yaw, pitch, roll), atol=1e-4)


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_only_whole_checkpoints_of_weights_are_imported(tmp_path, capsys):
    torch.save({"conv1.weight": Planted(tmp_path / "ran")}, tmp_path / "code.pth")
    torch.save({"conv1.weight": torch.zeros(64, 3, 7, 7)}, tmp_path / "other.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "other.pth").read_bytes()[:9000])
    for name, cause in (("code", "only weights"), ("cut", "not a whole"), ("other", "do not fit")):
        assert main(["import", str(tmp_path / f"{name}.pth"), "--out", str(tmp_path / "m")]) == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "m").exists()
