import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
from fakes import SAMPLE, SAMPLE_YAWS, face, pose, read_rows, write_table, write_video
from numpy.testing import assert_allclose
from PIL import Image

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.inference.files.inputs import expand
from hpe_jax.inference.posing.from_landmarks import read_clouds
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.video import timed_frames
from hpe_jax.weights.folder import load_config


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
        ("in --model head-verifier", "is a verifier"),
        ("in --detector head-verifier", "not a detector"),
        ("in --verifier head-detector", "not a verifier"),
        ("in --fov 200", "field of view"),
        ("in --plot a.png", "needs a video"),
        ("in --boxes in/notes.txt", "notes.txt"),
        ("in --summary tracks.csv", "need a video"),
        ("empty.mp4 --summary empty.mp4", "--summary is a table"),
        ("empty.mp4 --plot a.jpg", "or a folder"),
        ("in --network fakes:TinyNet", "needs --model"),
        ("in/notes.txt --landmarks", "for pictures and videos"),
        ("in --stride 2", "are for videos"),
        ("empty.mp4 --start 2 --end 1", "--start < --end"),
        ("in/notes.txt --fov 90", "not used for landmark files"),
        ("in/sub/wall.png --draw album", "album/wall.png: is in the way"),
        ("in --draw -", "only a table can go"),
        ("empty.mp4", "empty.mp4: not a video"),
    ],
)
def test_a_failed_start_leaves_the_earlier_result(photos, capsys, flags, message):
    (out := photos.parent / "poses.csv").write_text("earlier")
    (photos.parent / "empty.mp4").touch()
    shutil.copytree("in/sub", "album")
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


def test_a_run_on_standard_input_is_terminated_and_keeps_rows_video_and_plot(photos):
    write_video("long.mkv", [as_picture(SAMPLE)[::4, ::4]] * 400)
    command = "-m hpe_jax predict - --out poses.csv --plot plot.png --draw drawn"
    process = subprocess.Popen(
        [sys.executable, *command.split()], stdin=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdin.write(Path("long.mkv").read_bytes())
    process.stdin.flush()
    out = photos.parent / "poses.csv"
    while process.poll() is None and not (out.exists() and out.stat().st_size > 2000):
        time.sleep(0.02)
    process.terminate()
    assert process.wait(60) == 143 and process.communicate()[1] == b"terminated\n"
    assert 6 < len(rows := read_rows(out)) <= 1200 and rows[-1]["error_deg"]
    assert 0 <= int(rows[-1]["frame"]) + 1 - len([*timed_frames("drawn/stdin.mp4")]) <= 1
    assert (photos.parent / "plot.png").exists()


def test_ctrl_c_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr("hpe_jax.cli.predict.predict_files", lambda *_: signal.raise_signal(2))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    assert predict("a.jpg", "--out", "-") == 130 and capsys.readouterr().err == "interrupted\n"
    signal.signal(signal.SIGINT, before)


def test_a_part_of_a_video_that_is_cut_short_and_has_a_latin_1_name(photos, capsys):
    whole = Path(write_video("whole.ts", [as_picture(SAMPLE)] * 9)).read_bytes()
    Path(name := os.fsdecode(b"caf\xe9.rec")).write_bytes(whole[:-100])
    sys.stderr.reconfigure(errors="backslashreplace")
    assert predict(name, "--start", 0.08, "--stride", 4, "--out", "a.jsonl", "--plot", "a.png") == 1
    assert ".rec: is cut short" in capsys.readouterr().err and Path("a.png").exists()
    rows = [*map(json.loads, Path("a.jsonl").read_text().splitlines())][::3]
    assert [(r["file"], r["frame"], r["time"]) for r in rows] == [(name, 2, 0.08), (name, 6, 0.24)]


def test_boxes_for_a_video_by_frame(photos, capsys):
    write_video("clip.mp4", [as_picture(SAMPLE)] * 3)
    Path("b.csv").write_text("frame,track,x,y,w,h\n2,7,110,110,180,180\n0,4,670,110,180,180\n")
    assert predict("clip.mp4", "--boxes", "b.csv", "--out", "poses.csv") == 0
    rows = read_rows(Path("poses.csv"))
    assert [(row["track"], row["x1"]) for row in rows] == [("4", "850"), ("", ""), ("7", "290")]
    assert abs(float(rows[2]["yaw"]) - SAMPLE_YAWS[0]) < 12
    for table, message in (
        ("frame,x,y,w,h\n3", "count from 0"),
        ("file,x,y,w,h\nclip.mp4", "its frame"),
    ):
        Path("b.csv").write_text(f"{table},110,110,180,180\n")
        assert predict("clip.mp4", "--boxes", "b.csv", "--out", "poses.csv") == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("row", ["in/a/wall.png", "wall.png"])
def test_a_box_is_not_lent_to_a_namesake(photos, capsys, row):
    shutil.copy("in/sub/wall.png", "wall.png")
    Path("b.csv").write_text(f"file,x0,y0,x1,y1\n{row},10,10,90,90\n")
    assert predict("in/sub/wall.png", "--boxes", "b.csv", "--out", "poses.csv") == 1
    assert "gives no box" in capsys.readouterr().err


def test_a_box_is_not_lent_to_a_namesake_in_the_current_folder(photos, monkeypatch, capsys):
    (photos / "b.csv").write_text("file,x0,y0,x1,y1\nother/wall.png,10,10,90,90\n")
    monkeypatch.chdir("in/sub")
    assert predict("wall.png", "--boxes", "../b.csv", "--out", "poses.csv") == 1
    assert "gives no box" in capsys.readouterr().err


def test_a_picture_under_another_name_keeps_its_pages_and_is_not_skipped_unsaid(photos, capsys):
    page = Image.new("RGB", (8, 8))
    page.save("in/scan", "TIFF", save_all=True, append_images=[page])
    assert expand(["in", "in/scan"], [])[Path("in/scan")] == "picture"
    assert "skipped 1 pictures" in capsys.readouterr().err


def test_a_gif_without_times_keeps_its_frames(photos):
    noise = np.random.default_rng(0).integers(0, 256, (3, 64, 64), np.uint8)
    first, *others = map(Image.fromarray, noise)
    first.save("a.gif", save_all=True, append_images=others)
    assert predict("a.gif", "--out", "poses.csv") == 0
    assert [row["frame"] for row in read_rows(Path("poses.csv"))] == ["0", "1", "2"]
    with pytest.raises(ValueError, match="only 1 of its 3 frames"):
        [*timed_frames("a.gif")]


def test_each_page_has_its_rows_and_its_drawing(photos):
    first, second = Image.new("RGB", (960, 400)), Image.open(SAMPLE).copy()
    first.save("scan.tif", save_all=True, append_images=[second])
    assert predict("scan.tif", "--out", "poses.csv", "--draw", "drawn") == 0
    assert [row["frame"] for row in read_rows(Path("poses.csv"))] == ["0", "1", "1", "1"]
    assert as_picture("drawn/scan.tif.jpg.pages/1.jpg").any()


def test_py_feats_mesh_and_two_faces_a_frame(photos, capsys):
    mesh = 90 * np.array(load_config("gads-mesh").landmarks.mean_face) @ pose(25).T + 400
    header = [f"mesh_{a}_{p}" for a in "xyz" for p in range(468)] + ["FrameWidth", "FrameHeight"]
    row = [*(mesh / (1, 1, 360)).T.ravel(), 1920, 1080, "a.jpg"]
    write_table(Path("feat.csv"), [*header, "input"], [row])
    np.save("two.npy", two := face(np.array([[pose(30), pose(-25)]] * 2)))
    assert predict("feat.csv", "two.npy", "--out", "poses.csv") == 0
    rows = read_rows(Path("poses.csv"))
    assert rows[0]["file"] == "a.jpg"
    assert [row["frame"] + row["track"] for row in rows] == ["0", "00", "01", "10", "11"]
    assert_allclose([float(row["yaw"]) for row in rows], [25, 30, -25, 30, -25], atol=4)
    np.save("up.npy", two * (1, -1, 1))
    assert predict("up.npy", "--out", "poses.csv") == 1 and "y may" in capsys.readouterr().err
    np.save("no-z.npy", two * (1, 1, np.nan))
    assert predict("no-z.npy", "--out", "poses.csv") == 1 and "no face" in capsys.readouterr().err
    np.save("z-up.npy", two[..., [0, 2, 1]] * (1, 1, -1))
    assert predict("z-up.npy", "--out", "poses.csv") == 1 and "z may" in capsys.readouterr().err
    assert predict("up.npy", "--no-check-axes", "--out", "poses.csv") == 0


def test_a_pose_that_the_points_contradict_is_pointed_out(photos, monkeypatch, capsys):
    def upright(model, clouds, picture):
        return read_clouds(model, face(np.array([pose(20)] * len(clouds))), picture)

    monkeypatch.setattr("hpe_jax.inference.files.landmark_poses.read_clouds", upright)
    np.save("a.npy", face(np.array([pose(20), pose(20), pose(20, 0, 180)])))
    assert predict("a.npy", "--out", "poses.csv") == 0
    assert "the poses of 1 faces are far" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_uses_a_bundled_graph_and_is_told_to_spawn_for_jax():
    def work():
        assert len(bundled(picture)) == len(hpe_jax.load()(picture)) == 3
        for use in (lambda: in_jax.from_landmarks(face(pose(0))), lambda: hpe_jax.load("gads-68")):
            with pytest.raises(RuntimeError, match="spawn"):
                use()

    bundled, in_jax, picture = hpe_jax.load(), hpe_jax.load("gads-68"), as_picture(SAMPLE)
    bundled(picture)
    (worker := multiprocessing.get_context("fork").Process(target=work, daemon=True)).start()
    worker.join(30)
    assert worker.exitcode == 0
