import json
import tracemalloc

import numpy as np
import pytest
from fakes import write_table
from numpy.testing import assert_allclose

from hpe_jax.io.landmark_files import landmark_blocks, read_landmarks

POINTS = np.random.default_rng(0).uniform(0, 99, (4, 68, 3)).round(2)
POINTS[1] = np.nan
WIDE = [["" if np.isnan(x) else x for x in face.ravel()] for face in POINTS]
NAMES = [f"{axis}{point}" for point in range(68) for axis in "xyz"]
LONG = [[frame, point, *POINTS[frame, point]] for frame in range(4) for point in range(68)]
TABLES = {
    "wide": (NAMES, WIDE),
    "wide with frames and empty rows": (
        ["Frame", *NAMES],
        [row for frame, face in enumerate(WIDE) for row in ([frame, *face], [""] * 205, [])],
    ),
    "axis by axis": ([f"{a}_{p}" for a in "XYZ" for p in range(68)], POINTS.mT.reshape(4, -1)),
    "a title": (["Landmarks", *[""] * 203], [[""] * 204, NAMES, *WIDE]),
    "no header": (None, WIDE),
    "a title and no header": (["Landmarks"], [[""] * 204, *WIDE]),
    "pandas": (["", *range(204)], [[frame, *face] for frame, face in enumerate(WIDE)]),
    "a row a point": (["frame", "point", "x", "y", "z"], LONG),
    "points reversed": (
        ["frame", "point", "x", "y", "z"],
        sorted(LONG, key=lambda r: (r[0], -r[1])),
    ),
    "a frame cut short": (["frame", "point", "x", "y", "z"], LONG[:70] + LONG[136:]),
    "three columns": (None, POINTS.reshape(-1, 3)),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_table_keeps_the_missing_frame_in_its_place(tmp_path, form):
    assert_allclose(
        read_landmarks(write_table(tmp_path / "a.csv", *TABLES[form]), [68]).points, POINTS
    )


def test_a_header_that_lacks_a_column_is_not_taken_for_a_title(tmp_path):
    table = write_table(tmp_path / "a.csv", ["frame", *NAMES[:-1]], POINTS.reshape(4, -1))
    with pytest.raises(ValueError, match="no header line found"):
        read_landmarks(table, [68])


@pytest.mark.parametrize("end", [[], [""]])
def test_a_bad_cell_does_not_make_the_first_row_a_title(tmp_path, end):
    rows = [["#DIV/0!", *WIDE[0][1:], *end], [*WIDE[2], *end]]
    with pytest.raises(ValueError, match="line 1, column 0: '#DIV/0!' is not a number"):
        read_landmarks(write_table(tmp_path / "a.csv", None, rows), [68])


def test_arrays(tmp_path):
    np.save(tmp_path / "one.npy", POINTS[0])
    assert_allclose(read_landmarks(tmp_path / "one.npy", [68]).points, POINTS[:1])
    np.savez(
        tmp_path / "b.npz", POINTS.reshape(4, -1) / 99, files=list("abcd"), image_size=(640, 480)
    )
    given = read_landmarks(tmp_path / "b.npz", [68])
    assert_allclose(given.points, POINTS / 99)
    assert (given.files, given.image_size) == (list("abcd"), [(640, 480)] * 4)


def test_pickles_and_truncated_arrays_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([None, POINTS[0]], object))
    np.save(cut := tmp_path / "cut.npy", POINTS)
    cut.write_bytes(cut.read_bytes()[:900])
    for name in ("objects.npy", "cut.npy"):
        with pytest.raises(ValueError, match=f"{name}: not a whole NumPy file"):
            read_landmarks(tmp_path / name, [68])


@pytest.mark.parametrize(
    "array",
    [POINTS.mT, POINTS[:, None], np.dstack([POINTS, POINTS[..., :1]]), POINTS.reshape(-1, 3)],
)
def test_the_shapes_that_detectors_give(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert_allclose(read_landmarks(tmp_path / "a.npy", [68]).points, POINTS)


@pytest.mark.parametrize("shape", [(2, 2, 68, 3), (2, 136, 3), (2, 2, 204)])
def test_several_faces_in_a_frame_are_tracks(tmp_path, shape):
    np.savez(tmp_path / "a.npz", landmarks=POINTS.reshape(shape), times=[0.5, 1])
    given = read_landmarks(tmp_path / "a.npz", [68])
    assert_allclose(given.points, POINTS)
    assert given[2:5] == ([0, 0, 1, 1], [0.5, 0.5, 1, 1], [0, 1, 0, 1])


def test_arrays_take_the_names_of_a_tables_columns(tmp_path):
    points = np.nan_to_num(POINTS, nan=5).reshape(2, 2, 68, 3)
    np.savez(tmp_path / "a.npz", landmarks=points, success=[[1, 0], [1, 1]], timestamp_ms=[0, 40])
    given = read_landmarks(tmp_path / "a.npz", [68])
    assert_allclose(given.points, POINTS)
    assert given.times == [0, 0, 0.04, 0.04]


def test_a_success_flag_that_is_not_understood_is_refused(tmp_path):
    rows = [[flag, *WIDE[0]] for flag in ("TRUE", "FALSCH")]
    with pytest.raises(ValueError, match="line 3: success must be"):
        read_landmarks(write_table(tmp_path / "a.csv", ["success", *NAMES], rows), [68])


def test_json_with_mediapipes_points_and_a_frame_without_a_face(tmp_path):
    frames = [[dict(zip("xyz", point, strict=True)) for point in face] for face in POINTS]
    (tmp_path / "a.json").write_text(json.dumps([frames[0], None, *frames[2:]]))
    assert_allclose(read_landmarks(tmp_path / "a.json", [68]).points, POINTS)


def test_openface_gives_its_3d_points_its_face_numbers_and_its_failures(tmp_path):
    header = ["frame", " face_id", " timestamp", " success"]
    header += [f" eye_lmk_{a}_{p}" for a in "xyXYZ" for p in range(56)]
    header += [f" {a}_{p}" for a in "xyXYZ" for p in range(68)]
    rows = [
        [1 + n // 2, n % 2, n // 2 / 25, int(n != 1), *[7] * 416, *face.T.ravel()]
        for n, face in enumerate(np.nan_to_num(POINTS, nan=5))
    ]
    given = read_landmarks(write_table(tmp_path / "a.csv", header, rows), [68])
    assert_allclose(given.points, POINTS)
    assert given[2:5] == ([1, 1, 2, 2], [0, 0, 0.04, 0.04], [0, 1, 0, 1])


def test_a_row_a_point_with_several_faces_and_milliseconds(tmp_path):
    header = ["timestamp_ms", "face_id", "landmark_index", "x", "y", "z"]
    rows = [[frame // 2 * 40, frame % 2, *rest] for frame, *rest in LONG]
    given = read_landmarks(write_table(tmp_path / "a.csv", header, rows), [68])
    assert_allclose(given.points, POINTS)
    assert (given.times, given.tracks) == ([0, 0, 0.04, 0.04], [0, 1, 0, 1])


@pytest.mark.parametrize("form", ["a row a point", "a frame cut short", "by point"])
def test_point_rows_are_streamed_unless_they_are_scattered(tmp_path, monkeypatch, form):
    monkeypatch.setattr("hpe_jax.io.landmark_files._BLOCK_CELLS", 250)
    header, rows = TABLES.get(form, (TABLES["a row a point"][0], sorted(LONG, key=lambda r: r[1])))
    table = write_table(tmp_path / "a.csv", header, rows)
    assert (len([*landmark_blocks(table, [68])]) > 2) == (form != "by point")
    given = read_landmarks(table, [68])
    assert_allclose(given.points, POINTS)
    assert given.frames == [0, 1, 2, 3]


def test_a_long_table_is_read_in_the_memory_of_a_short_one(tmp_path, monkeypatch):
    monkeypatch.setattr("hpe_jax.io.landmark_files._BLOCK_CELLS", 5000)
    peaks = []
    for count in (130, 130, 400):
        table = write_table(tmp_path / "a.csv", NAMES, WIDE[:1] * count)
        tracemalloc.start()
        assert sum(len(faces.points) for faces in landmark_blocks(table, [68])) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
