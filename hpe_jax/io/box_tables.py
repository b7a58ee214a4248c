"""The boxes in a table: as corners, as a corner and a size, and as COCO and YOLO give them."""

import re
from collections import defaultdict

import numpy as np

from hpe_jax.geometry.boxes import is_proper, size_of
from hpe_jax.io.pose_tables import landmark_columns
from hpe_jax.io.tables import Table

_PART = re.compile(
    r"""(?x) (?: ^ | _ | (?<=box) | (?<=face) ) (?:
      (?P<x0> x_?(0|min|start|tl|left) | (min|start|origin|tl|ul|top_left|left)_?x | left )
    | (?P<y0> y_?(0|min|start|tl|top) | (min|start|origin|tl|ul|top_left|top)_?y | top )
    | (?P<x1> x_?(1|max|end|br|right) | (max|end|br|lr|bottom_right|right)_?x | right )
    | (?P<y1> y_?(1|max|end|br|bottom) | (max|end|br|lr|bottom_right|bottom)_?y | bottom )
    | (?P<cx> cx | xc | x_?cent(er|re) | cent(er|re)_?x ) | (?P<x2> x_?2 ) | (?P<x> x(pos)? )
    | (?P<cy> cy | yc | y_?cent(er|re) | cent(er|re)_?y ) | (?P<y2> y_?2 ) | (?P<y> y(pos)? )
    | (?P<w> w | width ) | (?P<h> h | height ) ) (?=_|$)"""
)
_FORMS = ("x0 y0 x1 y1", "x1 y1 x2 y2", "x0 y0 w h", "x1 y1 w h", "cx cy w h", "x y w h")
_BOX = r"(b?box(es)?|bb|rect(angle)?|roi|(face|head|bounding)box)"
_OF_A_HEAD = re.compile(f"(_|face|head|bounding|px|norm|pos|{_BOX})*")
_LIKE_BOX = f"(.*_)?{_BOX}([_0-9].*)?|face_locations?|facial_area|[rcuv]_?(min|max|0)"


def boxes_in(table: Table, *, fractions: bool = False) -> np.ndarray:
    """(rows, 4) corners; NaN where the table gives none.

    With `fractions`, YOLO's boxes stay fractions of the picture, for `in_pixels` to convert.
    """
    form, names = box_columns(table)
    if not names:
        return np.full((len(table.rows), 4), np.nan)
    values = table.together(names) if len(names) == 4 else _listed(table, names[0])
    is_given = np.isfinite(values[:, 0])
    start = values[:, :2] - values[:, 2:] / 2 * form.startswith("c")
    boxes = np.hstack([start, start + values[:, 2:]]) if form.endswith("h") else values
    table.refuse(is_given & ~is_proper(boxes), "the box is empty; expected x0 < x1 and y0 < y1")
    if not (fractions and form.startswith("c") and (values[is_given] <= 1).all()):
        is_tiny = (size_of(boxes) < 4).all(-1) | (size_of(boxes) < 1).any(-1) | (boxes < 2).all(-1)
        table.refuse(is_tiny, "the box is too small; give it in pixels")
    return boxes


def in_pixels(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """What `boxes_in` gave for this picture, in its pixels."""
    return boxes * np.tile(image.shape[1::-1], 2) if (abs(boxes) < 2).all() else boxes


def box_columns(table: Table) -> tuple[str, list[str]]:
    """The form of the table's box, and its four columns or its one column of lists, if any."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    taken = set(landmark_columns(table.header).flat)
    # The shortest first: beside w and h, width and height are the picture's.
    for name in sorted((name for name in table.header if name not in taken), key=len):
        match = _PART.search(name)
        part, words = match and match.lastgroup, _PART.sub("", name, 1).strip("_")
        # With a z, x and y are a position.
        if part and not (part in "xy" and _PART.sub("_z", name, 1).strip("_") in table.header):
            families[words + "_" * (part in families[words])][part] = name
    ours = [family for words, family in families.items() if _OF_A_HEAD.fullmatch(words)]
    forms = ([(form, f) for form in _FORMS if set(form.split()) <= set(f)][:1] for f in ours)
    boxes = [(form, [f[part] for part in form.split()]) for one in forms for form, f in one]
    lists = table.named(f"(face_|head_|bounding_)?{_BOX}(_xywh|_xyxy)?|xywh|xyxy")
    boxes += [(_FORMS[0 if name.endswith("xyxy") else -1], [name]) for name in lists]
    if len(boxes) == 1 and all(len({*f.values()} - {*boxes[0][1]}) < 4 for f in families.values()):
        return boxes[0]
    # By themselves, a width and a height are the picture's.
    doubted = [f for f in families.values() if len(f) > 3 or (f in ours and {*f} - {"w", "h"})]
    suspects = table.named(_LIKE_BOX) + [*"ltrb"] * ({*"ltrb"} <= {*table.header})
    if suspects := suspects + [name for family in doubted for name in family.values()]:
        raise ValueError(
            f"{table.path}: {', '.join(table.named('|'.join(suspects)))} look like a box, and are "
            "not exactly one; give one box as x0, y0, x1, y1 or x, y, w, h or cx, cy, w, h, "
            "and rename the rest"
        )
    return "", []


def _listed(table: Table, name: str) -> np.ndarray:
    lists = (text.strip("[]() ") for text in table.text(name))
    rows = [re.split(r"\s*[,;]\s*|\s+", text) if text else [""] * 4 for text in lists]
    table.refuse(np.array([len(row) != 4 for row in rows]), f"{name} needs four numbers")
    parts = [f"{name}[{n}]" for n in range(4)]
    values = Table(table.path, parts, dict(zip(table.rows, rows, strict=True))).together(parts)
    if "xy" not in name and is_proper(values[np.isfinite(values[:, 0])]).all():
        raise ValueError(f"{table.path}: name the column {name}_xywh or {name}_xyxy")
    return values
