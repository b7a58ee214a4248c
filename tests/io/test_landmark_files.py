import numpy as np
import pytest
from fakes import write_table
from numpy.testing import assert_allclose

from hpe_jax.io.landmark_files import read_landmarks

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


def test_arrays(tmp_path):
    np.save(tmp_path / "one.npy", POINTS[0])
    assert_allclose(read_landmarks(tmp_path / "one.npy", [68]).points, POINTS[:1])
    np.savez(tmp_path / "b.npz", POINTS.reshape(4, -1), files=list("abcd"), image_size=(640, 480))
    given = read_landmarks(tmp_path / "b.npz", [68])
    assert_allclose(given.points, POINTS)
    assert (given.files, given.image_size.tolist()) == (list("abcd"), [640, 480])


def test_pickles_and_truncated_arrays_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([None, POINTS[0]], object))
    np.save(cut := tmp_path / "cut.npy", POINTS)
    cut.write_bytes(cut.read_bytes()[:900])
    for name in ("objects.npy", "cut.npy"):
        with pytest.raises(ValueError, match=f"{name}: not a whole NumPy file"):
            read_landmarks(tmp_path / name, [68])
