"""The boxes in a table: as corners, as a corner and a size, and as COCO and YOLO give them."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from hpe_jax.geometry.boxes import is_proper, size_of
from hpe_jax.io.pose_tables import landmark_columns
from hpe_jax.io.tables import Table

_BOX_WORD = r"(?:b?box(?:es)?|bb|rect|roi)"
_BOX_PARTS = {
    "x0": "x_?(?:0|min|start|tl|left)|(?:min|start|tl|top_left|left)_?x|left",
    "y0": "y_?(?:0|min|start|tl|top)|(?:min|start|tl|top_left|top)_?y|top",
    "x1": "x_?(?:1|max|end|br|right)|(?:max|end|br|bottom_right|right)_?x|right",
    "y1": "y_?(?:1|max|end|br|bottom)|(?:max|end|br|bottom_right|bottom)_?y|bottom",
    **{f"c{a}": f"c{a}|{a}c|{a}_?cent(?:er|re)|cent(?:er|re)_?{a}" for a in "xy"},
    **{f"{a}{n}": f"{a}_?{n}" if n else a for n in ("2", "") for a in "xy"},
    "w": "w|width",
    "h": "h|height",
}
_BOX_FORMS = ("x0 y0 x1 y1", "x1 y1 x2 y2", "x0 y0 w h", "x1 y1 w h", "cx cy w h", "x y w h")
# By themselves these are a position, or a picture's size.
_NO_BOX = ({"x"}, {"y"}, {"w"}, {"h"}, {"x", "y"}, {"w", "h"})


def boxes_in(table: Table, *, fractions: bool = False) -> np.ndarray:
    """(rows, 4) corners; NaN where the table gives none.

    With `fractions`, YOLO's boxes stay fractions of the picture, for `in_pixels` to convert.
    """
    form, names = box_columns(table)
    if not names:
        return np.full((len(table.rows), 4), np.nan)
    if len(names) == 1:
        lists = [text.strip("[]() ") for text in table.text(names[0])]
        rows = [re.split(r"\s*[,;]\s*|\s+", text) if text else [""] * 4 for text in lists]
        table.refuse(np.array([len(row) != 4 for row in rows]), f"{names[0]} needs four numbers")
        table = replace(table, header=names * 4, rows=rows, separator=",")
    values = table.together(names if len(names) == 4 else range(4))
    is_given = np.isfinite(values[:, 0])
    if len(names) == 1 and "xy" not in names[0] and is_proper(values[is_given]).all():
        raise ValueError(f"{table.path}: name the column {names[0]}_xywh or {names[0]}_xyxy")
    start = values[:, :2] - values[:, 2:] / 2 * form.startswith("c")
    boxes = np.hstack([start, start + values[:, 2:]]) if form.endswith("h") else values
    table.refuse(is_given & ~is_proper(boxes), "the box is empty; expected x0 < x1 and y0 < y1")
    if not (fractions and form.startswith("c") and (values[is_given] <= 1).all()):
        is_tiny = (size_of(boxes) <= 1).all(-1) | (abs(boxes) < 2).all(-1)
        table.refuse(is_tiny, "the box is too small; give it in pixels")
    return boxes


def in_pixels(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """What `boxes_in` gave for this picture, in its pixels."""
    return boxes * np.tile(image.shape[1::-1], 2) if (abs(boxes) < 2).all() else boxes


def box_columns(table: Table) -> tuple[str, list[str]]:
    """The form of the table's box, and its four columns or its one column of lists, if any."""
    taken = set(landmark_columns(table.header).flat)
    names = [name for column, name in enumerate(table.header) if column not in taken]
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        matches = (
            (match[1] + (match[2] and f"{match[2][1:]}_"), part)
            for suffix in ("", "_.*")
            for part, pattern in _BOX_PARTS.items()
            if (match := re.fullmatch(f"(|.*?_)(?:{pattern})({suffix})", name))
        )
        words, part = next(matches, ("", ""))
        # With a z, x and y are a position.
        if part and not (part in "xy" and table.has(f"{words}z")):
            families[words + "box_" * (part in families[words])][part] = name
    boxes = [
        ("x0 y0 x1 y1" if name.endswith("xyxy") else "x y w h", [name])
        for name in table.named(f"(?:face_|head_)?{_BOX_WORD}(?:_xywh|_xyxy)?")
    ]
    for words, family in families.items():
        forms = [form for form in _BOX_FORMS if set(form.split()) <= set(family)]
        if forms and re.fullmatch(f"(?:(?:face|head|bounding|px|norm|{_BOX_WORD})_)*", words):
            boxes.append((forms[0], [family[part] for part in forms[0].split()]))
    # A list beside four columns repeats them.
    boxes = [box for box in boxes if len(box[1]) == 4] or boxes
    if len(boxes) == 1:
        return boxes[0]
    suspects = table.named(f"(?:.*_)?{_BOX_WORD}(?:[_0-9].*)?") + [
        name
        for words, family in families.items()
        if len(family) > 3 or (words in ("", "face_", "head_") and set(family) not in _NO_BOX)
        for name in family.values()
    ]
    if suspects:
        raise ValueError(
            f"{table.path}: {', '.join(dict.fromkeys(suspects))} look like a box, and are not one; "
            "give one box as x0, y0, x1, y1 or x, y, w, h or cx, cy, w, h, and rename the rest"
        )
    return "", []
