"""Against PyTorch's functions over a state dict. MobileNet's is timm's, from Hugging Face."""

import jax
import numpy as np
import pytest
from fakes import SAMPLE
from flax import nnx
from numpy.testing import assert_allclose

from hpe_jax.io.pictures import as_picture
from hpe_jax.models import SixDRepNet
from hpe_jax.models.backbones import build_backbone
from hpe_jax.models.backbones.repvgg import _STAGES
from hpe_jax.weights import load_pretrained, pretrained
from hpe_jax.weights.authors import import_checkpoint

torch = pytest.importorskip("torch", reason="parity needs the import extra")
from safetensors.torch import load_file  # noqa: E402
from torch.nn import functional  # noqa: E402

IMAGES = as_picture(SAMPLE)[None, 50:347:3, 35:365:3].astype(np.float32) / 58 - 2
STATISTICS = ("running_mean", "running_var", "weight", "bias")


def conv(state, name, x, stride=1):
    kernel, bias = state[f"{name}.weight"], state.get(f"{name}.bias")
    groups = x.shape[1] // kernel.shape[1]
    return functional.conv2d(x, kernel, bias, stride, kernel.shape[-1] // 2, groups=groups)


def norm(state, name, x):
    return functional.batch_norm(x, *(state[f"{name}.{each}"] for each in STATISTICS))


def unit(state, name, x, stride=1):
    return norm(state, f"{name}.bn", conv(state, f"{name}.conv", x, stride))


def mobilenet_maps(state):
    x = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)
    x = norm(state, "bn1", conv(state, "conv_stem", x, 2)).relu()
    for block in sorted({name[:10] for name in state if name.startswith("blocks")}):
        stride = 2 if block.endswith(".0") and block != "blocks.4.0" else 1
        if f"{block}.conv.weight" in state:
            x = norm(state, f"{block}.bn1", conv(state, f"{block}.conv", x, stride)).relu()
            continue
        y = unit(state, f"{block}.dw_start", x) if f"{block}.dw_start.bn.bias" in state else x
        y = unit(state, f"{block}.pw_exp", y).relu()
        if f"{block}.dw_mid.bn.bias" in state:
            y = unit(state, f"{block}.dw_mid", y, stride).relu()
        y = unit(state, f"{block}.pw_proj", y)
        x = x + y if x.shape == y.shape else y
    return x.permute(0, 2, 3, 1).numpy()


def repvgg(deploy, stages=4, prefix="layer"):
    """A random state dict, and its feature maps. The widths and groups are the paper's."""
    torch.manual_seed(0)
    state, x = {}, torch.from_numpy(IMAGES).permute(0, 3, 1, 2)
    plan = [(1, 128, 4), (2, 256, 6), (3, 512, 16), (4, 2048, 1)][:stages]
    blocks = [("0", 64), *((f"{n}.{i}", width) for n, width, depth in plan for i in range(depth))]
    for number, (block, width) in enumerate(blocks):
        name, stride = f"{prefix}{block}.rbr_", 1 if width == x.shape[1] else 2
        inputs = x.shape[1] // (2 if number in range(2, 27, 2) else 1)
        for branch, size in [("reparam", 3)] if deploy else [("dense.conv", 3), ("1x1.conv", 1)]:
            spread = (6 if deploy else 1) ** 0.5 / size / inputs**0.5
            state[f"{name}{branch}.weight"] = torch.empty(width, inputs, size, size).uniform_(
                -spread, spread
            )
        if deploy:
            state[f"{name}reparam.bias"] = torch.randn(width) / 10
            x = conv(state, f"{name}reparam", x, stride).relu()
            continue
        for branch in ["dense.bn", "1x1.bn", "identity"][: 4 - stride]:
            values = torch.rand(4, width) + torch.tensor([[-0.5], [0.5], [0.3], [-0.5]])
            state |= {f"{name}{branch}.{k}": v for k, v in zip(STATISTICS, values, strict=True)}
        y = unit(state, f"{name}dense", x, stride) + unit(state, f"{name}1x1", x, stride)
        x = (y + norm(state, f"{name}identity", x) if stride == 1 else y).relu()
    return state, x.permute(0, 2, 3, 1)


def pretrained_maps(name, path=None, **options):
    shapes = nnx.eval_shape(lambda: build_backbone(name, rngs=nnx.Rngs(0), **options))
    backbone = load_pretrained(shapes, path)
    backbone.eval()
    maps = jax.jit(type(backbone).feature_maps)(backbone, IMAGES)
    assert maps.shape[2:] == (-(-110 // backbone.stride), backbone.features)
    return maps


def test_mobilenets_imagenet_features():
    try:
        expected = mobilenet_maps(load_file(pretrained.download("mobilenetv4-small")))
    except OSError as error:
        pytest.skip(str(error))
    assert expected.max() > 0.5
    assert_allclose(pretrained_maps("mobilenetv4-small"), expected, atol=1e-4, rtol=1e-4)


def test_repvggs_first_stage_from_its_makers_kind_of_file(tmp_path):
    state, expected = repvgg(deploy=False, stages=1, prefix="stage")
    left_out = {"linear.bias": torch.zeros(9), "stage2.0.rbr_1x1.bn.bias": torch.zeros(9)}
    torch.save(state | left_out, tmp_path / "a.pth")
    ours = pretrained_maps("repvgg-b1g2", tmp_path / "a.pth", stages=1)
    assert_allclose(ours, expected, atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="--pretrained FILE"):
        pretrained_maps("repvgg-b1g2", stages=1)


@pytest.mark.parametrize(("deploy", "stages"), [(True, 4), (False, 1)])
def test_an_imported_6drepnet_gives_the_authors_rotation(deploy, stages, tmp_path, monkeypatch):
    # Both forms have one plan, so only the quicker one is tried whole.
    monkeypatch.setattr("hpe_jax.models.backbones.repvgg._STAGES", _STAGES[:stages])
    state, maps = repvgg(deploy, stages)
    head = {"linear_reg.weight": torch.randn(6, maps.shape[3]), "linear_reg.bias": torch.randn(6)}
    torch.save(state | head, tmp_path / "a.pth")
    network = import_checkpoint(tmp_path / "a.pth").network

    six = functional.linear(maps.mean((1, 2)), *head.values())[0]
    q, r = np.linalg.qr(six.reshape(2, 3).T.numpy())
    x, y = (q * np.sign(r.diagonal())).T
    y_up = np.diag([1, -1, -1])
    ours = jax.jit(SixDRepNet.__call__)(network, IMAGES)
    assert maps.std((1, 2)).mean() > 0.01, "the picture still matters at the last layer"
    assert_allclose(ours[0], y_up @ np.stack([x, y, np.cross(x, y)]) @ y_up, atol=1e-4)
