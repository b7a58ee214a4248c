"""The table reader and writer, for CSV as programs, spreadsheets and people write it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bs4 import UnicodeDammit

from hpe_jax.io.cells import (
    decimal_mark,
    is_blank,
    is_units,
    may_be_thousands,
    parse_number,
    text_of,
    to_cell,
)

_SEPARATORS = ",;\t| "
_HEADER_LINES = 50
_ALIASES = {
    alias: name
    for name, aliases in {
        "file": "filename file_name filepath file_path path image image_name image_path picture",
        "x0": "xmin x_min left tl_x",
        "y0": "ymin y_min top tl_y",
        "x1": "xmax x_max right br_x",
        "y1": "ymax y_max bottom br_y",
        **{f"q{axis}": f"q_{axis} quat_{axis}" for axis in "wxyz"},
        **{angle: f"{angle}_deg {angle}_degrees" for angle in ("yaw", "pitch", "roll")},
    }.items()
    for alias in aliases.split()
}


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Column names in lower case, with `_` between words; empty if the table has no header."""
    rows: list[list[str]]
    """All of one length."""
    lines: list[int]
    """Where each row is in the file, from 1."""

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def refuse(self, rows: np.ndarray, reason: str) -> None:
        """Raise an error that names the first of the rows in this mask, if there is one."""
        if rows.any():
            raise ValueError(f"{self.where(int(rows.argmax()))}: {reason}")

    def has(self, *names: str) -> bool:
        return all(name in self.header for name in names)

    def index(self, name: str) -> int:
        if self.header.count(name) != 1:
            problem = "more than one" if name in self.header else "no"
            raise ValueError(f"{self.path}: has {problem} column {name}")
        return self.header.index(name)

    def without_empty_rows(self) -> "Table":
        kept = [i for i, row in enumerate(self.rows) if not all(map(is_blank, row))]
        return Table(
            self.path, self.header, [self.rows[i] for i in kept], [self.lines[i] for i in kept]
        )

    def text(self, name: str) -> list[str]:
        column = self.index(name)
        return [text_of(row[column]) for row in self.rows]

    def numbers(self, columns: Sequence[str | int]) -> np.ndarray:
        """(rows, columns) floats, NaN where a cell is empty. A decimal comma is understood."""
        indices = [self.index(c) if isinstance(c, str) else c for c in columns]
        values = np.empty((len(self.rows), len(indices)))
        awkward = []
        for number, row in enumerate(self.rows):
            try:
                values[number] = [row[i] for i in indices]
            except ValueError:
                awkward.append(number)
        if awkward:
            cells = (row[i] for row in self.rows for i in indices)
            marks = {decimal_mark(cell) for cell in cells if not may_be_thousands(cell)}
            for number in range(len(self.rows)) if "," in marks else awkward:
                values[number] = [self._number(number, i, marks) for i in indices]
        return values

    def _number(self, row: int, column: int, decimal_marks: set[str]) -> float:
        cell = self.rows[row][column]
        if may_be_thousands(cell) and decimal_marks - {"", decimal_mark(cell)}:
            problem = (
                "is ambiguous beside the table's other decimal mark; remove thousands separators"
            )
        elif (number := parse_number(cell)) is None:
            problem = "is not a number"
        else:
            return number
        name = self.header[column] if self.header else column + 1
        raise ValueError(f"{self.where(row)}, column {name}: {cell!r} {problem}")


def read_table(
    path: Path,
    is_header: Callable[[list[str]], bool],
    expected: str,
    is_data: Callable[[list[str]], bool] = lambda cells: False,
) -> Table:
    """Read from the first line that `is_header` accepts, with the separator that makes it so.

    A table may do without a header if `is_data` accepts its first row. `expected` describes the
    columns, for the error message. Blank lines, comments and repeats of the header are skipped.
    """
    text = _read_text(path)
    start = _find_start(text, path, lambda cells: is_header(_column_names(cells)))
    header = _column_names(start.cells) if start else []
    start = start or _find_bare_start(text, path, is_data)
    if start is None:
        raise ValueError(f"{path}: no header line found; expected {expected}")
    numbered = [
        (line, cells)
        for line, cells in _rows(text, start.separator, path)
        if line >= start.line and not _is_comment(cells) and not (header and cells == start.cells)
    ]
    if header and numbered and is_units(numbered[0][1]):
        del numbered[0]
    if not numbered:
        raise ValueError(f"{path}: has a header but no rows")
    # A "#" may mark the header as a comment, rather than name a column.
    if header[:1] == ["#"] and _filled(numbered[0][1]) < _filled(header):
        header = header[1:]
    width = len(header) or max(_filled(cells) for _, cells in numbered)
    for line, cells in numbered:
        if len(cells) > width and _filled(cells) > width:
            raise ValueError(
                f"{path}, line {line}: {_filled(cells)} cells under {width} column names; "
                "put quotes round any cell that holds the separator"
            )
        cells[width:] = []
        cells += [""] * (width - len(cells))
    return Table(path, header, [cells for _, cells in numbered], [line for line, _ in numbered])


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    """CSV text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(to_cell, row) for row in rows)
    return text.getvalue()


class _Start(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def _find_start(text: str, path: Path, accept: Callable[[list[str]], bool]) -> _Start | None:
    """The earliest line that is accepted, split by the separator that gives it the most cells."""
    starts: list[_Start] = []
    for separator in _SEPARATORS:
        rows = islice(_rows(text, separator, path), _HEADER_LINES)
        starts += islice(
            (_Start(line, separator, cells) for line, cells in rows if accept(cells)), 1
        )
    return min(starts, key=lambda s: (s.line, s.separator == " ", -len(s.cells)), default=None)


def _find_bare_start(text: str, path: Path, is_data: Callable[[list[str]], bool]) -> _Start | None:
    if (start := _find_start(text, path, is_data)) is None:
        return None
    # A full line of text above the numbers is a header that was not understood, not a title.
    above = takewhile(lambda row: row[0] < start.line, _rows(text, start.separator, path))
    return None if any(_filled(cells) >= len(start.cells) for _, cells in above) else start


def _read_text(path: Path) -> str:
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    data = path.read_bytes()
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
    except (OSError, EOFError, zlib.error):
        raise ValueError(f"{path}: not a gzip file, or a truncated one") from None
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError(f"{path}: not a text table; save it as CSV")
    return text


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n|\r|\n|$)", text))
    if separator == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}") from None


def _column_names(cells: list[str]) -> list[str]:
    plain = (re.sub(r"[(\[]\s*(°|deg\w*|px|pixels)\s*[)\]]", "", cell.lower()) for cell in cells)
    names = [re.sub(r"[\W_]+", "_", name).strip("_") or name.strip() for name in plain]
    return [name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names]


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("#", "```")) and (_filled(cells) == 1 or cells[0].startswith("# "))


def _filled(cells: list[str]) -> int:
    """The length without the empty cells at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)
