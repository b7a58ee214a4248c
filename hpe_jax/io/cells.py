"""Single cells of a table: numbers as people write them, and text that stays text."""

import math
import re

import numpy as np

BLANKS = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "–", "—"}
_SAME_SIGNS = str.maketrans("−–－＋．，º’\u00a0\u2009\u202f", "---+.,°'   ")
_NUMBER = re.compile(
    r"'?(?P<sign>[-+]?)(?=[,.]?\d)(?P<whole>\d*|[1-9]\d{0,2}(?P<gap>[,.' ])\d{3}(?:(?P=gap)\d{3})*)"
    r"(?:(?!(?P=gap))[,.](?P<part>\d*))?(?P<power>[eE][-+]?\d+)? ?°?"
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def parse_number(cell: str) -> float | None:
    """NaN for an empty cell, and None for anything but one number. A lone comma is decimal."""
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        if match := _NUMBER.fullmatch(cell.translate(_SAME_SIGNS).strip()):
            sign, whole, gap, part, power = match.groups("")
            return float(f"{sign}{whole.replace(gap, '')}.{part}{power}")
        return math.nan if cell.strip().lower() in BLANKS else None


def to_cell(value: object) -> object:
    """NaN is an empty cell, and text never becomes a spreadsheet formula."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) else value
    if isinstance(value, float | np.floating):
        return f"{value:.7g}" if value == value else ""
    return value


def text_of(cell: str) -> str:
    """The text that `to_cell` was given."""
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell
