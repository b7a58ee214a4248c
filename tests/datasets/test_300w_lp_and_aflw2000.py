import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds
from fakes import face, pose, write_300w_lp, write_aflw2000
from numpy.testing import assert_allclose

from hpe_jax import rotations
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.face68 import reference_head
from hpe_jax.io.cache import cache_folder
from hpe_jax.io.tree import Tree
from hpe_jax_datasets import Aflw2000
from hpe_jax_datasets.the300w_lp import photo_of


def fit_error_deg(dataset):
    fit = rotations.align(reference_head(), dataset["landmarks"]).rotation
    return np.degrees(rotations.geodesic_distance(fit, dataset["rotation"]))


def test_300w_lp_gets_true_depth_in_flipped_folders_too(tmp_path):
    dataset = open_dataset(f"300w_lp:{write_300w_lp(tmp_path)}")
    assert len(dataset) == 18
    assert fit_error_deg(dataset).max() < 0.01
    flipped = dataset.select(dataset["file"] == "AFW_Flip/AFW_2 _1_1.jpg")
    assert_allclose(flipped["landmarks"][0], face(pose(-40, 10, -2), centre=(71, 60, 0)), atol=1e-3)


def test_processes_prepare_what_threads_do(tmp_path, monkeypatch):
    expected = open_dataset(f"300w_lp:{write_300w_lp(tmp_path / 'a')}")
    monkeypatch.setattr("hpe_jax_datasets.the300w_lp._MANY_FACES", 0)
    archive = shutil.make_archive(str(tmp_path / "b"), "zip", tmp_path / "a")
    assert open_dataset(f"300w_lp:{archive}").identity == expected.identity


def test_validation_takes_whole_photos(tmp_path):
    kept, held = open_dataset(f"300w_lp:{write_300w_lp(tmp_path)}").split_by_group(0.05)
    assert (len(kept), len(held), len(set(held["group"]))) == (12, 6, 1)


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("AFW_134212_2_11.jpg", "AFW_134212"),
        ("IBUG_image_092 _01_3.jpg", "IBUG_image_092"),
        ("LFPW_image_test_0001_0.jpg", "LFPW_image_test_0001"),
    ],
)
def test_photo_names(name, photo):
    assert photo_of(name) == photo


def test_views_without_points_are_skipped_and_counted_every_time(tmp_path, capsys):
    write_300w_lp(tmp_path)
    for view in (0, 1):
        (tmp_path / f"landmarks/AFW/AFW_1 _1_{view}_pts.mat").unlink()
    for _ in range(2):
        dataset = open_dataset(f"300w_lp:{tmp_path}")
        assert "skipped 4 views" in capsys.readouterr().err
    assert len(dataset) == 14
    assert np.isnan(dataset["landmarks"][:, 0, 2]).sum() == 2, "one view cannot give depth"


@pytest.mark.parametrize(
    ("name", "write"), [("300w_lp", write_300w_lp), ("aflw2000", write_aflw2000)]
)
def test_a_zip_with_hidden_files_reads_as_the_folder(tmp_path, name, write):
    folder = write(tmp_path / "packed" / "Data Set")
    expected = open_dataset(f"{name}:{folder}")
    picture = next(folder.rglob("*.jpg"))
    picture.with_name(f"._{picture.name}").write_text("resource fork")
    picture.rename(picture.with_suffix(".JPG"))
    archive = shutil.make_archive(str(tmp_path / "data"), "zip", tmp_path / "packed")
    dataset = open_dataset(f"{name}:{archive}")
    assert [file.lower() for file in dataset["file"]] == [file.lower() for file in expected["file"]]
    assert_allclose(dataset["landmarks"], expected["landmarks"])
    assert_allclose(dataset.read_picture(1), expected.read_picture(1))


def test_aflw2000_as_a_plain_tfds_dataset(tmp_path):
    builder = Aflw2000(write_aflw2000(tmp_path / "a"), data_dir=tmp_path / "tfds")
    builder.prepare()
    records = tfds.builder_from_directory(builder.data_path).as_data_source("samples")
    assert [record["in_benchmark"] for record in records] == [True, True, False]
    assert records[1]["image"].shape == (120, 120, 3)
    assert_allclose(records[1]["rotation"], pose(-60, 20, 15), atol=1e-6)
    assert_allclose(records[1]["landmarks"], face(pose(-60, 20, 15)), atol=1e-4)
    assert_allclose(records[1]["published_box"], [-1, -1, 80, 90])


def test_changed_files_are_noticed(tmp_path):
    for yaw in (10, 20):
        dataset = open_dataset(f"aflw2000:{write_aflw2000(tmp_path, [(yaw, 0, 0)])}")
        assert_allclose(dataset["rotation"][0], pose(yaw), atol=1e-6)


@pytest.mark.parametrize("name", ["image00002.mat", "image00002.jpg"])
@pytest.mark.parametrize("keep", [None, 0, 0.1, 0.9])
def test_a_bad_file_is_named_and_nothing_looks_finished(tmp_path, name, keep):
    path = write_aflw2000(tmp_path) / name
    content = path.read_bytes()
    path.unlink() if keep is None else path.write_bytes(content[: int(keep * len(content))])
    with pytest.raises((ValueError, OSError), match=f"{name}: .*(missing|truncated)"):
        open_dataset(f"aflw2000:{tmp_path}")
    prepared = cache_folder() / f"datasets/aflw2000-{Tree(tmp_path).fingerprint()}"
    assert prepared.with_suffix(".lock").parent.exists()
    assert not list(prepared.rglob("*.json"))


@pytest.mark.parametrize("name", ["300w_lp", "aflw2000", "biwi", "panoptic", "csv"])
def test_a_wrong_folder(tmp_path, name):
    with pytest.raises(ValueError, match=tmp_path.name):
        open_dataset(f"{name}:{tmp_path}")
    with pytest.raises(FileNotFoundError, match="absent: no such"):
        open_dataset(f"{name}:{tmp_path}/absent")


def test_real_aflw2000(real_data):
    dataset = open_dataset(f"aflw2000:{real_data}/AFLW2000")
    assert (len(dataset), dataset["in_benchmark"].sum()) == (2000, 1969)
    assert_allclose(dataset["rotation"][0], pose(1.044, -22.874, 4.909), atol=1e-4)
    assert fit_error_deg(dataset)[dataset["in_benchmark"]].mean() < 2


def test_real_300w_lp(real_data):
    dataset = open_dataset(f"300w_lp:{real_data}/300W_LP")
    assert (dataset.where("file", lambda file: file.startswith("AFW/"))).sum() == 802
    assert fit_error_deg(dataset).mean() < 2.5
