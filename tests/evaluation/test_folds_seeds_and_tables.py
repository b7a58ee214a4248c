"""Models here give one fixed pose, and record the run that would have made them."""

import json
from dataclasses import asdict

import jax.numpy as jnp
import numpy as np
import pytest
from fakes import pose, write_biwi
from flax import nnx
from scipy import stats

import hpe_jax
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.paper_tables import latex_table, markdown_table
from hpe_jax.evaluation.selection import Selection
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.training.recipe import Running
from hpe_jax.training.run_splits import hold_out
from hpe_jax.weights import Model, ModelConfig, PictureInput

YAWS = {"Ann": 0, "Bo": 10, "Cy": 20}


class Fixed(nnx.Module):
    def __init__(self, yaw):
        self.matrix = nnx.Param(jnp.array(pose(yaw)))

    def __call__(self, images):
        return jnp.broadcast_to(self.matrix[...], (len(images), 3, 3))


@pytest.fixture(scope="module")
def people():
    image = np.zeros((9, 9, 3), np.uint8)
    return open_dataset(
        [
            {"image": image, "rotation": pose(yaw), "group": name}
            for name, yaw in [*YAWS.items()] * 2
        ]
    )


def run(data, protocol, yaw, **settings):
    split = Selection(protocol).split(data, train=True)
    training = {
        "recipe": "mine",
        "data": hold_out([split], 0, None, []).describe(),
        "settings": {"seed": 0, "steps": 9} | settings,
    }
    return Model(ModelConfig(OwnNetwork("Fixed"), PictureInput(8), None, training), Fixed(yaw))


def test_folds_hold_out_every_person_once(tmp_path):
    data, held = open_dataset(f"biwi:{write_biwi(tmp_path, frames=[3])}"), []
    for fold in (1, 2, 3):
        selection = Selection(f"fold-{fold}-of-3")
        train, test = (selection.split(data, train=side).samples for side in (True, False))
        assert sorted([*train.rows, *test.rows]) == list(range(24))
        assert not set(train["group"]) & set(test["group"]) and len(set(test["group"])) in (6, 7)
        held += test.rows.tolist()
    assert sorted(held) == list(range(24))
    twice_filmed = Selection("subject-03").split(data, train=False).samples
    assert [file[:2] for file in twice_filmed["file"]] == ["03", "15"]


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        ("fold-0-of-3", "counted from 1"),
        ("fold-1-of-4", "too few for 4 folds"),
        ("subject-ann", "no subject ann; its 3 are Ann, Bo, Cy"),
        ("cross-validation", "needs runs trained on"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(people, protocol, message):
    with pytest.raises(ValueError, match=message):
        hpe_jax.evaluate(run(people, "all", 0), people, protocol=protocol)


def test_a_run_is_scored_on_its_own_fold_and_warned_of_on_another(people):
    model = run(people, "subject-Bo", 14)
    own, other = (hpe_jax.evaluate(model, people, protocol=f"subject-{n}") for n in ("Bo", "Cy"))
    assert (own["count"], own["yaw"], own["notes"]) == (2, pytest.approx(4, abs=1e-3), [])
    assert "trained or validated on 2" in other["notes"][0]


def test_cross_validation_pools_folds_and_averages_seeds(people, tmp_path):
    runs = [
        run(people, f"subject-{name}", yaw + off + seed, seed=seed)
        for seed in (0, 1)
        for (name, yaw), off in zip(YAWS.items(), (1, 2, 6), strict=True)
    ]
    hpe_jax.evaluate(runs, people, tmp_path, protocol="cross-validation", average_seeds=True)
    scores = json.loads((tmp_path / "metrics.json").read_text())
    assert [model["yaw"] for model in scores["models"]] == pytest.approx([3, 4], abs=1e-3)
    assert [fold["yaw"] for fold in scores["folds"]] == pytest.approx([1, 2, 6], abs=1e-3)
    assert (scores["count"], scores["notes"]) == (6, [])
    assert (
        "| mine, mean of 2 seeds | 6 | 0 | 1.17 ± 2.12 | 3.50 ± 6.35 |"
        in (tmp_path / "metrics.md").read_text()
    )
    assert r"& 3.50 $\pm$ 6.35 &" in (tmp_path / "metrics.tex").read_text()
    assert "3.50<small>-2.85 to 9.85" in (tmp_path / "report.html").read_text()

    partial = hpe_jax.evaluate(runs[:2], people, protocol="cross-validation")
    assert partial["missed"] == 2 and "no run held out 2" in partial["notes"][0]
    with pytest.raises(ValueError, match="hold out some of the same"):
        hpe_jax.evaluate([runs[0], runs[0]], people, protocol="cross-validation")


def test_only_other_seeds_of_one_experiment_are_averaged(people):
    free = ["seed", *asdict(Running())]
    seeds = [run(people, "all", yaw, **dict.fromkeys(free, yaw)) for yaw in (21, 22, 26)]
    others = [seeds[0], run(people, "all", 90, seed=5, steps=8), run(people, "subject-Bo", 90)]
    (mean,) = hpe_jax.evaluate(seeds + others, people, average_seeds=True)["seeds"]
    expected = stats.ttest_1samp([11, 12, 16], 0).confidence_interval()
    assert (mean["runs"], mean["yaw"]) == ([0, 1, 2], pytest.approx(13, abs=1e-3))
    assert mean["intervals"]["yaw"] == pytest.approx(expected, abs=1e-3)
    with pytest.raises(ValueError, match="no two runs differ only"):
        hpe_jax.evaluate(others, people, average_seeds=True)


def test_names_stay_text_in_both_tables(people):
    scores = hpe_jax.evaluate(run(people, "all", 10), people)
    scores["models"][0]["model"] = "[a|b]_<i>\n50% & \\input{x}"
    assert r"| \[a\|b\]\_\<i\> 50% \& \\input{x} | 6 | 0 |" in markdown_table(scores)
    escaped = (
        r"{[}a\textbar{}b]\_\textless{}i\textgreater{} 50\% \& \textbackslash{}input\{x\} & 6 &"
    )
    assert escaped in latex_table(scores)
