from dataclasses import replace
from unittest.mock import Mock

import jax
import numpy as np
import pytest
from fakes import SAMPLE, SAMPLE_CENTRES, SAMPLE_YAWS, face, pose, write_picture, write_table
from numpy.testing import assert_allclose, assert_array_equal

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.occluders import hair
from hpe_jax.data.resident import shelve
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.protocols import PROTOCOLS, Split
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.geometry.head_box import HEAD_CENTRE, HEAD_SIDE
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.pose_tables import BOX, QUATERNION
from hpe_jax.kinds.kind import Draw
from hpe_jax.kinds.whole_head import disagreement
from hpe_jax.training import RECIPES
from hpe_jax.training.plan import Plan
from hpe_jax.training.run_splits import hold_out
from hpe_jax.weights import ModelConfig, load_model


def batch_of(name, samples, rows=slice(None), scenes=(), **settings):
    recipe = RECIPES[name].replace(**settings)
    draw = Draw(samples, recipe.augmentation, np.random.default_rng(0), rows, scenes)
    return ModelConfig(recipe.network, recipe.picture).kind.batch(draw)


def images_of(name, batch, resident=None, **settings):
    recipe = RECIPES[name].replace(**settings)
    finished = jax.jit(recipe.augmentation.finished, static_argnums=1)
    return np.array(finished(batch, recipe.picture.image_size, resident)["images"], float)


@pytest.fixture(scope="module")
def toy():
    return with_head_boxes(open_dataset("toy")).select(slice(100))


def test_the_labels_of_a_reading_agree_with_each_other_after_any_crop(toy):
    batch = batch_of("compact360", toy, loose=0.5, stray=0.3)
    heads = {
        name: values[batch["is_head"] == 1] for name, values in batch.items() if name != "crops"
    }
    assert 60 < len(heads["side"]) < 95
    turned = (reference_head() - HEAD_CENTRE) @ heads["rotation"].mT
    points = heads["centre"][:, None] + turned[..., :2] * heads["side"][:, None, None] / HEAD_SIDE
    assert (np.abs(points - heads["points"][..., :2]).max((1, 2)) < 0.04 * heads["side"]).all()


def test_twins_show_one_head_and_only_their_disagreement_costs(toy):
    batch = batch_of("compact360", toy, paired=1, loose=0.25)
    twins = np.arange(100) + batch["to_twin"].astype(int)
    is_paired = twins != np.arange(100)
    assert 50 < is_paired.sum() < 90 and (twins[twins] == np.arange(100)).all()
    # No crop changes how far the nose points from the camera.
    assert_allclose(batch["rotation"][twins, 2, 2], batch["rotation"][:, 2, 2], atol=1e-5)
    assert (batch["is_mirrored"] != batch["is_mirrored"][twins]).any()
    same_mistake = np.array([pose(20 - 40 * m, 5, 10 - 20 * m) for m in batch["is_mirrored"]])
    assert disagreement(batch["rotation"] @ same_mistake, batch).max() < 1e-3
    wobble = np.array([pose(0, 3 * np.sign(step)) for step in batch["to_twin"]])
    costs = disagreement(batch["rotation"] @ wobble, batch)
    assert_allclose(np.degrees(costs), 6 * is_paired, atol=0.01)


def test_close_crops_are_upright_and_hold_the_whole_face(toy):
    turned = toy.with_column("rotation", (pose(0, 0, 100) @ toy["rotation"]).astype(np.float32))
    still = {"rotate": 0, "zoom": 0, "shift": 0, "loose": 0, "stray": 0}
    down = batch_of("large360", turned, **still)["rotation"][:, :2, 1]
    assert np.degrees(np.abs(np.arctan2(*down.T))).max() < 15.01
    batch = batch_of("large360", toy, **still)
    is_front, is_back = batch["rotation"][:, 2, 2] > 0.3, batch["rotation"][:, 2, 2] < -0.6
    assert np.abs(batch["points"][is_front, :, :2]).max() < 0.5
    assert_allclose(batch["side"][is_front], 1 / 0.92, rtol=1e-4)
    assert_allclose(batch["side"][is_back], 1 / 1.3, rtol=1e-4)


@pytest.mark.parametrize(("name", "hidden", "seen"), [("masks", 57, 37), ("sunglasses", 37, 57)])
def test_masks_and_sunglasses_cover_their_part_of_a_face(toy, name, hidden, seen):
    frontal = toy.select(toy["rotation"][:, 2, 2] > 0.9)
    plain = {"loose": 0, "stray": 0, "masks": 0, "sunglasses": 0, "hands": 0}
    plain |= dict.fromkeys(vars(RECIPES["large360"].photometric), 0)
    bare, covered = (batch_of("large360", frontal, **plain | {name: p}) for p in (0, 1))
    x, y = (112 * (bare["points"][..., :2] + 0.5)).astype(int).T
    before, after = (images_of("large360", batch, **plain) for batch in (bare, covered))
    differs = (before != after).any(-1)[np.arange(len(frontal)), y, x]
    assert differs[hidden].all() and not differs[seen].any()


@pytest.mark.parametrize("yaw", [-60, -30, 30, 60])
def test_hair_covers_the_nearer_cheek_and_not_the_nose(yaw):
    points, rng = face(pose(yaw)), np.random.default_rng(0)
    near = min(points[[1, 15]], key=lambda point: point[2])
    x, y = np.array([near, points[30]]).astype(int).T[:2]
    grey = jax.numpy.full((120, 120, 3), 100.0)
    for _ in range(10):
        differs = (hair(points, rng).painted_on(grey) != grey).any(-1)
        assert differs[y, x].tolist() == [True, False]


def test_the_detectors_cells_lie_on_the_heads(toy):
    # White pictures of exactly the heads' boxes.
    boxes = np.tile([0.0, 0, 64, 64], (100, 1))
    # Each has a neighbour, who is outside the part that is stored.
    both = np.stack([boxes, boxes + 70], 1)
    white = toy.with_column("head_box", boxes).with_column(
        "all_heads", np.array([*both, None], object)[:-1]
    )
    white = replace(white, read_picture=lambda _: np.full((64, 64, 3), 255, np.uint8))
    bare = {"masks": 0, "sunglasses": 0, "hands": 0, "image_size": 80}
    bare |= dict.fromkeys(vars(RECIPES["head-detector"].photometric), 0)
    batch = batch_of("head-detector", white, rotate=0, shift=0.15, **bare)
    images = images_of("head-detector", batch, **bare)
    rows, *cell = np.nonzero(batch["on_head"])
    assert len(set(rows)) > 80
    for row, centre, side in zip(
        rows, batch["centre"][rows, *cell], batch["side"][rows, *cell], strict=True
    ):
        image = images[row, ..., 0]
        y, x = np.nonzero(image > (image.min() + image.max()) / 2)
        assert_allclose([x.mean() + 0.5, y.mean() + 0.5, len(x) ** 0.5], [*centre, side], atol=1.5)


@pytest.mark.parametrize("name", ["compact360", "large360", "head-detector", "head-verifier"])
def test_a_host_gets_its_rows_of_the_whole_batch(toy, name):
    whole, part = (batch_of(name, toy, rows, [toy]) for rows in (slice(None), slice(30, 60)))
    jax.tree.map(lambda a, b: assert_array_equal(a[30:60], b), whole, part)


@pytest.mark.parametrize("name", ["compact360", "head-detector"])
def test_the_device_cuts_the_crops_that_the_host_does(toy, name):
    # Out of order and with repeats, as a teacher leaves them.
    samples = toy.select(np.arange(40)[::-1] // 2 * 3)
    (shelved,), pages = shelve([samples])
    plain = dict.fromkeys([*vars(RECIPES[name].photometric), *vars(RECIPES[name].occluders)], 0)
    host, device = (
        images_of(name, batch_of(name, each, scenes=[each], **plain), pages, **plain)
        for each in (samples, shelved)
    )
    gaps = np.abs(host - device).mean((1, 2, 3))
    # A halving's grid and a picture's edge may fall elsewhere.
    assert gaps.mean() < 1 and gaps.max() < 3
    assert np.abs(host - np.roll(device, 1, 2)).mean() > 1.5 * gaps.mean()


def test_pictures_in_memory_are_decoded_once_and_give_the_same_batches(toy):
    read = Mock(wraps=toy.read_picture)
    splits = hold_out([Split(replace(toy, read_picture=read), PROTOCOLS["all"])], 0, None, ())

    def batches_from(place):
        recipe = RECIPES["6drepnet"].replace(keep_pictures=place, image_size=32)
        batches, _ = Plan(recipe, splits).batches(ModelConfig(recipe.network, recipe.picture))
        return [batches(step) for step in range(8)]

    kept = batches_from("memory")
    assert read.call_count == len(toy)
    jax.tree.map(assert_array_equal, kept, batches_from("host"))
    assert read.call_count > 2 * len(toy)


def test_the_detector_is_not_taught_that_an_unlabelled_neighbour_is_no_head(toy):
    some, every = (
        batch_of("head-detector", replace(toy, has_head_boxes=is_complete))
        for is_complete in (False, True)
    )
    assert_array_equal(some["on_head"], every["on_head"])
    assert (some["counts"] <= every["counts"]).all()
    assert some["counts"].mean() < 0.7 < every["counts"].mean()


def test_the_detector_learns(tmp_path):
    write_picture(tmp_path / "scenes/a.jpg")
    data = ["toy", f"scenes:{tmp_path / 'scenes'}"]
    hpe_jax.train(
        "head-detector", data, tmp_path / "run", width=8, steps=100, batch_size=16, log_every=25
    )
    losses = [row["loss"] for row in read_json_lines(tmp_path / "run/metrics.jsonl")]
    assert losses[-1] < 0.7 * losses[0]
    assert hpe_jax.load(detector=tmp_path / "run")(np.zeros((96, 96, 3), np.uint8)) == []


@pytest.mark.parametrize(("has_heads", "side"), [(True, 104), (False, 40)])
def test_the_verifier_sees_a_head_and_a_false_find_at_one_size(toy, has_heads, side):
    picture = np.zeros((104, 104, 3), np.uint8)
    picture[52 - side // 2 : 52 + side // 2, 52 - side // 2 : 52 + side // 2] = 255
    samples = toy.with_column("head_box", np.tile([0.0, 0, 104, 104], (100, 1)))
    samples = replace(samples, read_picture=lambda _: picture, has_heads=has_heads)
    batch = batch_of("head-verifier", samples, rotate=0, zoom=0, shift=0, stray=0)
    assert (batch["is_head"] == has_heads).all()
    is_quarter = abs((batch["crops"]["pixels"] > 127).mean((1, 2, 3)) - 1 / 4) < 0.02
    # A few scenes are shown whole.
    assert is_quarter.all() if has_heads else 0.65 < is_quarter.mean() < 1


def test_the_verifier_learns_a_crop_beside_a_head_as_none(toy):
    still = {"rotate": 0, "zoom": 0, "shift": 0, "flip": 0, "upturned": 0}
    plain, mixed = (batch_of("head-verifier", toy, stray=share, **still) for share in (0, 0.5))
    is_same = (plain["crops"]["pixels"] == mixed["crops"]["pixels"]).all((1, 2, 3))
    assert_array_equal(mixed["is_head"], is_same)
    assert 20 < is_same.sum() < 90


def test_fine_tuning_learns_new_labels_and_leaves_frozen_layers(tmp_path):
    # This user's neutral pose is 15° from ours.
    true = np.array([pose(yaw) @ pose(0, 15) for yaw in SAMPLE_YAWS])
    rows = [
        [SAMPLE, *wxyz, x - 60, y - 40, x + 60, y + 80]
        for wxyz, (x, y) in zip(
            rotations.matrix_to_quaternion(true).tolist(), SAMPLE_CENTRES, strict=True
        )
    ]
    table = write_table(tmp_path / "mine.csv", ["file", *QUATERNION, *BOX], rows)
    settings = {"steps": 30, "batch_size": 8, "learning_rate": 4e-4}
    settings["frozen"] = ["backbone.conv1", "backbone.layer1", "head.bias"]
    tuned = hpe_jax.train(
        "compact360", f"csv:{table}", tmp_path / "run", init="compact360", **settings
    )
    before, after = (
        hpe_jax.evaluate(m, f"csv:{table}", detect=True) for m in ("compact360", tuned)
    )
    assert after["missed"] == 0 and after["geodesic"] < 0.8 * before["geodesic"]
    first = load_model("compact360").tensors
    for name in ("backbone.conv1.kernel", "backbone.layer1.0.bn1.mean", "head.bias"):
        assert_allclose(tuned.tensors[name], first[name], rtol=1e-6)
