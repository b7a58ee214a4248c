"""Single cells of a table: numbers as people write them, and text that stays text."""

import re
import unicodedata

import numpy as np

_BLANKS = {"", "na", "n/a", "#n/a", "nan", "none", "null", "-", "–", "—"}
_NUMBER_SPELLINGS = str.maketrans({"−": "-", "–": "-", **dict.fromkeys("°º'’ \u00a0\u202f")})
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[,.]\d{3}")
_UNITS = {"°", "deg", "degree", "degrees", "px", "pixel", "pixels", "mm", "s"}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def parse_number(cell: str) -> float | None:
    """NaN for an empty cell, and None for text."""
    if is_blank(cell):
        return np.nan
    cell = unicodedata.normalize("NFKC", cell.translate(_NUMBER_SPELLINGS))
    thousands = "," if decimal_mark(cell) == "." else "."
    try:
        return float(cell.replace(thousands, "").replace(",", "."))
    except ValueError:
        return None


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def decimal_mark(cell: str) -> str:
    """Of a comma and a point, the later one; empty if there is neither."""
    place = max(cell.rfind(","), cell.rfind("."))
    return cell[place] if place >= 0 else ""


def is_units(cells: list[str]) -> bool:
    words = {cell.strip(" ()[]").lower() for cell in cells}
    return bool(words & _UNITS) and words <= _UNITS | _BLANKS


def may_be_thousands(cell: str) -> bool:
    """Whether the one mark in a number, as in 1,234, could be either kind."""
    return bool(_THOUSANDS.fullmatch(cell.strip()))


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
