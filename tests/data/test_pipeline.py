from dataclasses import fields, replace

import cv2
import jax
import numpy as np
import pytest
from fakes import face, pose
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hpe_jax import rotations
from hpe_jax.data.augmentation import (
    UNCHANGED,
    Augmentation,
    GeometricAugmentation,
    LandmarkAugmentation,
)
from hpe_jax.data.landmarks import input_for
from hpe_jax.data.order import samples_of_step
from hpe_jax.data.photometric import PhotometricAugmentation
from hpe_jax.data.pipeline import TrainingBatches, load_batch
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.face68 import MIRROR, reference_head
from hpe_jax.geometry.layouts import LAYOUTS
from hpe_jax.models import GADSConfig
from hpe_jax.weights import ModelConfig, PictureInput

# One landmark is drawn in each colour channel.
DRAWN = [36, 30, 54]
STILL = GeometricAugmentation(flip=0, rotate=0, zoom=0, shift=0)


@pytest.fixture(scope="module")
def turned_heads():
    samples = []
    for angles in np.random.default_rng(0).uniform(-1, 1, (40, 3)) * (180, 50, 40):
        landmarks = face(pose(*angles), 80, (170, 150, 0))
        channels = np.zeros((3, 300, 340), np.uint8)
        for channel, (x, y, _) in zip(channels, landmarks[DRAWN] - 0.5, strict=True):
            cv2.circle(channel, (round(16 * x), round(16 * y)), 80, 255, -1, cv2.LINE_AA, shift=4)
        samples.append(
            {"image": np.dstack(channels), "rotation": pose(*angles), "landmarks": landmarks}
        )
    return open_dataset(samples)


def test_labels_and_landmarks_follow_the_drawn_points(turned_heads):
    wanted, picture = (
        input_for(turned_heads, LAYOUTS["68"]),
        PictureInput(image_size=96, crop_scale=2),
    )
    batch = load_batch(turned_heads, picture, wanted, Augmentation(GeometricAugmentation(rotate=1)))
    y, x = np.mgrid[:96, :96] + 0.5
    mirrored = []
    for image, landmarks in zip(batch["images"], batch["landmarks"], strict=True):
        found = [
            [np.average(v, weights=image[..., c].astype(float)) for v in (x, y)] for c in range(3)
        ]
        misses = [np.abs(landmarks[i, :2] - found).max() for i in (DRAWN, np.take(MIRROR, DRAWN))]
        assert min(misses) < 0.3
        mirrored.append(np.argmin(misses))
    assert 10 < sum(mirrored) < 30
    fitted = rotations.align(reference_head(), batch["landmarks"]).rotation
    assert_allclose(batch["rotation"], fitted, atol=1e-4)


def test_labels_follow_turned_clouds(turned_heads):
    wanted = input_for(turned_heads, LAYOUTS["68"])
    batch = load_batch(
        turned_heads, None, wanted, Augmentation(STILL, landmark=LandmarkAugmentation(0.5, 15))
    )
    assert_allclose(
        batch["rotation"], rotations.align(reference_head(), batch["landmarks"]).rotation, atol=1e-4
    )
    turns = np.degrees(rotations.geodesic_distance(batch["rotation"], turned_heads["rotation"]))
    assert 1 < turns.min() < 20 and turns.max() > 120


@pytest.mark.parametrize(
    ("section", "name"),
    [("geometric", f.name) for f in fields(GeometricAugmentation) if f.name != "rotate_deg"]
    + [("photometric", f.name) for f in fields(PhotometricAugmentation)]
    + [("landmark", f.name) for f in fields(LandmarkAugmentation)],
)
def test_each_augmentation_does_something_and_zero_nothing(turned_heads, section, name):
    def batch(augmentation):
        wanted = input_for(turned_heads, LAYOUTS["68"])
        loaded = load_batch(turned_heads, PictureInput(image_size=96), wanted, augmentation)
        return loaded["landmarks" if section == "landmark" else "images"]

    none = Augmentation(STILL, PhotometricAugmentation(0, 0, 0, 0, 0), LandmarkAugmentation())
    assert_array_equal(batch(none), batch(UNCHANGED))
    one = replace(none, **{section: replace(getattr(none, section), **{name: 0.5})})
    assert np.abs(batch(one).astype(float) - batch(UNCHANGED)).max() > 1


@given(
    st.lists(st.tuples(st.integers(1, 30), st.floats(0.05, 1)), min_size=1, max_size=4),
    st.integers(1, 20),
)
def test_sources_mix_by_weight_and_each_is_gone_through_in_turn(sources, batch_size):
    sizes, weights = zip(*sources, strict=True)
    steps = [list(samples_of_step(step, batch_size, sizes, weights, 0)) for step in range(12)]
    assert all(sum(map(len, picks)) == batch_size for picks in steps)
    for size, weight, picks in zip(sizes, weights, zip(*steps, strict=True), strict=True):
        seen = np.bincount(np.concatenate(picks), minlength=size)
        assert abs(seen.sum() - 12 * batch_size * weight / sum(weights)) <= len(sizes)
        assert np.ptp(seen) <= 1


def test_workers_leave_the_accelerator_alone_and_change_no_batch_of_a_resumed_run(monkeypatch):
    config, toy = ModelConfig(GADSConfig(), PictureInput(image_size=16)), open_dataset("toy")
    # A source that computes with JAX, in workers that fail if they look for an accelerator.
    source = replace(
        toy, read_picture=lambda row: np.asarray(jax.device_put(toy.read_picture(row)))
    )
    monkeypatch.setenv("JAX_PLATFORMS", "absent")
    batches = TrainingBatches(
        [source],
        [1],
        config,
        Augmentation(GeometricAugmentation(), PhotometricAugmentation()),
        4,
        0,
    )
    with batches.between(0, 7) as threads, batches.between(2, 7, workers=2) as processes:
        whole, resumed = list(threads), list(processes)
    jax.tree.map(assert_array_equal, whole[2:], resumed)
    other = replace(batches, seed=1)(0)
    assert not np.array_equal(whole[0]["crops"]["pixels"], other["crops"]["pixels"])


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"image": np.zeros((9, 9, 3), np.uint8)}, "'rotation' of shape"),
        ({"image": np.zeros((9, 9, 3), np.uint8), "rotation": -np.eye(3)}, "not a rotation"),
        ({"image": np.zeros((9, 9, 3)), "rotation": np.eye(3)}, "uint8"),
        ({"rotation": np.eye(3), "box": (5, 5, 2, 9)}, "box .* is empty"),
    ],
)
def test_a_bad_sample_of_ones_own_is_named(sample, message):
    with pytest.raises(ValueError, match=f"sample 0.*{message}"):
        open_dataset([sample])


@pytest.mark.parametrize("picture", [PictureInput(image_size=16), None])
def test_hosts_together_load_the_batch_of_one(turned_heads, picture):
    config = ModelConfig(GADSConfig(), picture, input_for(turned_heads, LAYOUTS["68"]))
    augmentation = Augmentation(
        GeometricAugmentation(), PhotometricAugmentation(0.5, 0.5), LandmarkAugmentation(noise=0.1)
    )
    sources = [turned_heads.select(slice(0, 9)), turned_heads.select(slice(9, None))]
    batches = TrainingBatches(sources, [0.4, 0.6], config, augmentation, 12, 0)
    parts = [replace(batches, rows=slice(row, row + 4))(3) for row in (0, 4, 8)]
    jax.tree.map(
        lambda whole, *each: assert_array_equal(np.concatenate(each), whole), batches(3), *parts
    )


def test_each_share_of_a_batch_has_the_whole_mix(turned_heads):
    config = ModelConfig(GADSConfig(), PictureInput(image_size=8))
    sources = [turned_heads.select(slice(0, 30)), turned_heads.select(slice(30, None))]
    batches = TrainingBatches(sources, [3, 1], config, UNCHANGED, 16, 0, shares=4)
    poses = batches(1)["rotation"]
    rows = np.abs(poses - turned_heads["rotation"]).sum((2, 3)).argmin(1)
    assert len(set(rows)) == 16
    assert_array_equal((rows >= 30).reshape(4, 4).sum(1), 1)
    assert_array_equal(replace(batches, rows=slice(8, 16))(1)["rotation"], poses[8:])
