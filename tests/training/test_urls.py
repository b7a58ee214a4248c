"""Runs, models, datasets and the cache at URLs."""

import json
import shutil
from pathlib import Path

import pytest
from buckets import Bucket, url
from fakes import SAMPLE, pose, write_aflw2000, write_picture, write_table
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.data.sources import open_dataset
from hpe_jax.io.cache import cached_array
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.urls import as_path, url_of

STORED = Path(__file__).parents[1] / "stored/run-1"
# The settings that made the stored run.
RUN = "train gads-68 --data toy --set-width 8 --width 8 --schedule constant --learning-rate 0.01"


@pytest.fixture(autouse=True)
def nothing_is_written_beside_the_command(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    yield
    assert not any(here.iterdir())


@pytest.fixture
def move_to_a_new_machine(tmp_path, monkeypatch):
    """With nothing but a cache in a bucket."""
    monkeypatch.setenv("HPE_CACHE", url(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "disk"))
    return lambda: shutil.rmtree(tmp_path / "disk")


def test_spellings():
    assert url_of(Path("memory://runs/a/")) == url_of("memory://runs/a/") == "memory://runs/a"
    assert not any(map(url_of, ("runs/a", "C:/runs", "file:///runs", "./memory:/a", "a:b")))
    for name in (
        Path("/my runs/é").as_uri(),
        "file://localhost/my runs/é",
        Path("file:///my runs/é"),
    ):
        assert as_path(name) == Path("/my runs/é")


def test_a_run_in_a_bucket_outlives_a_broken_upload(tmp_path, monkeypatch, capsys):
    run, put = shutil.copytree(STORED, tmp_path / "run"), Bucket.put_file
    command = [*RUN.split(), "--steps", "330", "--checkpoint-every", "10", "--out", url(run)]

    def failing(self, source, target):
        if target.endswith("320/default/manifest.ocdbt"):
            raise ConnectionResetError("the line went dead")
        put(self, source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Bucket, "put_file", failing)
        assert main(command) == 1
    assert f"{url(run)}: cannot be reached (ConnectionResetError" in capsys.readouterr().err
    assert main(command) == 0
    assert "resuming after step 310" in capsys.readouterr().err
    kept = {
        path.relative_to(run).parts[1] for path in run.glob("checkpoints/**/*") if path.is_file()
    }
    assert kept == {"320", "330"}
    assert [row["step"] for row in read_json_lines(run / "metrics.jsonl")] == [300, 310, 320, 330]
    assert any((run / "tensorboard").iterdir())
    assert main([*command, "--seed", "1"]) == 1
    assert f"{url(run)}: holds a different run" in capsys.readouterr().err


@pytest.mark.parametrize("spell", [url, Path.as_uri])
def test_a_model_is_read_and_results_are_written(tmp_path, spell):
    out = tmp_path / "my results"
    command = ["eval", spell(STORED), "--data", "toy", "--out", spell(out)]
    assert main(command) == 0
    scores = json.loads((out / "metrics.json").read_text())
    assert scores["geodesic"] == pytest.approx(2.21, abs=0.05)
    table = hpe_jax.evaluate(spell(out / "predictions.csv"), "toy")
    assert table["geodesic"] == pytest.approx(scores["geodesic"], abs=0.01)
    (out / "metrics.json").write_text("mine")
    assert main(command) == 1 and (out / "metrics.json").read_text() == "mine"


def test_a_dataset_is_prepared_once_for_all_machines(tmp_path, move_to_a_new_machine, capsys):
    for yaw in (10, 20):
        source = f"aflw2000:{url(write_aflw2000(tmp_path / 'raw', [(yaw, 0, 0)]))}"
        assert_allclose(open_dataset(source)["rotation"][0], pose(yaw), atol=1e-6)
    shutil.rmtree(tmp_path / "raw")
    move_to_a_new_machine()
    dataset = open_dataset(source)
    assert_allclose(dataset["rotation"][0], pose(20), atol=1e-6)
    assert dataset.read_picture(0).shape == (120, 120, 3)
    assert "its files are gone" in capsys.readouterr().err


def test_labels_are_made_once_for_all_machines(move_to_a_new_machine):
    for made in ([1], [2]):
        assert cached_array("labels", "key", made.copy).tolist() == [1]
        move_to_a_new_machine()


def test_a_table_of_pictures_is_given_by_its_folder(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    write_picture(folder / "a.jpg")
    write_table(folder / "t.csv", ["file", "qw", "qx", "qy", "qz"], [["a.jpg", 1, 0, 0, 0]])
    assert open_dataset(f"csv:{url(folder)}").original(0).shape == (120, 120, 3)
    with pytest.raises(ValueError, match="give the folder"):
        open_dataset(f"csv:{url(folder / 't.csv')}")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval memory://absent --data toy --out o", "memory://absent: no such folder"),
        ("eval gads-68 --data biwi:memory://absent --out o", "memory://absent: no such folder"),
        ("train gads --data toy --out nowhere://a", "Protocol not known: nowhere"),
        ("predict a.jpg --out - --draw memory://drawn", "only --out may be a URL"),
    ],
)
def test_a_wrong_url_is_named(arguments, message, capsys):
    assert main([str(SAMPLE) if word == "a.jpg" else word for word in arguments.split()]) == 1
    assert message in capsys.readouterr().err
