import json
import pickle
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from fakes import SAMPLE, TINY, TinyNet
from numpy.testing import assert_allclose, assert_array_equal

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.training.optimizer import Optimizer
from hpe_jax.training.run_folder import claim
from hpe_jax.weights import load_model
from hpe_jax.weights.tensors import tensors_of

ONE_STEP = {"image_size": 16, "batch_size": 16, "steps": 1, "validation_fraction": 0}


def test_ones_own_loss_optimiser_and_callbacks(tmp_path):
    def loss(predicted, true):
        return {"nose": jnp.abs(predicted - true)[..., 2], "nothing": jnp.zeros(len(true))}

    seen = []
    own = {"loss": loss, "callbacks": [lambda step, row: seen.append({"step": step} | row)]}
    # Whatever the gradient, this moves every weight by 1.
    step = optax.stateless(lambda grads, _: jax.tree.map(jnp.ones_like, grads))
    model = hpe_jax.train(
        "6drepnet", "toy", tmp_path, network=TinyNet(), optimizer=step, **own, **ONE_STEP
    )
    assert_allclose(model.tensors["head.bias"], tensors_of(TinyNet())["head.bias"] + 1)
    assert seen == read_json_lines(tmp_path / "metrics.jsonl")
    assert seen[0]["loss"] == seen[0]["loss_nose"] > seen[0]["loss_nothing"] == 0
    with pytest.raises(ValueError, match="own loss was loss, is None"):
        hpe_jax.train("6drepnet", "toy", tmp_path, network=TinyNet(), optimizer=step, **ONE_STEP)


def updates_of(optimizer, *gradients, stages=()):
    transformation = optimizer.build(lambda _: 1.0, stages)
    state, updates = transformation.init(gradients[0]), []
    for gradient in gradients:
        update, state = jax.jit(transformation.update)(gradient, state, gradient)
        updates.append({name: -float(value[0]) for name, value in update.items()})
    return updates


def test_rates_by_layer():
    names = ("backbone.stem.w", "backbone.blocks.1.w", "backbone.blocks.10.w", "head.w")
    optimizer, ones = Optimizer(outer_rate=3, layer_decay=0.5), dict.fromkeys(names, jnp.ones(1))
    (update,) = updates_of(optimizer, ones, stages=("blocks.1", "blocks.10"))
    assert_allclose([update[name] for name in names], [0.25, 0.5, 1, 3], rtol=1e-4)


def test_accumulation_takes_the_mean_gradient_and_clipping_tames_a_spike():
    def steps(optimizer, *sizes):
        return [u["w"] for u in updates_of(optimizer, *({"w": jnp.full(1, s)} for s in sizes))]

    first, second = steps(Optimizer(), 2.0, -1.0)
    assert_allclose(
        steps(Optimizer(accumulate=2), 1.0, 3.0, 4.0, -6.0), [0, first, 0, second], 1e-5
    )
    assert_allclose(steps(Optimizer(clip_norm=2), 900.0, -1.0), [first, second], 1e-5)


def test_apply_is_pure_and_the_estimator_can_be_pickled():
    estimator = hpe_jax.load("gads-68")
    face = np.array(estimator.model.config.landmarks.mean_face, np.float32)
    clouds = face @ np.array(hpe_jax.rotations.rotvec_to_matrix(np.eye(3) / 2)).mT
    wanted = pickle.loads(pickle.dumps(estimator)).from_landmarks(clouds).rotation
    one_by_one = jax.jit(jax.vmap(estimator.apply, (None, 0)))(estimator.params, clouds[:, None])
    assert_allclose(one_by_one[:, 0], wanted, atol=1e-4)


def test_ones_own_network_from_the_command_line(tmp_path):
    run, own = tmp_path / "run", ["--network", "fakes:TinyNet"]
    settings = ["--image-size", "16", "--batch-size", "16", "--steps", "1"]
    assert main(["train", "6drepnet", "--data", "toy", "--out", str(run), *own, *settings]) == 0
    assert main(["eval", str(run), "--data", "toy", "--out", str(tmp_path / "scores"), *own]) == 0
    estimator = pickle.loads(pickle.dumps(hpe_jax.load(run, TinyNet())))
    scores = json.loads((tmp_path / "scores/metrics.json").read_text())
    assert scores["geodesic"] == pytest.approx(hpe_jax.evaluate(estimator, "toy")["geodesic"])
    (boxes := tmp_path / "boxes.csv").write_text(f"file,x0,y0,x1,y1\n{SAMPLE},10,10,90,90\n")
    flags = ["--model", str(run), "--boxes", str(boxes), "--out", str(tmp_path / "a.jsonl"), *own]
    assert main(["predict", str(SAMPLE), *flags]) == 0
    (row,), (head,) = read_json_lines(tmp_path / "a.jsonl"), estimator(SAMPLE, [(10, 10, 90, 90)])
    assert row["yaw"] == pytest.approx(head.yaw, abs=1e-3)
    assert main(["eval", str(run), "--data", "toy", "--out", "x", "--network", "fakes:No"]) != 0


def test_scoring_leaves_the_model_as_it_was():
    model = load_model("gads-68")
    before = dict(model.tensors)
    hpe_jax.evaluate(model, "toy")
    assert all(model.tensors[name] is before[name] for name in before)


def test_a_format_1_run_with_frozen_layers_ends_as_it_would_have(tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    run = shutil.copytree(stored / "run-1-frozen", tmp_path / "run")
    settings = TINY | {"frozen": ["conv"], "outer_rate": 0.5, "validation_fraction": 0}
    # That release drew its random changes to pixels in another way.
    settings |= dict.fromkeys(("occlusion", "blur", "brightness", "contrast", "rgb_shift"), 0)
    model = hpe_jax.train("6drepnet", "toy", run, network=TinyNet(), steps=6, **settings)
    # The release that wrote the run went on to these weights.
    wanted = load_model(stored / "model-1-frozen", TinyNet()).tensors
    first = load_model(stored / "run-1-frozen", TinyNet()).tensors
    assert_array_equal(model.tensors["conv.kernel"], first["conv.kernel"])
    for name, tensor in wanted.items():
        assert_allclose(model.tensors[name], tensor, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, None),
        ({"mix": [0.1, 0.9]}, "mix was"),
        ({"total_steps": 5}, "steps was 10"),
        ({"labelled": "other"}, "data was"),
    ],
)
def test_new_bundled_labels_excuse_no_other_change(tmp_path, change, message):
    def described(teacher, labelled="same", **changes):
        source = {"name": "csv", "protocol": "all", "samples": 9, "dataset": "d", "landmarks": None}
        data = [source | {"digest": d, "teacher": t} for d, t in ((labelled, None), (teacher,) * 2)]
        fixed = {"recipe": "r", "init": None, "layout": None, "settings": {"steps": 10}}
        return fixed | {"data": data, "mix": [0.7, 0.3], "total_steps": 10} | changes

    claim(WorkingCopy(tmp_path, ()), described("old"))
    if message is None:
        claim(WorkingCopy(tmp_path, ()), described("new"), by_bundled=True)
        assert json.loads((tmp_path / "recipe.json").read_text())["data"][1]["teacher"] == "new"
    else:
        with pytest.raises(ValueError, match=message):
            claim(WorkingCopy(tmp_path, ()), described("new", **change), by_bundled=True)
