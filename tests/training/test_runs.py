import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import optax
import pytest
from fakes import TINY, WITHOUT_TORCH, TinyNet
from numpy.testing import assert_allclose, assert_array_equal

import hpe_jax
from hpe_jax.data.sources import open_dataset
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.training.run_folder import locked
from hpe_jax.weights import load_model
from hpe_jax.weights.tensors import tensors_of

SETTINGS = TINY | {"steps": 90, "log_every": 5, "checkpoint_every": 10, "validate_every": 15}
TIMINGS = ("samples_per_second", "data_wait")


def train(out, data="toy", **changes):
    return hpe_jax.train("6drepnet", data, out, network=TinyNet(), **SETTINGS | changes)


def start(out, devices=2, **changes):
    script = f"import test_runs; test_runs.train({str(out)!r}, **{changes})"
    here = Path(__file__).parent
    path = os.pathsep.join(map(str, [here, here.parent, WITHOUT_TORCH, *sys.path]))
    env = {"PYTHONPATH": path, "JAX_NUM_CPU_DEVICES": str(devices)}
    return subprocess.Popen([sys.executable, "-c", script], env=os.environ | env)


def log_of(run):
    rows = read_json_lines(run / "metrics.jsonl")
    return [{key: value for key, value in row.items() if key not in TIMINGS} for row in rows]


def assert_same_weights(a, b):
    a, b = (load_model(run, TinyNet()).tensors for run in (a, b))
    for name in a:
        assert_array_equal(a[name], b[name], name)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    train(run := tmp_path_factory.mktemp("unbroken"))
    return run


def test_it_learns_logs_and_keeps_the_best_model(unbroken):
    rows, model = log_of(unbroken), load_model(unbroken, TinyNet())
    assert [row["step"] for row in rows] == list(range(5, 91, 5))
    assert rows[-1]["loss"] < 0.5 * rows[0]["loss"]
    best = min((row for row in rows if "val_geodesic" in row), key=lambda row: row["val_geodesic"])
    assert model.config.training["step"] == best["step"]
    assert np.abs(model.tensors["norm.mean"]).max() > 0.01, "BatchNorm's statistics were updated"
    assert hpe_jax.evaluate(model, "toy")["geodesic"] < 45
    assert b"val_geodesic" in next((unbroken / "tensorboard").iterdir()).read_bytes()


def test_killed_twice_it_ends_as_an_unbroken_run(unbroken, tmp_path):
    # Once in the middle of writing a checkpoint, and once between two.
    for moment in (
        lambda: any(tmp_path.glob("checkpoints/[2-9]0.*tmp*")),
        lambda: len(log_of(tmp_path)) > 10,
    ):
        process = start(tmp_path)
        while not moment() and process.poll() is None:
            time.sleep(0.002)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    train(tmp_path)
    assert_same_weights(tmp_path, unbroken)
    assert log_of(tmp_path) == log_of(unbroken)


def test_more_steps_extend_a_run_and_watched_data_changes_nothing(unbroken, tmp_path):
    train(tmp_path, steps=45, log_every=7, eval_data="toy")
    assert "eval_mae" in log_of(tmp_path)[-1]
    train(tmp_path)
    assert_same_weights(tmp_path, unbroken)


@pytest.mark.parametrize("devices", [1, 4])
def test_other_device_counts_give_the_losses_of_two(unbroken, tmp_path, devices):
    assert start(tmp_path, devices, steps=10).wait() == 0
    losses = [[row["loss"] for row in log_of(run)[:2]] for run in (tmp_path, unbroken)]
    assert_allclose(*losses, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 0.5}, "learning_rate was 0.01, is 0.5"),
        ({"seed": 1}, "seed was 0, is 1"),
        ({"steps": 20}, "steps was 90"),
        ({"protocol": "all"}, "data was .*950 samples.*1140 samples"),
    ],
)
def test_a_different_recipe_is_refused_and_changes_nothing(unbroken, change, message):
    before = (unbroken / "recipe.json").read_text(), log_of(unbroken)
    with pytest.raises(ValueError, match=message):
        train(unbroken, **change)
    assert ((unbroken / "recipe.json").read_text(), log_of(unbroken)) == before


def test_a_slow_run_saves_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr("hpe_jax.training.loop._UNSAVED_SECONDS", 0)
    train(tmp_path, steps=7, checkpoint_every=500)
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["5", "7"]


def test_slow_data_shows_in_the_log_and_a_trace_is_written(tmp_path):
    toy = open_dataset("toy")
    slow = replace(toy, read_picture=lambda row: time.sleep(0.02) or toy.read_picture(row))
    train(tmp_path, slow, steps=15, validation_fraction=0, profile=True)
    assert 0.4 < read_json_lines(tmp_path / "metrics.jsonl")[-1]["data_wait"] <= 1
    assert any((tmp_path / "tensorboard").rglob("*.xplane.pb"))


def test_two_runs_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(OSError, match="another run"):
        train(tmp_path)


def test_somebody_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "metrics.jsonl").write_text("mine")
    with pytest.raises(ValueError, match="not a run folder"):
        train(tmp_path)
    assert (tmp_path / "metrics.jsonl").read_text() == "mine"


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_checkpoint(tmp_path):
    # The rate leaps after the first epoch, which has 60 steps.
    with pytest.raises(FloatingPointError, match="checkpoint of step 60 is kept"):
        train(tmp_path, drop_epochs=[1], drop_factor=1e38)
    assert max(int(path.name) for path in (tmp_path / "checkpoints").iterdir()) == 60
    assert all(np.isfinite(t).all() for t in load_model(tmp_path, TinyNet()).tensors.values())
    assert log_of(tmp_path)[-1]["step"] == 60


def test_a_damaged_checkpoint_is_named_and_the_one_before_serves(unbroken, tmp_path):
    train(tmp_path, steps=30)
    for file in (tmp_path / "checkpoints/30").rglob("d/*"):
        file.write_bytes(file.read_bytes()[:20])
    with pytest.raises(ValueError, match="30: this checkpoint cannot be read"):
        train(tmp_path)
    (tmp_path / "checkpoints/30").rename(tmp_path / "damaged")
    train(tmp_path)
    assert_same_weights(tmp_path, unbroken)


def test_an_old_checkpoint_that_a_kill_left_half_deleted_does_no_harm(unbroken, tmp_path):
    train(tmp_path, steps=30)
    for file in (tmp_path / "checkpoints/20").rglob("*METADATA"):
        file.unlink()
    train(tmp_path)
    assert_same_weights(tmp_path, unbroken)


def test_the_average_lags_the_weights_and_ones_own_network_is_left_alone(tmp_path):
    network, start = TinyNet(), tensors_of(TinyNet())["head.bias"]
    moved = []
    for decay in (0, 0.999):
        settings = SETTINGS | {"steps": 10, "average_decay": decay, "validation_fraction": 0}
        model = hpe_jax.train("6drepnet", "toy", tmp_path / str(decay), network=network, **settings)
        moved.append(np.linalg.norm(model.tensors["head.bias"] - start))
    assert 0.5 * moved[0] < moved[1] < 0.99 * moved[0]
    assert_array_equal(network.head.bias[...], start)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 15}, "use 14 or 16"),
        ({"steps": 0}, "steps: Expected `int` >= 1"),
        ({"lerning_rate": 1}, "did you mean learning_rate"),
        ({"mix": [1, 2]}, "one positive weight for each of the 1"),
        ({"epochs": 3}, "--epochs does not apply with --steps"),
        ({"warmup": 0.3}, "--warmup does not apply with a constant schedule"),
        ({"layer_decay": 0.5}, "--layer-decay does not apply"),
        ({"pretrained": "mine.safetensors"}, "--pretrained does not apply"),
        ({"teacher": "compact360"}, "--teacher does not apply"),
        ({"landmarks": "compact360"}, "--landmarks does not apply"),
        ({"optimizer": optax.sgd(1)}, "--learning-rate does not apply with your own optimizer"),
        ({"workers": 1, "keep_pictures": "memory"}, "--workers does not apply with --keep"),
        ({"frozen": ["trunk"]}, "--frozen trunk: the network has no such layer"),
        ({"protocol": "biwi-70-30"}, "is for biwi only"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        train(tmp_path / "run", **change)
    assert not (tmp_path / "run").exists()


def test_a_locators_share_is_refused_for_a_model_that_finds_heads(tmp_path):
    with pytest.raises(ValueError, match="--locator-share does not apply with --finds-heads"):
        hpe_jax.train("compact360", data="toy:8", out=tmp_path / "run", locator_share=0.5)


def test_keeping_pictures_is_refused_where_none_are_read(tmp_path):
    with pytest.raises(ValueError, match="--keep-pictures does not apply with a recipe that"):
        hpe_jax.train("gads", data="toy:8", out=tmp_path / "run", keep_pictures="memory")


def test_the_run_records_its_recipe(unbroken):
    recipe = json.loads((unbroken / "recipe.json").read_text())
    assert (recipe["recipe"], recipe["settings"]["image_size"]) == ("6drepnet", 16)
    assert recipe["data"][0]["terms"].endswith("MIT")
