import shutil

import numpy as np
import pytest
from fakes import BIWI_CAMERA_TURN, biwi_pose, write_biwi, write_table
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from hpe_jax import rotations
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.pose_tables import ANGLES, read_pose_table
from hpe_jax_datasets import Biwi


def test_labels_are_in_the_colour_cameras_frame(tmp_path):
    dataset = open_dataset(f"biwi:{write_biwi(tmp_path, [7])}")
    assert dataset["file"].tolist() == ["07/frame_00003_rgb.png", "07/frame_00004_rgb.png"]
    assert_allclose(dataset["rotation"][1], BIWI_CAMERA_TURN @ biwi_pose(7, 4), atol=1e-5)
    centre = BIWI_CAMERA_TURN @ (100, -50, 900) + (-25, 0, 0)
    assert_allclose(
        dataset["box"][0].reshape(2, 2).mean(0),
        130 * centre[:2] / centre[2] + (80.5, 60.5),
        atol=1e-2,
    )
    assert_allclose(dataset["ray"][0, :, 2], centre / np.linalg.norm(centre), atol=1e-5)


def test_binary_poses_equal_text_ones(tmp_path):
    expected = open_dataset(f"biwi:{write_biwi(tmp_path, [20])}")
    for frame in (3, 4):
        text = tmp_path / f"hpdb/20/frame_{frame:05}_pose.txt"
        c, b, a = Rotation.from_matrix(biwi_pose(20, frame)).as_euler("ZYX", degrees=True)
        np.array([100, -50, 900, a, b, c], "<f4").tofile(text.with_suffix(".bin"))
        text.unlink()
    assert_allclose(open_dataset(f"biwi:{tmp_path}")["rotation"], expected["rotation"], atol=1e-5)


@pytest.mark.parametrize("name", ["frame_00004_pose.txt", "rgb.cal"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = write_biwi(tmp_path, [1]) / "hpdb/01" / name
    path.write_text(path.read_text()[:40])
    with pytest.raises(ValueError, match=f"{name}: should hold"):
        open_dataset(f"biwi:{tmp_path}")


def test_the_makers_tgz_reads_as_the_folder_alone_or_in_one(tmp_path):
    expected = open_dataset(f"biwi:{write_biwi(tmp_path / 'a', [1, 2])}")
    archive = shutil.move(
        shutil.make_archive(tmp_path / "b", "gztar", tmp_path / "a"),
        tmp_path / "a/kinect_head_pose_db.tgz",
    )
    (tmp_path / "a/hpdb").rename(tmp_path / "a/unpacked")
    assert open_dataset(f"biwi:{tmp_path / 'a'}").digest() == expected.digest()
    shutil.rmtree(tmp_path / "a/unpacked")
    for source in (archive, tmp_path / "a"):
        dataset = open_dataset(f"biwi:{source}")
        assert dataset.digest() == expected.digest()
        assert dataset.original(3).shape == (120, 160, 3)


def test_the_70_30_split_shares_no_person(tmp_path):
    dataset = open_dataset(f"biwi:{write_biwi(tmp_path)}")
    train, test = (Selection("biwi-70-30").split(dataset, train=t).samples for t in (True, False))
    assert (len(train), len(test), len(set(dataset["group"]))) == (32, 16, 20)
    assert not set(train["group"]) & set(test["group"])


def test_the_subset_takes_the_lists_frames_and_boxes_uncalibrated(tmp_path):
    dataset = open_dataset(f"biwi:{write_biwi(tmp_path / 'biwi', [1, 2])}")
    with pytest.raises(ValueError, match="--frame-list"):
        Selection("biwi-subset").split(dataset, train=False)
    rows = [
        [f"kinect_head_pose_db/{video}/frame_00004_rgb.png", 60, 30, 110, 80]
        for video in ("02", "03")
    ]
    listed = write_table(tmp_path / "list.csv", ["image", "tl_x", "tl_y", "br_x", "br_y"], rows)
    samples = Selection("biwi-subset", frame_list=str(listed)).split(dataset, train=False).samples
    assert samples["box"].tolist() == [[60, 30, 110, 80]]
    assert_allclose(samples.seen_rotations()[0], biwi_pose(2, 4), atol=1e-5)
    assert samples.notes == ("lacks 1 of the 2 listed frames",)


def test_real_frames(real_data):
    dataset = open_dataset(f"biwi:{real_data}/biwi")
    selection = Selection("biwi-subset", frame_list=f"{real_data}/biwi/biwi_ann.txt.gz")
    listed = selection.split(dataset, train=False).samples
    assert len(dataset) == len(listed) == 3
    assert (dataset["box"][:, :2] > listed["box"][:, :2]).all()
    assert (dataset["box"][:, 2:] < listed["box"][:, 2:]).all()
    assert "no rgb.cal" in dataset.notes[0]


def test_real_labels_match_the_published_list_on_all_its_frames(real_data, tmp_path):
    table = read_pose_table(real_data / "biwi/biwi_ann.txt.gz")
    builder = Biwi(real_data / "biwi", data_dir=tmp_path)
    poses = [builder.depth_camera_pose(file.partition("/")[2]) for file in table.text("file")]
    assert len(poses) == 13_219
    # The makers' archive has no _pose.bin for the very first frame.
    assert [number for number, pose in enumerate(poses) if pose is None] == [0]
    ours = rotations.matrix_to_euler(
        np.array([pose[0] for pose in poses[1:]]), "300w_lp", frontal=True
    )
    # The list's yaw has the other sign.
    assert_allclose(ours, table.numbers(ANGLES)[1:] * (-1, 1, 1), atol=0.01)
