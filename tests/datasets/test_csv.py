import os

import numpy as np
import pytest
from fakes import face, pose, write_picture, write_table
from numpy.testing import assert_allclose

from hpe_jax.data.pipeline import load_batch
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.io.pictures import as_picture
from hpe_jax.weights import PictureInput

HEADER = ["file", "yaw", "pitch", "roll", "x0", "y0", "x1", "y1", "person"]


def test_boxes_groups_and_both_conventions(tmp_path):
    write_picture(tmp_path / "photos/a b.png")
    rows = [
        ["photos\\a b.png", 80, 10, 0, 10, 10, 50, 60, "ann"],
        ["photos/a b.png", 0, 0, 0, "", "", "", "", ""],
        ["photos/a b.png", "", "", "", 1, 1, 9, 9, ""],
    ]
    write_table(tmp_path / "labels.csv", HEADER, rows)
    with pytest.raises(ValueError, match="--angles"):
        open_dataset(f"csv:{tmp_path}")
    dataset = open_dataset(f"csv:{tmp_path}", "300w_lp")
    assert_allclose(dataset["rotation"][0], pose(80, 10), atol=1e-6)
    assert dataset["box"].tolist() == [[10, 10, 50, 60], [20, 20, 100, 100]]
    assert dataset["group"].tolist() == ["ann", "photos/a b.png"]
    assert dataset.notes == ("skipped 1 rows without a pose",)
    other = open_dataset(f"csv:{tmp_path}/labels.csv", "yaw_first")
    assert_allclose(other["rotation"][0], pose(80) @ pose(0, 10), atol=1e-6)


def test_landmarks_give_the_box(tmp_path):
    write_picture(tmp_path / "a.jpg")
    points = face(pose(20))
    header = ["file", "qw", "qx", "qy", "qz", *(f"{a}{i}" for i in range(68) for a in "xyz")]
    dataset = open_dataset(
        f"csv:{write_table(tmp_path / 't.csv', header, [['a.jpg', 1, 0, 0, 0, *points.ravel()]])}"
    )
    assert_allclose(dataset["landmarks"][0], points, atol=1e-4)
    assert_allclose(dataset["box"][0], [*points.min(0)[:2], *points.max(0)[:2]], atol=1e-4)


@pytest.mark.parametrize("box", [(2100, 900, 2200, 1020), (300, 200, 1400, 1500)])
def test_a_stored_patch_gives_the_crop_of_the_whole_picture(tmp_path, box):
    picture = as_picture(write_picture(tmp_path / "a.jpg", (3000, 2000)))
    table = write_table(tmp_path / "t.csv", HEADER[:8], [["a.jpg", 0, 0, 0, *box]])
    wanted = PictureInput(image_size=32)
    stored = load_batch(open_dataset(f"csv:{table}", "300w_lp"), wanted)["images"][0]
    direct = warp(picture, crop_transform(*wanted.crop_rule.squares(np.array(box, float)), 32), 32)
    assert np.median(np.abs(stored.astype(int) - direct)) <= 1


def test_yolos_boxes_and_a_name_that_is_not_utf_8(tmp_path):
    write_picture(tmp_path / "a.png", (200, 100)).rename(tmp_path / os.fsdecode(b"caf\xe9.png"))
    (tmp_path / "t.csv").write_bytes(
        b"file,yaw,pitch,roll,x_center,y_center,width,height\ncaf\xe9.png,9,0,0,.25,.35,.1,.3\n"
    )
    dataset = open_dataset(f"csv:{tmp_path}", "300w_lp")
    assert_allclose(dataset["box"], [[40, 20, 60, 50]])
    assert dataset.read_original(dataset["file"][0]).shape == (100, 200, 3)
    unlabelled = open_dataset(f"pictures:{tmp_path}")
    assert unlabelled["file"].tolist() == [os.fsdecode(b"caf\xe9.png")] and unlabelled.digest()


def test_a_changed_picture_is_noticed_and_a_missing_box_is_pointed_out(tmp_path, capsys):
    table = write_table(tmp_path / "t.csv", HEADER[:4], [["a.png", 0, 0, 0]])
    for seed in (1, 2):
        picture = as_picture(write_picture(tmp_path / "a.png", seed=seed))
        stored = open_dataset(f"csv:{table}", "300w_lp").read_picture(0)
        assert np.abs(stored.astype(int) - picture).mean() < 4
        assert "has no box, x0, y0, x1, y1, among file, yaw" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["b.jpg", 0, 0, 0], "no picture at"),
        (["a.jpg", 5, 0, 0], "a duplicate row"),
        (["a.jpg", 0, 0, 0, 500, 0, 600, 50], "the box is not in the picture"),
        (["a.jpg", 0, 0, 0, 0.2, 0.2, 0.6, 0.7], "the box .* in pixels"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    write_picture(tmp_path / "a.jpg")
    table = write_table(tmp_path / "t.csv", HEADER, [["a.jpg", 0, 0, 0], row])
    with pytest.raises((ValueError, OSError), match=f"line 3: {message}"):
        open_dataset(f"csv:{table}", "300w_lp")
