import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpe_jax.data.matching import match_rows

FILES = ["01/a.png", "02/a.png", "01/only.png", "crowd.png", "crowd.png"]
BOXES = np.array([[0, 0, 10, 10]] * 4 + [[8, 0, 18, 10]], float)
NONE = [np.nan] * 4


def match(*rows):
    boxes = np.array([row[1] if isinstance(row, tuple) else NONE for row in rows], float)
    files = [row[0] if isinstance(row, tuple) else row for row in rows]
    return match_rows(FILES, BOXES, files, boxes, "row {}".format).tolist()


@given(st.permutations(range(5)))
def test_rows_match_in_any_order(order):
    assert (
        match(*((FILES[i], BOXES[i] + (-2, -3, 2, 1)) for i in order)) == np.argsort(order).tolist()
    )


@pytest.mark.parametrize("name", ["only.png", "./01/ONLY.png", r"C:\data\01\only.png"])
def test_paths_as_people_write_them(name):
    assert match(name) == [-1, -1, 0, -1, -1]


def test_a_picture_of_another_folder_or_another_head_matches_nothing():
    assert match("02/only.png", "new.png", ("crowd.png", (50, 50, 60, 60))) == [-1] * 5


def test_a_row_of_another_folder_is_of_another_picture():
    assert match("03/only.png") == [-1] * 5


def test_letter_case_tells_pictures_apart_only_where_it_must():
    rows = match_rows(["a.png", "A.png"], BOXES[:2], ["x/A.png", "a.png"], BOXES[:2], str)
    assert rows.tolist() == [1, 0]


def test_of_several_heads_found_in_a_picture_the_labelled_one_is_taken():
    assert match(("only.png", (30, 0, 40, 10)), ("only.png", (1, 0, 11, 10)))[2] == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a.png"], "row 0: a.png may be 01/a.png or 02/a.png"),
        (["only.png", "01/only.png"], "row 1: a duplicate"),
        ([("only.png", BOXES[0])] * 2, "a duplicate"),
        ([("crowd.png", BOXES[3])] * 2, "a duplicate"),
        ([("a/crowd.png", BOXES[3]), ("b/crowd.png", BOXES[4])], "may both be crowd.png"),
        (["crowd.png"], "shows 2 heads"),
    ],
)
def test_what_is_ambiguous_is_an_error(rows, message):
    with pytest.raises(ValueError, match=message):
        match(*rows)
