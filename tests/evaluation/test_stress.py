import json

import numpy as np
import pytest
from fakes import TinyNet
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.pipeline import load_batch
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.stress import STRESSES
from hpe_jax.geometry.boxes import size_of
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.weights import Model, ModelConfig, PictureInput


@pytest.fixture(scope="module")
def toy():
    return open_dataset("toy").select(slice(1000, 1024))


def crops(samples):
    return load_batch(samples, PictureInput(64))["images"].astype(float)


def test_labels_and_pixels_follow_the_roll(toy):
    turned = STRESSES["roll"](toy)
    before, after = (
        each["rotation"].mT @ rotations.align(reference_head(), each["landmarks"]).rotation
        for each in (toy, turned)
    )
    assert_allclose(after, before, atol=1e-3)
    assert np.degrees(rotations.geodesic_distance(turned["rotation"], toy["rotation"])).max() > 150

    def brows(samples):
        places = zip(samples.rows, samples["landmarks"][:, 19].astype(int), strict=True)
        return np.array([samples.read_picture(row)[y, x] for row, (x, y, _) in places], float)

    assert np.median(np.abs(brows(turned) - brows(toy))) < 8


def test_each_stress_does_what_it_says(toy):
    plain, faces = crops(toy), toy["rotation"][:, 2, 2] > 0
    assert crops(STRESSES["dark"](toy)).mean() == pytest.approx(0.1 * plain.mean(), rel=0.05)
    assert_allclose(size_of(STRESSES["low_resolution"](toy)["box"]).max(-1), 28, rtol=1e-5)
    sharp, blurred = (
        np.abs(np.diff(c, 2, 1)).mean() for c in (plain, crops(STRESSES["blur"](toy)))
    )
    assert blurred < 0.6 * sharp
    covered = (np.abs(crops(STRESSES["mask"](toy)) - plain).max(-1) > 30).mean((1, 2))
    assert np.median(covered[faces]) > 0.08 > 4 * np.median(covered[~faces])
    growth = size_of(STRESSES["box_noise"](toy)["box"]) / size_of(toy["box"])
    assert 0.8 <= growth.min() < 1 < 1.4 < growth.max() <= 1.6


def test_the_figures_are_stored_and_charted(toy, tmp_path):
    model = Model(ModelConfig(OwnNetwork("TinyNet"), PictureInput(16)), TinyNet())
    hpe_jax.evaluate(model, toy, tmp_path, stress=True)
    stress = json.loads((tmp_path / "metrics.json").read_text())["stress"]
    assert list(stress) == list(STRESSES)
    assert stress["roll"]["change"] > stress["blur"]["change"] > 0
    assert "<h2>Under stress</h2>" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="does not apply to a table"):
        hpe_jax.evaluate(tmp_path / "predictions.csv", toy, stress=True)
