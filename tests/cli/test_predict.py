import json
import shutil
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from fakes import SAMPLE, SAMPLE_YAWS, read_rows, write_video
from numpy.testing import assert_allclose

from hpe_jax.cli import main
from hpe_jax.io.pictures import as_picture, encode_picture


def predict(*arguments):
    return main(["predict", *map(str, arguments)])


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/sub").mkdir(parents=True)
    shutil.copy(SAMPLE, "in/=é a.JPG")
    (tmp_path / "in/sub/wall.png").write_bytes(
        encode_picture(np.zeros((400, 960, 3), "u1"), ".png")
    )
    (tmp_path / "in/notes.txt").write_text("no picture")
    return tmp_path / "in"


def test_a_folder_with_a_broken_file(photos, capsys):
    (photos / "broken.jpg").write_bytes(SAMPLE.read_bytes()[:300])
    for _ in range(2):
        assert predict("in", "--out", "poses.csv", "--draw", "in/drawn", "--style", "cube") == 1
        assert capsys.readouterr().err.count("broken.jpg") == 1
        rows = read_rows(photos.parent / "poses.csv")
        assert [row["file"] for row in rows] == ["in/=é a.JPG"] * 3 + ["in/sub/wall.png"]
    assert_allclose(sorted(float(row["yaw"]) for row in rows[:3]), SAMPLE_YAWS, atol=12)
    assert set(rows[3].values()) == {"in/sub/wall.png", ""}
    assert (as_picture("in/drawn/=é a.JPG") != as_picture(SAMPLE)).any()
    assert not as_picture("in/drawn/sub/wall.png").any()


def test_boxes_from_a_table_and_json_lines_with_positions(photos):
    (photos / "b.csv").write_text(
        "File;X0;Y0;X1;Y1\n=é a.jpg;670;110;850;290,5\n=é a.jpg;110;110;290;290\n"
    )
    assert predict("in", "--boxes", "in/b.csv", "--fov", 20, "--out", "poses.jsonl") == 0
    rows = [json.loads(line) for line in (photos.parent / "poses.jsonl").read_text().splitlines()]
    assert [row["y1"] for row in rows] == [290.5, 290, None]
    assert rows[0]["x_m"] > 0 > rows[1]["x_m"] and abs(rows[1]["yaw"] - SAMPLE_YAWS[0]) < 15


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("in --draw in", "would be overwritten"),
        ("in absent.jpg", "absent.jpg: no such"),
        ("in --model absent", "absent: no such"),
        ("in --model gads-mesh", "gives 68"),
        ("in --model head-detector", "is a detector"),
        ("in --detector compact360", "not a detector"),
        ("in --fov 200", "field of view"),
        ("in --plot a.png", "needs a video"),
        ("in --boxes in/notes.txt", "notes.txt"),
        ("empty.mp4", "empty.mp4: not a video"),
    ],
)
def test_a_failed_start_leaves_the_earlier_result(photos, capsys, flags, message):
    (out := photos.parent / "poses.csv").write_text("earlier")
    (photos.parent / "empty.mp4").touch()
    assert predict(*flags.split(), "--out", out) == 1
    assert message in capsys.readouterr().err
    assert (
        out.read_text() == "earlier" and (photos / "=é a.JPG").read_bytes() == SAMPLE.read_bytes()
    )


def test_a_full_disk_is_one_line(photos, capsys):
    assert predict("in", "--out", "/dev/full") == 1
    assert (
        capsys.readouterr().err == "error: /dev/full: cannot be written (No space left on device)\n"
    )


def test_a_video_is_tracked_drawn_and_plotted(photos):
    times = [0, 0.04, 0.2, 0.24, 0.5]
    write_video("clip.MOV", [as_picture(SAMPLE)] * 4 + [as_picture(SAMPLE) * 0], times)
    assert predict("clip.MOV", "--out", "poses.csv", "--draw", "drawn", "--plot", "plot.png") == 0
    rows = read_rows(photos.parent / "poses.csv")
    assert [row["track"] for row in rows] == ["0", "1", "2"] * 4 + [""]
    assert [float(row["time"]) for row in rows[::3]] == times
    with av.open("drawn/clip.MOV.mp4") as drawn:
        frames = list(drawn.decode())
        assert (drawn.streams.video[0].name, frames[0].format.name) == ("h264", "yuv420p")
    assert_allclose([frame.time for frame in frames], times, atol=1e-3)
    assert as_picture("plot.png").std() > 0


def test_an_interrupted_run_keeps_its_rows_and_its_plot(photos):
    write_video("long.mp4", [as_picture(SAMPLE)[::4, ::4]] * 1500)
    command = "-m hpe_jax predict long.mp4 --out poses.csv --plot plot.png"
    process = subprocess.Popen([sys.executable, *command.split()], stderr=subprocess.PIPE)
    out = photos.parent / "poses.csv"
    while process.poll() is None and not (out.exists() and out.stat().st_size > 2000):
        time.sleep(0.02)
    process.send_signal(2)
    assert process.communicate()[1] == b"interrupted\n" and process.returncode == 130
    assert 6 < len(rows := read_rows(out)) < 4500 and rows[-1]["error_deg"]
    assert (photos.parent / "plot.png").exists()
