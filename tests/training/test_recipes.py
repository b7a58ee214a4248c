import json

import numpy as np
import pytest
from fakes import FEW_POINTS, face, pose, write_picture, write_table
from flax import nnx
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.data.sources import open_dataset
from hpe_jax.training import RECIPES
from hpe_jax.training.applicable import with_changes
from hpe_jax.training.own_parts import OwnParts

QUICK = {"batch_size": 32, "steps": 150, "validate_every": 150, "learning_rate": 3e-3}


@pytest.mark.parametrize("name", RECIPES)
def test_settings_have_distinct_names_and_are_valid(name):
    recipe = RECIPES[name]
    assert len(recipe.settings()) == sum(len(vars(s)) for s in recipe.sections().values())
    assert recipe.replace() == recipe


def test_published_settings():
    first = {"backbone": "resnet50", "image_size": 224, "epochs": 80, "batch_size": 80}
    first |= {"learning_rate": 1e-4, "loss": "geodesic", "rotate_deg": 45, "weight_decay": 0}
    first |= {"crop": "published", "average_decay": 0, "clip_norm": 0}
    second = {"epochs": 150, "batch_size": 256, "loss": "l1", "output": "euler", "heads": 4}
    second |= {"average_decay": 0, "clip_norm": 0}
    for name, published in {
        "6drepnet": first,
        "6drepnet360": first,
        "gads": second,
        "gads-hybrid": second,
    }.items():
        assert RECIPES[name].settings().items() >= published.items()
    assert RECIPES["6drepnet360"].settings() == RECIPES["6drepnet"].settings()
    rate = RECIPES["gads"].optimizer.rate(1500, 10)
    assert_allclose([rate(step) for step in (599, 600, 1200)], [1e-3, 1e-5, 1e-7], rtol=1e-5)


def test_a_flag_counts_even_with_the_recipes_own_value(capsys):
    recipe = RECIPES["gads-68"]
    assert recipe.fitting.steps
    epochs = {"epochs": recipe.fitting.epochs}
    assert with_changes(recipe, epochs, OwnParts(), fine_tunes=False).fitting.steps is None
    command = f"train gads-68 --data toy --out run --steps 5 --epochs={recipe.fitting.epochs}"
    assert main(command.split()) == 1
    assert "--epochs does not apply with --steps" in capsys.readouterr().err


def test_per_device_batch_norm_needs_a_batch_norm(tmp_path):
    with pytest.raises(ValueError, match="--batch-norm does not apply"):
        hpe_jax.train("gads", "toy", tmp_path, batch_norm="per-device", network=nnx.Dropout(0))


def test_a_picture_cannot_follow_turned_landmarks():
    with pytest.raises(ValueError, match="cannot follow"):
        RECIPES["gads-hybrid"].replace(tilt_deg=5)


def test_gads_learns_from_a_detectors_file_with_ones_own_layout(tmp_path):
    toy = open_dataset("toy")
    # This detector gives 34 points, has z towards the camera, and misses some faces.
    points = toy["landmarks"][:, ::2] * (1, 1, -1)
    points[::10] = np.nan
    np.savez(tmp_path / "found.npz", landmarks=points[::-1], files=toy["file"][::-1].astype(str))
    layout = {"points": 34, "nose": 15, "groups": {"a": [0, 1], "b": [7, 8], "c": [4, 27]}}
    (tmp_path / "mine.json").write_text(json.dumps(layout))
    source = {"landmarks": tmp_path / "found.npz"}
    settings = {
        "layout": tmp_path / "mine.json",
        "output": "6d",
        "loss": "geodesic",
        "dropout": 0.01,
    }
    hpe_jax.train("gads", "toy", tmp_path / "run", **source, **settings, **QUICK)
    (tmp_path / "mine.json").unlink()
    scores = hpe_jax.evaluate(tmp_path / "run", "toy", **source)
    assert (scores["count"], scores["missed"], scores["notes"]) == (180, 20, [])
    assert scores["geodesic"] < 15
    with pytest.raises(ValueError, match="gives 68 points, and layout mine has 34"):
        hpe_jax.evaluate(tmp_path / "run", "toy")


def test_the_hybrid_reads_both_inputs(tmp_path):
    settings = QUICK | {"steps": 4, "batch_size": 8, "image_size": 36, "layout": FEW_POINTS}
    hpe_jax.train("gads-hybrid", "toy", tmp_path / "run", **settings)
    estimator = hpe_jax.load(tmp_path / "run")
    pictures = [write_picture(tmp_path / f"{seed}.png", seed=seed) for seed in (0, 1)]
    a, b, c = (
        estimator.from_landmarks(face(pose(y)), image=pictures[p]).yaw
        for y, p in ((0, 0), (0, 1), (50, 0))
    )
    assert a != b and a != c
    with pytest.raises(ValueError, match="needs image="):
        estimator.from_landmarks(face(pose(0)))


def test_fine_tuning_on_a_table_starts_from_the_model(tmp_path):
    write_picture(tmp_path / "a.jpg")
    header = ["file", "yaw", "pitch", "roll", *(f"{a}{i}" for i in range(68) for a in "xyz")]
    # These labels read 8° more yaw than the model does.
    rows = [["a.jpg", yaw + 8, 0, 0, *face(pose(yaw)).ravel()] for yaw in range(-40, 40, 2)]
    data = {"data": f"csv:{write_table(tmp_path / 't.csv', header, rows)}", "angles": "300w_lp"}
    hpe_jax.train(
        "gads",
        out=tmp_path / "run",
        init="gads-68",
        **data,
        **QUICK | {"learning_rate": 1e-3, "loss": "geodesic"},
        frozen=("landmarks.sets", "landmarks.attention"),
    )
    before, after = hpe_jax.evaluate(["gads-68", tmp_path / "run"], **data)["models"]
    assert before["yaw"] > 6 and after["yaw"] < 2
    assert "trained or validated on 40 of these" in after["notes"][-1]
    with pytest.raises(ValueError, match="reads other inputs"):
        hpe_jax.train("6drepnet", out=tmp_path / "other", init="gads-68", **data)
