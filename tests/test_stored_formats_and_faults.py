import errno
import json
import shutil
from pathlib import Path

import pytest

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.training.run_folder import FORMAT_VERSION, claim

STORED = Path(__file__).with_name("stored")
# The settings that made the stored runs. Format 1 had no clipping.
RUN = "train gads-68 --data toy --set-width 8 --width 8 --schedule constant --learning-rate 0.01"
RUN += " --clip-norm 0"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "run-1", tmp_path / "run")


def resume(run):
    return main([*RUN.split(), "--steps", "320", "--out", str(run)])


@pytest.mark.parametrize(("version", "geodesic"), [(1, 2.21), (2, 2.19)])
def test_a_model_of_each_format_scores_as_it_did(version, geodesic):
    model = STORED / f"run-{version}/model"
    assert json.loads((model / "config.json").read_text())["format_version"] == version
    assert hpe_jax.evaluate(model, "toy")["geodesic"] == pytest.approx(geodesic, abs=0.05)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_run_of_each_format_goes_on(version, tmp_path, capsys):
    run = shutil.copytree(STORED / f"run-{version}", tmp_path / "run")
    assert resume(run) == 0
    assert "resuming after step 300" in capsys.readouterr().err
    before, after = read_json_lines(run / "metrics.jsonl")[-2:]
    assert after["step"] == 320 and after["loss"] < before["loss"]


@pytest.mark.parametrize("labels", [{"teacher": "new"}, {"landmarks": "built-in (new)"}])
def test_a_run_goes_on_when_the_bundled_model_that_labels_its_data_is_upgraded(run, labels):
    stored = json.loads((run / "recipe.json").read_text())
    (source,) = stored["data"]
    old = {key: value.replace("new", "old") for key, value in labels.items()}
    (run / "recipe.json").write_text(json.dumps(stored | {"data": [source | old]}))
    relabelled = source | labels | {"digest": "other"}
    for data, by_bundled in ((relabelled, False), (relabelled | {"dataset": "other"}, True)):
        with pytest.raises(ValueError, match="different run"):
            claim(WorkingCopy(run, ()), stored | {"data": [data]}, by_bundled)
    claim(WorkingCopy(run, ()), stored | {"data": [relabelled]}, by_bundled=True)
    assert json.loads((run / "recipe.json").read_text())["data"] == [relabelled]


def test_a_run_goes_on_when_an_upgrade_keeps_more_of_its_own_teachers_labels(run):
    stored = json.loads((run / "recipe.json").read_text())
    source = stored["data"][0] | {"teacher": "mine"}
    (run / "recipe.json").write_text(json.dumps(stored | {"data": [source]}))
    more = source | {"digest": "other", "samples": source["samples"] + 5}
    claim(WorkingCopy(run, ()), stored | {"data": [more]})
    assert json.loads((run / "recipe.json").read_text())["data"] == [more]


def test_a_full_disk_leaves_the_run_as_it_was(run, capsys, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    hpe_jax.evaluate(run, "toy")
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    monkeypatch.setattr("os.fsync", full)
    assert resume(run) == 1
    assert "cannot be written (No space left on device)" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_cache_that_cannot_be_written_is_named(tmp_path, capsys, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HPE_CACHE", str(tmp_path / "file/cache"))
    assert main(["eval", "gads-68", "--data", "toy", "--out", str(tmp_path / "out")]) == 1
    assert "set HPE_CACHE" in capsys.readouterr().err
