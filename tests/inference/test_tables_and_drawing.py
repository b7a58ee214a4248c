"""What a study takes from tracked heads, on heads whose poses are known."""

import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import polars as pl
import pytest
from fakes import face, pose, read_rows, write_video
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.inference import Frame, Head
from hpe_jax.inference.drawing.labels import draw_labels
from hpe_jax.inference.drawing.plots import AnglePlot
from hpe_jax.inference.tables.rows import head_rows
from hpe_jax.inference.tables.steps import Sample
from hpe_jax.inference.tables.summary import Summary

BLANK = np.zeros((48, 64, 3), np.uint8)
POINTS = np.arange(68.0 * 3).reshape(68, 3)
RELATIVE = ["relative_yaw", "relative_pitch", "relative_roll"]


def head(track, yaw, pitch=0.0, roll=0.0, box=(10.0, 10.0, 40.0, 40.0)):
    turn = Rotation.from_euler("YXZ", [yaw, -pitch, roll], degrees=True)
    angles = (yaw + 180.0) % 360 - 180, float(pitch), float(roll)
    wxyz = turn.as_quat(scalar_first=True)
    return Head(turn.as_matrix(), *angles, box, wxyz, 0.9, POINTS, 3.0, None, track)


def scene():
    """Track 0 turns through 180° at 20° a second, and is hidden twice. Track 1 comes, and nods."""
    for n in range(21):
        heads = [head(0, 160 + 2 * n)] * (n not in (3, 12, 13))
        heads += [head(1, 60, 10 * (n >= 15))] * (n >= 8)
        yield Frame(n, n / 10, heads, BLANK)


def test_results_are_a_pandas_or_polars_table():
    table = hpe_jax.tabulate(scene(), landmarks=True)
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (32, 16 + 204)
    assert pl.DataFrame(table).row(3)[:4] == (3, 0.3, None, None)
    assert table["landmark_67_y"][0] == POINTS[67, 1]
    photos = hpe_jax.tabulate([[]] * 200 + [[head(None, 5), head(None, 6)]])
    assert pl.DataFrame(photos).drop_nulls("yaw")["frame", "yaw"].rows() == [(200, 5), (200, 6)]
    assert hpe_jax.tabulate([head(None, 5)])["yaw"] == [5]


def test_velocity_passes_180_degrees_and_spans_no_gap():
    table = pd.DataFrame(hpe_jax.tabulate(scene(), velocity=True))
    turning, nodding = (table[table.track == n].set_index("frame") for n in (0, 1))
    assert [*turning.index[turning.speed.isna()]] == [0, 4, 14]
    moving = turning[["velocity_x", "velocity_y", "velocity_z", "speed"]].dropna()
    assert_allclose(moving, [[0, 20, 0, 20]] * 15, atol=0.01)
    assert_allclose(nodding.speed.loc[14:16], [0, 100, 0], atol=0.01)


def test_relative_to_a_neutral_pose_a_nod_is_pitch_from_any_side():
    given = pd.DataFrame(hpe_jax.tabulate(scene(), neutral=(60, 10, 0)))
    assert_allclose(given[given.track == 1][RELATIVE][6:8], [[0, -10, 0], [0, 0, 0]], atol=1e-3)
    taken = pd.DataFrame(hpe_jax.tabulate(scene(), neutral_seconds=0.25))
    assert taken[["frame", "yaw"]].equals(given[["frame", "yaw"]])
    turning = taken[taken.track == 0]
    assert_allclose(turning.relative_yaw, 2 * turning.frame - 2, atol=1e-3)
    assert_allclose(taken[RELATIVE].iloc[-1], [0, 10, 0], atol=1e-3)
    whole = hpe_jax.tabulate(scene(), neutral_seconds=np.inf)
    assert whole["relative_pitch"][-1] == pytest.approx(10 * 7 / 13, abs=0.01)


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_a_summary_is_right_across_180_degrees(kind):
    turning, nodding = pl.DataFrame(hpe_jax.summarise(kind(hpe_jax.tabulate(scene())))).to_dicts()
    assert (turning["track"], turning["frames"], nodding["first_time"]) == (0, 18, 0.8)
    figures = [turning[f"yaw_{name}"] for name in ("min", "max", "range", "speed")]
    assert [turning["seconds_seen"], *figures] == pytest.approx([1.5, 160, -160, 40, 20])
    assert turning["yaw_mean"] % 360 == pytest.approx(160 + 2 * 182 / 18, abs=0.05)
    assert (nodding["pitch_range"], nodding["pitch_speed"]) == pytest.approx((10, 10 / 1.2))


def test_frames_that_a_table_skips_are_a_gap_and_a_stride_is_none():
    frames = [Frame(n, n / 10, [head(0, n)], BLANK) for n in (0, 5, 10, 25, 30)]
    assert hpe_jax.summarise(hpe_jax.tabulate(frames))["seconds_seen"] == [1.5]


@pytest.mark.parametrize(
    ("results", "options", "message"),
    [
        ([[head(None, 0)]], {"velocity": True}, "need times"),
        ([Frame(0, 0, [head(None, 0)] * 2, BLANK)], {"velocity": True}, "a track of its own"),
        ([], {"neutral": (0, 0)}, "yaw, pitch and roll"),
        ([], {"neutral": (0, 0, 0), "neutral_seconds": 1}, "not both"),
        ([], {"neutral_seconds": 0}, "above 0"),
        ("clip.mov", {}, "got a str"),
    ],
)
def test_what_cannot_be_tabulated(results, options, message):
    with pytest.raises(ValueError, match=message):
        hpe_jax.tabulate(results, **options)


def test_a_summary_keeps_no_rows():
    summary = Summary()
    tracemalloc.start()
    summary.add(Sample("a", n, n / 30, 0, (3.0 * n, 0, 0)) for n in range(3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 and summary.rows()[0][7:10] == [-180, 180, 360]


def test_a_line_breaks_at_each_gap_and_where_it_wraps():
    plot = AnglePlot()
    for frame in scene():
        start = "a$b$.mp4", frame.number, frame.time
        plot.add(map(Sample.of, head_rows(start, frame.heads, False, False)))
    yaw, pitch, _ = plot.figure().axes
    assert [line.get_label() for line in yaw.lines] == ["track 0", "track 1"]
    for panel, starts in ((yaw, [0, 0.4, 1, 1.4]), (pitch, [0, 0.4, 1.4])):
        time = panel.lines[0].get_xdata()
        assert_allclose(time[1:][np.isnan(time[:-1])], starts, atol=1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(480, 640), (2160, 3840)])
def test_labels_grow_with_the_picture_and_stay_apart(rows, columns):
    image, alone = np.zeros((2, rows, columns, 3), np.uint8)
    crowd = [(columns - 9, 3, columns + 20, 30)] * 6 + [(200, 200, 220, 220)] * 6
    draw_labels(image, ["88"] * 12, crowd)
    draw_labels(alone, ["88"], crowd[-1:])
    assert rows / 45 < (alone[..., 0] > 200).any(1).sum() < rows / 25
    # A plate holds such a square, and a line does not.
    square = np.ones((rows // 56 * 2 + 1,) * 2, np.uint8)
    plates = cv2.morphologyEx((image[..., 0] > 0).view(np.uint8), cv2.MORPH_OPEN, square)
    assert plates.sum() >= 12 * np.count_nonzero(alone[..., 0])


def test_the_command_writes_it_all_also_when_it_is_interrupted(tmp_path, monkeypatch, capsys):
    def frames(_, source, *more):
        yield from scene()
        if source.name == "b.mp4":
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hpe_jax.inference.files.predict.video_frames", frames)
    for name in ("a.mp4", "b.mp4"):
        write_video(name, [BLANK])
    flags = "--velocity --neutral-seconds 5 --landmarks --summary tracks.csv --plot plots"
    assert main(f"predict a.mp4 b.mp4 --out poses.csv {flags}".split()) == 130
    written = pd.read_csv("poses.csv")
    table = hpe_jax.tabulate(scene(), velocity=True, neutral_seconds=5, landmarks=True)
    assert [*written] == ["file", *table]
    assert_allclose(written.iloc[32:, 1:], pd.DataFrame(table), atol=1e-3)
    summary = pd.DataFrame(hpe_jax.summarise(written))
    pd.testing.assert_frame_equal(
        pd.read_csv("tracks.csv"), summary, check_dtype=False, check_exact=False
    )
    assert [*summary.file] == ["a.mp4", "a.mp4", "b.mp4", "b.mp4"]

    Path("plots/b.mp4.png").write_text("mine")
    assert main(["predict", "a.mp4", "b.mp4", "--out", "poses.csv", "--plot", "plots"]) == 1
    assert "b.mp4.png: is in the way" in capsys.readouterr().err


def test_landmark_files_have_motion_if_they_have_times(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    points = face(np.array([pose(-20), pose(20), pose(20) * np.nan, pose(0)]))
    np.savez("timed.npz", landmarks=points, times=[0, 0.5, 1, 1.5])
    np.savez("bare.npz", landmarks=points)
    flags = ["--out", "poses.csv", "--velocity", "--summary", "tracks.csv"]
    assert main(["predict", "timed.npz", *flags]) == 0
    rows = read_rows(Path("poses.csv"))
    assert [bool(row["speed"]) for row in rows] == [False, True, False, False]
    assert read_rows(Path("tracks.csv"))[0]["seconds_seen"] == "0.5"
    table = hpe_jax.tabulate(hpe_jax.load("gads-68").from_landmarks(points))
    assert table["yaw"][1:3] == [pytest.approx(float(rows[1]["yaw"]), abs=0.01), None]
    assert main(["predict", "bare.npz", *flags]) == 1 and "no times" in capsys.readouterr().err
    own = ["--model", "gads-68", "--network", "fakes:TinyNet"]
    assert main(["predict", "timed.npz", *flags, *own]) == 1
    assert "weights.safetensors" in capsys.readouterr().err
