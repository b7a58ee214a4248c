"""Single cells of a table: numbers as people write them, and text that stays text."""

import re

import numpy as np

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "–", "—"}
_SAME_SIGNS = str.maketrans("−–－＋．，º’\u00a0\u2009\u202f", "---+.,°'   ")
_NUMBER = re.compile(
    r"'?(?P<sign>[-+]?)(?P<whole>\d*|[1-9]\d{0,2}(?P<gap>[,.' ])\d{3}(?:(?P=gap)\d{3})*)"
    r"(?:(?!(?P=gap))[,.](?P<part>\d*))?(?P<power>[eE][-+]?\d+)? ?°?"
)
_THOUSANDS = re.compile(r"\W*[1-9]\d{0,2}([,.])\d{3}\W*")
# A mark with these digits beside it separates no thousands.
_DECIMAL = r"{0}(?:\d\d?(?!\d)|\d{{4}}|\d+[eE]|(?<=\d{{4}}.)|(?<=(?<!\d)0.))"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def parse_number(cell: str) -> float | None:
    """NaN for an empty cell, and None for anything but one number. A lone comma is decimal."""
    if is_blank(cell):
        return np.nan
    match = _NUMBER.fullmatch(cell.translate(_SAME_SIGNS).strip())
    if not (match and (match["whole"] or match["part"])):
        return None
    sign, whole, gap, part, power = match.groups("")
    return float(f"{sign}{whole.replace(gap, '')}.{part}{power}")


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def decimal_marks(numbers: str) -> set[str]:
    """Which of a point and a comma are surely decimal marks somewhere in this text."""
    return {m for m in ".," if m in numbers and re.search(_DECIMAL.format(f"[{m}]"), numbers)}


def doubtful_mark(cell: str) -> str | None:
    """The mark in a number such as 1,234, which could be of either kind."""
    return match[1] if (match := _THOUSANDS.fullmatch(cell)) else None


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
