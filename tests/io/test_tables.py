import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hpe_jax.io.box_tables import boxes_in, in_pixels
from hpe_jax.io.cells import parse_number
from hpe_jax.io.pose_tables import landmark_columns, pose_numbers, poses_in, read_pose_table
from hpe_jax.io.tables import format_rows

CLEAN = "file,yaw,pitch,roll\nré 1.jpg,10.5,-2,3\nb.jpg,,,\nc.jpg,1000.25,0,0\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace("1000.25", "1.000,25")
POSED = "file,qw,qx,qy,qz,"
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
    "a column without a name": CLEAN.replace("\n", ",\n").replace("3,", "3,seen").encode(),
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
    assert_allclose(pose_numbers(table), expected)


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
        ("file,yaw,Yaw,pitch,roll\na,1,2,3,4\n", "once each; it has yaw, yaw"),
        ("file,qw,qx,qy,qz\na,0,0,0,0\n", "quaternion is zero"),
        ("file,qw,qx,qy,qz,x0,y0,x1,y1\na,1,0,0,0,9,9,2,20\n", "box is empty"),
        ("file,qw,qx,qy,qz,x0,y0,w\na,1,0,0,0,9,9,2\n", "x0, y0, w look like a box"),
        (POSED + "x,y,w\na,1,0,0,0,9,9,9\n", "x, y, w look like a box"),
        (POSED + "x,y,size\na,1,0,0,0,9,9,9\n", "x, y look like a box"),
        (POSED + "l,t,r,b\na,1,0,0,0,9,9,20,20\n", "l, t, r, b look like a box"),
        (POSED + "face_location\na,1,0,0,0,9 20 20 9\n", "face_location look like a box"),
        ("file;qw;qx;qy;qz;x;y;w;h\na;1;0;0;0;1.210;1.020;1.030;1.040\n", "the box is too small"),
        ("file,yaw_rad,pitch,roll\na,0.5,0.1,0.2\n", "must be in one unit"),
        ("file,yaw,pitch,roll\nb,-6.1,-7.9,1\n" + "a,-3.3,0.1,0\n" * 10, "look like radians"),
        (POSED + "box_a,box_b\na,1,0,0,0,9,9\n", "box_a, box_b look like a box"),
        (POSED + "crop_x,crop_y,crop_w,crop_h\na,1,0,0,0,9,9,9,9\n", "look like a box"),
        (POSED + "x0,y0,x1,y1,face_x,face_y,face_w,face_h\na,1,0,0,0\n", "give one box"),
        (POSED + 'bbox\na,1,0,0,0,"[9, 9, 20, 20]"\n', "bbox_xywh or bbox_xyxy"),
        (POSED + "x,y,w,h\na,1,0,0,0,0.5,0.5,0.2,0.2\n", "give it in pixels"),
        (POSED + 'x0,y0,x1,y1\na,1,0,0,0,"1,210",9,"1,312",20\n', "x0: '1,210' is ambiguous"),
        ("file;qw;qx;qy;qz;x0;y0;x1;y1\na;1;0;0;0;1.210;9;1.312;20\n", "'1.210' is ambiguous"),
        (POSED + "yaw,pitch,roll\na,,,,,10,20,30\n", "line 2: has angles but no quaternion"),
        (POSED + "yaw,pitch,roll\na,1,0,0,0,0,0,0\nb,1,0,0,0,9,0,0\n", "line 3: the angles and"),
        ("file,yaw,pitch,roll\na,-999,-999,-999\n", "is no pose"),
        ("file,yaw,pitch,roll\na,5.5,-0.8,0.2\n", "look like radians"),
        (POSED + "x0,y0,x1,y1\na,1,0,0,0,1.210,9,1.312,20\n", "the box is too small"),
        (POSED + "face_x,face_y,width,height\na,1,0,0,0,9,9,9,9\n", "look like a box"),
        ("file,yaw,pitch,roll\n#1.jpg,12°30',x,y\n", "line 2, column yaw"),
        ("file,qx,qy,qz,yaw,pitch,roll\na,0,0,0,10,20,30\n", "once each; it has qx, qy, qz"),
        ("file,yaw,pitch,roll,yaw_pred\na,10,20,30,12\n", "it has yaw, pitch, roll, yaw_pred"),
        ("file,yaw,pitch,roll,yaw_fixed\na,10,20,30,12\n", "it has yaw, pitch, roll, yaw_fixed"),
        (POSED + "yaw\na,1,0,0,0,50\n", "once each; it has yaw"),
        (POSED + "x0,y0,x1,y1,x,y,w,h\na,1,0,0,0\n", "give one box"),
        (POSED + "x,y,w,h,new_x,new_y,new_w,new_h\na,1,0,0,0\n", "new_h look like a box"),
        (POSED + "x,y,w,h,bbox_xyxy\na,1,0,0,0\n", "bbox_xyxy look like a box"),
        ("file,yaw,pitch,roll\na,-0.78,0.08,3.1\n", "look like radians"),
        ("file,yaw,pitch,roll\na,5.5,0.08,6.2\n", "look like radians"),
        ("file,yaw,pitch,roll\na,12345,2,3\n", "over ten turns"),
        ('file,yaw,pitch,roll,note\na,9,2,3,"x\nb,9,2,3,\nc,9,2,3,\n', "line 2: a quote is not"),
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


@pytest.mark.parametrize(
    "cell", ["12°30'", "12 30", "1_2", "1,2,3", "1.2.3", "12'30", "10²", "12½", "5%", "1-2", "°"]
)
def test_a_cell_is_never_thinned_until_it_is_a_number(tmp_path, cell):
    with pytest.raises(ValueError, match=f"line 3, column yaw: .{cell}. is not a number"):
        pose_numbers(table_of(tmp_path, f"file;yaw;pitch;roll\na;9;8;7\nb;{cell};2;3\n"))


@pytest.mark.parametrize(
    "cell", ["1 210,5", "1'210.5", "1.210,5", "1,210.5", "１２１０．５", "+1,2105e3°"]
)
def test_grouped_digits(cell):
    assert parse_number(cell) == 1210.5


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("xmin,ymin,xmax,ymax,width,height", "40,20,60,50,200,100"),
        ("x1,y1,x2,y2", "40,20,60,50"),
        ("x1,y1,x2,y2,w,h,box_score", "40,20,60,50,20,30,1"),
        ("x_0,y_0,x_1,y_1", "40,20,60,50"),
        ("x_left,y_top,x_right,y_bottom", "40,20,60,50"),
        ("startX,startY,endX,endY", "40,20,60,50"),
        ("top_left_x,top_left_y,width,height", "40,20,20,30"),
        ("x_px,y_px,w_px,h_px,left_eye_x,right_eye_x", "40,20,20,30,1,1"),
        ("top,right,bottom,left", "20,60,50,40"),
        ("x,y,w,h", "40,20,20,30"),
        ("width,height,x,y,w,h", "200,100,40,20,20,30"),
        ("origin_x,origin_y,width,height", "40,20,20,30"),
        ("bboxx,bboxy,bboxw,bboxh", "40,20,20,30"),
        ("bb_left,bb_top,bb_width,bb_height", "40,20,20,30"),
        ("FaceRectX,FaceRectY,FaceRectWidth,FaceRectHeight", "40,20,20,30"),
        ("bbox", '"[40.0, 20, 20, 30]"'),
        ("bbox_xyxy", "40 20 60 50"),
        ("cx,cy,w,h", "50,35,20,30"),
        ("x_center,y_center,width,height", "0.25,0.35,0.1,0.3"),
    ],
)
def test_the_usual_spellings_of_a_box(tmp_path, header, cells):
    table = table_of(tmp_path, f"{POSED}{header}\na,1,0,0,0,{cells}\nb,1,0,0,0\n")
    given, absent = boxes_in(table, fractions=True)
    assert_allclose(in_pixels(given, np.zeros((100, 200))), [40, 20, 60, 50])
    assert np.isnan(absent).all()


def test_a_position_and_a_pictures_size_are_no_box(tmp_path):
    table = table_of(tmp_path, f"{POSED}x,y,z,width,height\na,1,0,0,0,5,5,5,64,48\n")
    assert np.isnan(boxes_in(table)).all()


@pytest.mark.parametrize(
    ("header", "unit_deg"),
    [
        ("yaw_rad,pitch_rad,roll_rad", 180 / np.pi),
        ("yaw,pitch,roll\n,rad,[rad],rad", 180 / np.pi),
        ("Head Yaw (deg),Head Pitch (deg),Head Roll (deg)", 1),
    ],
)
def test_small_angles_are_read_in_the_unit_that_their_columns_name(tmp_path, header, unit_deg):
    table = table_of(tmp_path, f"file,{header}\na,0.5,-1,0\n")
    assert_allclose(pose_numbers(table), [[0.5 * unit_deg, -unit_deg, 0]])


def test_the_relative_angles_that_we_write_are_not_in_the_way(tmp_path):
    table = table_of(tmp_path, "file,yaw,pitch,roll,relative_yaw\na,10,20,30,4\n")
    assert pose_numbers(table).tolist() == [[10, 20, 30]]


def test_a_name_that_starts_like_a_comment_keeps_its_row(tmp_path):
    table = table_of(tmp_path, "file,yaw,pitch,roll\n# take 2, 3,,\n# 1.jpg,9,2,3\n#2.jpg,9,2,3\n")
    assert table.text("file") == ["# 1.jpg", "#2.jpg"]
    table = table_of(tmp_path, 'file,bbox,a,b\n#3.jpg,"[40, 20, 20, 30]"\n')
    assert boxes_in(table).tolist() == [[40, 20, 60, 50]]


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
    assert landmark_columns(header).tolist() == [header[4 + i :: 11] for i in range(11)]
