import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fakes import face, pose, read_rows, write_aflw2000, write_table

from hpe_jax.cli import main
from hpe_jax.io.pictures import as_picture

ROOT = Path(__file__).parents[2]


def hpe(*arguments):
    return main([str(argument) for argument in arguments])


def python(*arguments):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT
    )


def test_train_then_eval_then_fine_tune(tmp_path, capsys):
    run, flags = tmp_path / "run", ["--data", "toy", "--batch-size", 8, "--steps", 2]
    small = "--backbone resnet18 --image-size 32 --pretrained none --precision bfloat16"
    # Only the first block learns, which keeps the compiled step and the checkpoint small.
    small = [
        *small.split(),
        "--frozen",
        "backbone.layer1.1",
        *(f"backbone.layer{n}" for n in "234"),
    ]
    assert hpe("train", "6drepnet", "--out", run, *flags, *small) == 0
    assert hpe("train", "6drepnet", "--out", run, *flags, *small) == 0
    assert "all 2 steps are done" in capsys.readouterr().err
    assert hpe("eval", run, "--data", "toy", "--out", tmp_path / "out") == 0
    assert json.loads((tmp_path / "out/metrics.json").read_text())["count"] == 200
    assert "Error per epoch" in (tmp_path / "out/report.html").read_text()
    assert (
        hpe(
            "train",
            "6drepnet",
            "--out",
            tmp_path / "b",
            *flags,
            "--init",
            run,
            "--backbone",
            "resnet50",
        )
        == 1
    )
    assert "do not fit" in capsys.readouterr().err


def test_a_truncated_picture_is_one_line_from_the_script(tmp_path):
    picture = write_aflw2000(tmp_path / "data") / "image00001.jpg"
    picture.write_bytes(picture.read_bytes()[:900])
    done = python(
        "train.py", "6drepnet", "--data", f"aflw2000:{picture.parent}", "--out", tmp_path / "run"
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"error: {picture}: not a picture, or a truncated one\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trian", "unknown command 'trian'"),
        ("train 7drepnet --data toy --out x", "unknown recipe '7drepnet': choose from 6drepnet"),
        ("train --data toy", "the recipe comes first"),
        ("train gads --data toy", "--out"),
        ("train gads --data toy --out x --backbone resnet18", "--backbone"),
        ("train gads --data toy --out x --heads 5", "5 heads do not divide"),
        ("train gads --data toy --out x --layout 69", "unknown layout"),
        ("train gads --data some/folder --out x", "expected NAME:PATH"),
        (
            "train 6drepnet --data toy --out x --backbone resnet18 --pretrained no.safetensors",
            "no such weights",
        ),
        ("eval absent --data toy --out x", "absent: no such folder"),
        ("eval absent.csv --data toy --out x", "absent.csv: no such file"),
        ("eval gads-68 --data toy --out x --protocol best", "unknown protocol"),
        ("eval gads-68 --data toy --out x --fail-above mea=3", "METRIC=NUMBER"),
        ("eval gads-mesh --data toy --out x", "facemesh:MODEL_FILE"),
        ("predict absent.npy --out x", "absent.npy: no such"),
        ("predict photo.JPG --out x", "photo.JPG: no such"),
        ("preview --data toy --out x.txt", "must end in"),
        ("train gads --data toy --out -", "only a table can go to standard output"),
        ("import a.pth --out -", "only a table can go to standard output"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(
    arguments, message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert hpe(*arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("limits", "status"),
    [("90.6", 0), ("90.4", 3), ("1.1 missed=1", 0), ("0.9 missed=1", 3), ("yaw=3.1 missed=0", 3)],
)
def test_fail_above(tmp_path, limits, status, monkeypatch):
    """One sample has an MAE of 1°, and the other is missed."""
    monkeypatch.setattr("hpe_jax.evaluation.report._CHARTS", ())
    table = write_table(
        tmp_path / "p.csv", ["file", "yaw", "pitch", "roll"], [["image00000.jpg", 13, 5, -3]]
    )
    flags = [
        "--data",
        f"aflw2000:{write_aflw2000(tmp_path / 'a')}",
        "--angles",
        "300w_lp",
        "--out",
        tmp_path,
    ]
    assert hpe("eval", table, *flags, "--fail-above", *limits.split()) == status
    assert (tmp_path / "report.html").exists()


def test_predict_writes_a_row_for_every_frame(tmp_path):
    frames = np.stack([face(pose(yaw)) for yaw in (-120, 0, 45)])
    frames[1, 3] = np.nan
    np.save(tmp_path / "a.npy", frames)
    header = ["file", "frame", "timestamp", *(f"{a}{i}" for i in range(68) for a in "xyz")]
    table = write_table(
        tmp_path / "b.csv", header, [["=1+1", 12345678, 1798909200.125, *frames[2].ravel()]]
    )
    out = tmp_path / "poses.csv"
    assert hpe("predict", tmp_path / "a.npy", table, "--out", out) == 0
    assert out.read_text().startswith(
        "file,frame,time,track,x0,y0,x1,y1,score,yaw,pitch,roll,qw,qx,qy,qz,error_deg\n"
    )
    rows = read_rows(out)
    assert [row["frame"] for row in rows] == ["0", "1", "2", "12345678"]
    assert [row["yaw"] and float(row["yaw"]) for row in rows] == pytest.approx(
        [-120, "", 45, 45], abs=3
    )
    assert (rows[3]["file"], rows[3]["time"]) == ("'=1+1", "1798909200.125")

    before = out.read_text(), table.read_text()
    np.save(tmp_path / "flat.npy", frames[..., :2])
    assert hpe("predict", table, tmp_path / "flat.npy", "--out", out) == 1
    assert hpe("predict", table, "--out", table) == 1
    assert (out.read_text(), table.read_text()) == before


def test_preview_with_augmentation_replaces_only_a_named_file_or_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "preview.png").write_text("somebody's")
    command = ["preview", "--data", "toy", "--count", 5]
    assert hpe(*command) == 1 and path.read_text() == "somebody's"
    assert hpe(*command, "--out", path) == 0
    a = as_picture(path).astype(int)
    assert hpe(*command, "--augment") == 0
    b = as_picture(path)
    assert np.abs(a - b)[40:150, :600].mean() > 10


def test_help_and_prediction_import_no_training_library():
    script = (
        "import sys, hpe_jax.cli; hpe_jax.cli.main(['--help']); assert 'jax' not in sys.modules; "
        "assert not hpe_jax.cli.main(['predict', 'docs/sample.jpg', '--out', '/dev/null']); "
        "heavy = {'grain', 'tensorflow_datasets', 'orbax', 'tensorboardX', 'matplotlib', 'torch'}; "
        "assert not heavy & set(sys.modules)"
    )
    assert python("-c", script).returncode == 0


def test_without_the_dataset_libraries_as_on_windows_only_prediction_runs(tmp_path):
    script = """import sys
sys.modules.update(array_record=None, grain=None, tensorflow_datasets=None)
from hpe_jax.cli import main
print([main([*line.split(), "--out", "out.csv"]) for line in sys.argv[1:]])"""
    np.save(tmp_path / "face.npy", face(pose(20)))
    lines = "predict face.npy", "train gads --data toy", "eval gads-68 --data toy"
    done = subprocess.run(
        [sys.executable, "-c", script, *lines], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("[0, 1, 1]\n")
    assert done.stderr.count("no build for Windows") == 2
