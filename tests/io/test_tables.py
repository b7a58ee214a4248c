import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hpe_jax.io.cells import parse_number
from hpe_jax.io.pose_tables import boxes_in, landmark_columns, poses_in, read_pose_table
from hpe_jax.io.tables import format_rows

CLEAN = "file,yaw,pitch,roll\nré 1.jpg,10.5,-2,3\nb.jpg,,,\nc.jpg,1000.25,0,0\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace("1000.25", "1.000,25")
FORMS = {
    "clean": CLEAN.encode(),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Windows code page": SEMICOLONS.encode("cp1252"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": ("sep=;\nResults, by file;;;\n;;;\n" + SEMICOLONS).encode(),
    "spaces and case": CLEAN.replace("file,yaw", "File Name,Yaw (°)").replace(",", " , ").encode(),
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,,\n").encode(),
    "typed": CLEAN.replace("-2", "−2°").replace(",,,", ",n/a,NA,-").encode(),
    "aligned": b'file  yaw pitch roll\n"r\xc3\xa9 1.jpg" 10.5  -2 3\n b.jpg\nc.jpg 1000.25 0 0 \n',
    "commented header": ("#," + CLEAN + "# the end, at last\n").encode(),
    "units and a fence": (
        "```csv\n" + CLEAN.replace("roll\n", "roll\n,[deg],°,deg\n") + "```\n"
    ).encode(),
    "header repeated": CLEAN.replace("c.jpg", "file,yaw,pitch,roll\nc.jpg").encode(),
}


def table_of(tmp_path, content, name="t.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_pose_table(tmp_path / name)


@pytest.mark.parametrize("form", [*FORMS, "gzip"])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    if form == "gzip":
        table = table_of(tmp_path, gzip.compress(CLEAN.encode()), "t.txt.gz")
    else:
        table = table_of(tmp_path, FORMS[form])
    assert table.text("file") == ["ré 1.jpg", "b.jpg", "c.jpg"]
    expected = [[10.5, -2, 3], [np.nan] * 3, [1000.25, 0, 0]]
    assert_allclose(table.numbers(["yaw", "pitch", "roll"]), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("a,b,c,d\n1,2,3,4\n", "no header line found; expected the columns file"),
        ("file,yaw,pitch,roll\n", "no rows"),
        ("file,yaw,pitch,roll\na,1,x,3\n", "line 2, column pitch: 'x' is not a number"),
        ("file,yaw,pitch,roll\na,1,5,2,5,3,5\n", "line 2: 7 cells under 4"),
        ("file,yaw,pitch,roll\n\na,1,2\n", "line 3: yaw, pitch, roll must be all numbers"),
        ("file,yaw,pitch,roll\na,1,2,inf\n", "must be all numbers"),
        ('file,yaw,pitch,roll\na,"1,234",2.5,3\n', "ambiguous"),
        (
            "file;yaw;pitch;roll\na;1.234;2;3\nb;1,5;2;3\n",
            "line 2, column yaw: '1.234' is ambiguous",
        ),
        ("file,yaw,Yaw,pitch,roll\na,1,2,3,4\n", "more than one column yaw"),
        ("file,qw,qx,qy,qz\na,0,0,0,0\n", "quaternion is zero"),
        ("file,qw,qx,qy,qz,x0,y0,x1,y1\na,1,0,0,0,9,9,2,20\n", "box is empty"),
        ("file,qw,qx,qy,qz,x0,y0,w,h\na,1,0,0,0,9,9,2,20\n", "not only x0, y0"),
        (b"PK\x03\x04\x14\0\0\0\x08\0\x9d\x81", "not a text table"),
    ],
)
def test_a_bad_table_is_refused_by_place_and_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"t\.csv.*{message}"):
        table = table_of(tmp_path, content)
        poses_in(table, "300w_lp"), boxes_in(table)


@pytest.mark.parametrize("name", ["顔写真.jpg", "лицо.jpg", "👩‍💻 ✅.jpg", "Ærø ñ ß.jpg", "é"])
def test_names_in_any_script(tmp_path, name):
    assert table_of(tmp_path, f"file,yaw,pitch,roll\n{name},1,2,3\n").text("file") == [name]


def test_angles_need_their_convention(tmp_path):
    with pytest.raises(ValueError, match="--angles"):
        poses_in(table_of(tmp_path, CLEAN), None)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_with_either_decimal_mark(number):
    assert parse_number(repr(number)) == parse_number(repr(number).replace(".", ",")) == number


@given(st.lists(st.text('=+-@ab,;"é', min_size=1), min_size=1, max_size=5))
def test_text_is_never_a_formula_and_reads_back(tmp_path_factory, names):
    text = format_rows(
        [("file", "yaw", "pitch", "roll"), *((name, -1.5, 2, None) for name in names)]
    )
    assert all(row[0][0] not in "=+-@" for row in csv.reader(io.StringIO(text)))
    table = table_of(tmp_path_factory.getbasetemp(), text)
    assert table.text("file") == names
    assert table.numbers(["yaw"]).tolist() == [[-1.5]] * len(names)


@pytest.mark.parametrize(
    "style", ["{a}_{i}", "{i}_{a}", "landmark_{i}_{a}", "lm{i}{a}", "lm_{a}{i}"]
)
def test_landmark_columns_are_told_from_a_box(style):
    header = [
        "x0",
        "y0",
        "x1",
        "y1",
        *(style.format(a=a, i=i) for a in "xyz" for i in range(1, 12)),
    ]
    assert landmark_columns(header).tolist() == [[4 + i, 15 + i, 26 + i] for i in range(11)]
