import shutil
import tracemalloc

import cv2
import numpy as np
import pytest
from fakes import pose, write_panoptic
from numpy.testing import assert_allclose

from hpe_jax import rotations
from hpe_jax.data.pipeline import load_batch
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.selection import Selection
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.weights import PictureInput
from hpe_jax_datasets import Panoptic

TURNED = pose(25, 10, -5)
ONE = [(TURNED, (30, -10, 0))]


def test_each_camera_gets_its_own_label(tmp_path):
    dataset = open_dataset(f"panoptic:{write_panoptic(tmp_path / 'seq', ONE, [2])}")
    assert dataset["file"].tolist() == [f"seq/hdImgs/00_0{c}/00_0{c}_00000002.jpg" for c in (0, 1)]
    assert_allclose(dataset["rotation"], [TURNED, pose(180) @ TURNED], atol=1e-5)
    assert_allclose(dataset["landmarks"].mean(1)[:, :2], [(220, 100), (100, 100)], atol=1.5)
    fitted = rotations.align(reference_head(), dataset["landmarks"]).rotation
    assert np.degrees(rotations.geodesic_distance(fitted, dataset.seen_rotations())).max() < 1.5


def test_video_frames_are_counted_from_zero(tmp_path):
    dataset = open_dataset(
        f"panoptic:{write_panoptic(tmp_path / 'seq', ONE, [0, 5, 9], video=True)}"
    )
    crops = load_batch(dataset, PictureInput(image_size=8))["images"]
    assert_allclose(crops.mean((1, 2, 3)), [0, 100, 180] * 2, atol=4)


def test_blank_frames_and_heads_out_of_view_are_dropped_and_counted(tmp_path):
    folder = write_panoptic(tmp_path / "seq", [*ONE, (TURNED, (150, 0, 0))], [2])
    cv2.imwrite(
        str(folder / "hdImgs/00_01/00_01_00000002.jpg"),
        np.full((240, 320, 3), (0, 135, 0), np.uint8),
    )
    dataset = open_dataset(f"panoptic:{folder}")
    assert len(dataset) == 1
    assert set(dataset.notes) == {
        "skipped 2 heads in blank frames",
        "skipped 1 heads outside the picture",
    }


def test_a_head_behind_a_head_is_dropped(tmp_path):
    people = [(pose(0), (0, 0, -40)), (pose(30), (0, 0, 40))]
    dataset = open_dataset(f"panoptic:{write_panoptic(tmp_path / 'seq', people, [2])}")
    assert_allclose(dataset["rotation"], [pose(0), pose(210)], atol=1e-5)
    assert dataset.notes == ("skipped 2 heads hidden by someone else",)


def test_a_head_behind_a_body_is_dropped(tmp_path):
    joints = np.zeros((19, 4))
    joints[[0, 2]] = (20, -40, -60, 0.9), (20, 20, -60, 0.9)
    dataset = open_dataset(
        f"panoptic:{write_panoptic(tmp_path / 'seq', ONE, [2], bodies=[joints])}"
    )
    assert [file.split("/")[2] for file in dataset["file"]] == ["00_01"]


def test_memory_is_flat_over_a_video(tmp_path):
    peaks = []
    for length in (3, 30, 300):
        folder = write_panoptic(tmp_path / f"seq{length}", ONE, range(length), video=True)
        tracemalloc.start()
        assert sum(1 for _ in Panoptic(folder, data_dir=tmp_path).samples()) == 2 * length
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    frames_of_one_camera = 300 * 320 * 240 * 3
    assert peaks[2] - peaks[1] < frames_of_one_camera / 4


@pytest.mark.parametrize("name", ["calibration_seq.json", "hdFace3d/faceRecon3D_hd00000002.json"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = write_panoptic(tmp_path / "seq", ONE, video=True) / name
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match=f"{name}: "):
        open_dataset(f"panoptic:{tmp_path}")


def test_a_broken_or_short_video_is_named_and_the_others_are_read(tmp_path):
    broken, short = (write_panoptic(tmp_path / n, ONE, video=True) for n in ("{a}", "b"))
    video = broken / "hdVideos/hd_00_00.mp4"
    video.write_bytes(video.read_bytes()[:200])
    shutil.copy(*(short / f"hdFace3d/faceRecon3D_hd000000{n}.json" for n in ("02", "99")))
    dataset = open_dataset(f"panoptic:{tmp_path}")
    assert len(dataset) == 6
    assert set(dataset.notes) == {
        "{a}/hdVideos/hd_00_00.mp4: not a video, or a damaged one; skipped 2 of its frames",
        *(f"b/hdVideos/hd_00_0{n}.mp4: ends early; skipped 1 of its frames" for n in (0, 1)),
    }


def test_tar_files_read_as_their_folders_do(tmp_path):
    joints = np.zeros((19, 4))
    joints[[0, 2]] = (20, -40, -60, 0.9), (20, 20, -60, 0.9)
    folder = write_panoptic(tmp_path / "seq", ONE, video=True, bodies=[joints])
    expected = open_dataset(f"panoptic:{tmp_path}")
    for name in ("hdFace3d", "hdPose3d_stage1_coco19"):
        shutil.make_archive(folder / name, "tar", folder, name)
        assert open_dataset(f"panoptic:{tmp_path}").digest() == expected.digest()
        shutil.rmtree(folder / name)
    packed = open_dataset(f"panoptic:{tmp_path}")
    assert (len(packed), packed.digest(), packed.notes) == (2, expected.digest(), expected.notes)


def test_a_stride_keeps_the_frames_that_it_divides(tmp_path):
    source = f"panoptic:{write_panoptic(tmp_path / 'seq', ONE, range(2, 9), video=True)}"
    ((every,),), ((thinned,),) = (Selection(frame_stride=n).open(source) for n in (1, 3))
    assert (len(every), [int(file[-12:-4]) for file in thinned["file"]]) == (14, [3, 6, 3, 6])
    with pytest.raises(ValueError, match="--frame-stride does not apply"):
        Selection(frame_stride=3).open("toy")


def test_real_sequences(real_data):
    dataset = open_dataset(f"panoptic:{real_data}/panoptic")
    assert len(dataset) == 182
    assert 0.4 < (dataset.seen_rotations()[:, 2, 2] < 0).mean() < 0.6
    train, test = (
        Selection("panoptic-sequences").split(dataset, train=t).samples for t in (True, False)
    )
    assert (len(set(train["group"])), len(set(test["group"])), len(train) + len(test)) == (
        2,
        1,
        182,
    )
    large = Selection(min_size=320).split(dataset, train=True).samples
    assert 0 < len(large) < 182
    assert (large["box"][:, 2:] - large["box"][:, :2]).max(1).min() >= 320 / 3
