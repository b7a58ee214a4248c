"""What a GPU or TPU would be given to run, read from the lowered code, and per-device BatchNorm."""

import re
import subprocess
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from compile_steps import lowered
from fakes import FEW_POINTS, TinyNet, face
from numpy.testing import assert_allclose

from hpe_jax import rotations
from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.inference.posing.from_landmarks import _table_of
from hpe_jax.models.losses import pose_loss
from hpe_jax.training import RECIPES
from hpe_jax.training.api import starting_recipe
from hpe_jax.training.step import compile_steps, first_state
from hpe_jax.weights import Model, ModelConfig, load_model

SMALL_GADS = {"layout": str(FEW_POINTS), "final_layers": 1}


def products(code):
    found = re.findall(r"stablehlo\.(?:dot_general|convolution).*", code.as_text())
    assert found
    return found


def rounded_products(code):
    return [line for line in products(code) if line.count("HIGHEST") < 2]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("6drepnet", {"backbone": "resnet18", "stages": 1, "batch_norm": "per-device"}),
        ("large360", {"stages": 1, "keep_pictures": "device"}),
        ("head-detector", {}),
    ],
)
def test_a_step_is_lowered_for_a_tpu_in_bfloat16(name, settings):
    code = lowered(RECIPES[name].replace(**settings), "tpu", jax.devices())
    assert sum("xbf16>" in line for line in products(code)) > len(products(code)) / 3


def test_float32_is_not_rounded_on_a_tpu():
    recipe = RECIPES["gads"].replace(precision="float32", **SMALL_GADS)
    assert not rounded_products(lowered(recipe, "tpu", jax.devices()))


@pytest.mark.parametrize("name", ["compact360", "gads-hybrid"])
def test_no_product_of_a_prediction_is_rounded(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    # With a network of its own, it shares no compiled code with the other tests.
    model = Model((model := load_model(name)).config, model.network)
    predict = partial(model.run, _table_of) if model.config.landmarks else model.predict
    assert not rounded_products(jax.jit(predict).lower(sample_batch(model.usage)))


def test_no_product_of_ones_own_loss_is_rounded():
    def trace(poses):
        return pose_loss(lambda a, b: jnp.trace(a @ b.mT, 0, 1, 2), poses, "matrix", poses)

    assert not rounded_products(jax.jit(trace).lower(np.eye(3)[None]))


ACCELERATOR = """
import os, sys
from jax.extend.backend import register_backend_factory
from hpe_jax.cli import main

def start():
    print(os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"), flush=True)
    os._exit(0)

register_backend_factory("accelerator", start)
main(sys.argv[1:])
"""


def test_predict_starts_a_gpu_without_reserving_its_memory(tmp_path, monkeypatch):
    for name in ("XLA_PYTHON_CLIENT_PREALLOCATE", "JAX_PLATFORMS"):
        monkeypatch.delenv(name, raising=False)
    np.save(points := tmp_path / "face.npy", face(np.eye(3)))
    command = [sys.executable, "-c", ACCELERATOR, "predict", points, "--out", tmp_path / "out.csv"]
    assert subprocess.check_output(command) == b"false\n"


def test_per_device_batch_norm_is_the_mean_of_a_step_on_each_devices_rows():
    network, sgd = TinyNet(), optax.sgd(1.0)
    network.dropout.rate = 0
    recipe = starting_recipe("6drepnet", None, network, None).replace(image_size=16)
    model = Model(ModelConfig(recipe.network, recipe.picture), network)
    rng, devices = np.random.default_rng(0), jax.device_count()
    # Each device's rows have their own brightness, which statistics of the whole batch would keep.
    images = (
        rng.integers(0, 50, (devices, 4, 1, 16, 16, 3)).T + np.linspace(0, 200, devices)
    ).T.astype(np.uint8)
    poses = np.array(rotations.sample_uniform(jax.random.key(0), (devices, 4, 1)))
    steps = {
        how: compile_steps(recipe.replace(batch_norm=how), model, sgd, "geodesic")
        for how in ("global", "per-device")
    }

    def after(how, parts):
        batch = {"images": np.concatenate(images[parts]), "rotation": np.concatenate(poses[parts])}
        state, logged = steps[how](first_state(model, sgd), batch, 1, None)
        return jax.device_get(state.params | state.statistics | logged)

    ours, whole = (after(how, np.arange(devices)) for how in ("per-device", "global"))
    alone = [after("global", [device] * devices) for device in range(devices)]
    for name, tensor in ours.items():
        assert_allclose(tensor, np.mean([one[name] for one in alone], 0), atol=1e-4, err_msg=name)
    assert np.abs(ours["norm.var"] - whole["norm.var"]).max() > 0.01
