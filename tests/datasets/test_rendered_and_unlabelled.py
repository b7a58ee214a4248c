import shutil
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from fakes import SAMPLE, SAMPLE_CENTRES, write_picture
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.augmentation import UNCHANGED, LocatingAugmentation
from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.data.sources import open_dataset
from hpe_jax.data.teacher import model_labelled
from hpe_jax.geometry.boxes import centre_of, square_at
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.kinds.kind import Draw
from hpe_jax.models.losses import pose_loss
from hpe_jax.weights import load_model
from hpe_jax_datasets import Rendered


def write_scut(root, boxes):
    for folder in ("Annotations", "JPEGImages"):
        (root / folder).mkdir(parents=True)
    shutil.copy(SAMPLE, root / "JPEGImages/PartA_0.jpg")
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(f"<object><bndbox>{edges.format(*box)}</bndbox></object>" for box in boxes)
    (root / "Annotations/PartA_0.xml").write_text(f"<annotation>{objects}</annotation>")
    return f"scut_head:{root}"


HEADS = [(x - 80, y - 90, x + 80, y + 85) for x, y in SAMPLE_CENTRES]


@pytest.fixture(scope="module")
def renders(real_data, tmp_path_factory):
    pytest.importorskip("moderngl")
    folder = tmp_path_factory.mktemp("avatars")
    shutil.copy(real_data / "avatars/White_M_1_Casual.glb", folder)
    return f"rendered:{folder}"


def test_renders_cover_the_sphere_and_show_what_their_labels_say(renders):
    data = with_head_boxes(open_dataset(renders))
    assert len(data) == 168 and set(data["group"]) == {"White_M_1"}
    noses = -data["rotation"][:, :, 2]
    assert (noses.max(0) > 0.8).all() and (noses.min(0) < -0.7).all()
    fitted = rotations.align(reference_head(), data["landmarks"])[0]
    assert np.degrees(rotations.geodesic_distance(fitted, data["rotation"])).mean() < 7
    assert np.abs(centre_of(data["head_box"]) - 96).mean() < 3
    assert hpe_jax.evaluate("compact360", renders)["geodesic"] < 15


# What each version of the builder makes of one avatar. Never change a row: add one.
RENDERS = {
    "1.1.0": {"rotation": -0.486383, "landmarks": 48.8768, "box": -225.3261, "pixels": -107.72},
    "1.2.0": {"rotation": -0.486383, "landmarks": 48.8768, "box": -225.3261, "pixels": -109.07},
}


def test_other_renders_need_another_version_or_caches_would_hide_them(renders):
    data, rng = open_dataset(renders), np.random.default_rng(0)
    made = {name: data[name] for name in ("rotation", "landmarks", "box")}
    # Graphics drivers differ in single pixels.
    made["pixels"] = np.array([picture.mean((0, 1)) for picture in data.stored()[0]])
    # A randomly weighted sum moves by about as much as a typical value does.
    sums = {k: float(np.sum(v * rng.normal(size=v.shape))) / v.size**0.5 for k, v in made.items()}
    for name, tolerance in (
        ("rotation", 1e-5),
        ("landmarks", 1e-3),
        ("box", 1e-3),
        ("pixels", 0.3),
    ):
        known = RENDERS.get(str(Rendered.VERSION), {}).get(name, np.nan)
        assert sums[name] == pytest.approx(known, abs=tolerance), (
            f"raise Rendered.VERSION, and add {sums} to RENDERS"
        )


def test_a_file_that_is_no_avatar_is_named(tmp_path):
    pytest.importorskip("moderngl")
    (tmp_path / "A_F_1_Busi.glb").write_bytes(b"glTF")
    with pytest.raises(ValueError, match=r"A_F_1_Busi\.glb: not a VALID avatar"):
        open_dataset(f"rendered:{tmp_path}")


def test_a_teacher_labels_the_heads_that_it_is_sure_of(tmp_path):
    data = open_dataset(write_scut(tmp_path, [*HEADS, (10, 10, 80, 80), (5, 5, 5, 9)]))
    assert len(data) == 4 and not data.has_poses and "skipped 1 boxes" in data.notes[0]
    labelled = with_head_boxes(model_labelled(data, load_model("compact360")))
    assert labelled.rows.tolist() == [0, 1, 1, 1, 2, 2, 2] and labelled.teacher
    once = labelled.select([0, 1, 4])
    assert_allclose(centre_of(once["head_box"]), SAMPLE_CENTRES, atol=15)
    heads = hpe_jax.load()(SAMPLE, HEADS)
    gaps = rotations.geodesic_distance(once["rotation"], np.array([h.rotation for h in heads]))
    assert np.degrees(gaps).max() < 8


def test_a_teacher_labels_a_profile_whose_box_is_round_its_face(tmp_path):
    (profile,) = hpe_jax.load()(SAMPLE, HEADS[1:2])
    box = square_at(profile.landmarks[17:, :2].mean(0), 90).round().astype(int)
    labelled = model_labelled(open_dataset(write_scut(tmp_path, [box])), load_model("compact360"))
    assert np.degrees(rotations.geodesic_distance(labelled["rotation"][0], profile.rotation)) < 8


def test_a_head_that_the_teacher_doubts_teaches_its_box_and_not_its_pose(tmp_path):
    data, model = (
        open_dataset(write_scut(tmp_path, [*HEADS, (10, 10, 80, 80)])),
        load_model("compact360"),
    )
    doubted = with_head_boxes(model_labelled(data, model, keeps_doubted=True)).select([-1])
    assert_allclose(doubted["head_box"], [(10, 10, 80, 80)])
    how = replace(UNCHANGED, locating=LocatingAugmentation(loose=0, stray=0))
    batch = model.kind.batch(Draw(doubted, how, np.random.default_rng(0)))
    batch = how.finished(batch, model.image_size)
    losses = jax.jit(lambda b: model.kind.losses(model.network, b, partial(pose_loss, "geodesic")))(
        batch
    )
    assert losses["pose"] == losses["landmark"] == losses["likelihood"] == 0
    assert losses["centre"] > 0 and losses["presence"] > 0.1


def test_data_without_poses_is_refused_where_poses_are_needed(tmp_path):
    write_picture(tmp_path / "a.jpg")
    with pytest.raises(ValueError, match="no poses to score"):
        hpe_jax.evaluate("compact360", f"pictures:{tmp_path}")
    with pytest.raises(ValueError, match="--teacher"):
        hpe_jax.train("compact360", f"pictures:{tmp_path}", tmp_path / "run")
    with pytest.raises(ValueError, match="learn from scenes"):
        hpe_jax.train("6drepnet", f"scenes:{tmp_path}", tmp_path / "run")
