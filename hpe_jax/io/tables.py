"""The table reader and writer, for CSV as programs, spreadsheets and people write it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import chardet
import numpy as np

from hpe_jax.io.cells import decimal_marks, doubtful_mark, is_blank, parse_number, text_of, to_cell

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_HEADER_LINES, _MOST_CELLS = 100, 10**8
_UNIT = re.compile(r"[(\[]?(°|deg(rees?)?|rad(ians?)?|px|pixels?|mm|s|)[)\]]?", re.IGNORECASE)
_FILE = re.compile(r"file_?(name|path)|path|image(_name|_path)?|picture")

Test = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Column names in lower case, with `_` between words; numbers if the table has no header."""
    rows: list[list[str]]
    lines: list[int]
    """Where each row is in the file, from 1."""
    separator: str
    marks: set[str]
    """The decimal marks met so far, which all blocks of a file share."""

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def refuse(self, rows: np.ndarray | np.bool, reason: str) -> None:
        """Raise an error that names the first of the rows in this mask, if there is one."""
        if rows.any():
            raise ValueError(f"{self.where(int(rows.argmax()))}: {reason}")

    def has(self, *names: str) -> bool:
        return all(name in self.header for name in names)

    def named(self, pattern: str) -> list[str]:
        """The names that a regular expression matches."""
        return list(filter(re.compile(pattern).fullmatch, self.header))

    def index(self, name: str) -> int:
        if self.header.count(name) != 1:
            problem = "more than one" if name in self.header else "no"
            raise ValueError(f"{self.path}: has {problem} column {name}")
        return self.header.index(name)

    def without_empty_rows(self) -> "Table":
        kept = [i for i, row in enumerate(self.rows) if not all(map(is_blank, row))]
        return replace(self, rows=[self.rows[i] for i in kept], lines=[self.lines[i] for i in kept])

    def text(self, name: str) -> list[str]:
        column = self.index(name)
        return [text_of(row[column]) for row in self.rows]

    def numbers(self, columns: Sequence[str | int]) -> np.ndarray:
        """(rows, columns) floats, NaN where a cell is empty. A decimal comma is understood."""
        indices = [self.index(c) if isinstance(c, str) else c for c in columns]
        flat, width = [row[i] for row in self.rows for i in indices], len(indices)
        text = "\n".join(flat)
        self.marks.update(decimal_marks(text))
        marks = self.marks or ({"."} if self.separator == "," else set())
        if not marks and not re.search(r"(?m)^\W*[1-9]\d*\W*$", text):
            # Without one whole number among them, they were all written with three decimals.
            marks = {mark for mark in ".," if mark in text}
        is_plain = "_" not in text and ("." not in text or marks == {"."})
        values = np.empty((len(self.rows), width))
        for row in range(len(values)):
            cells = flat[row * width : (row + 1) * width]
            try:
                values[row] = [c.replace(",", ".") for c in cells] if marks == {","} else cells
                if is_plain:
                    continue
            except ValueError:
                pass
            values[row] = [self._number(row, column, marks) for column in indices]
        return values

    def together(self, columns: Sequence[str | int]) -> np.ndarray:
        """Numbers that make sense only with each other."""
        values = self.numbers(columns)
        names = ", ".join(c if isinstance(c, str) else self.header[c] for c in columns)
        is_whole = (abs(values) < 1e9).all(-1) | np.isnan(values).all(-1)
        self.refuse(~is_whole, f"{names} must be all numbers, below 1e9, or all empty")
        return values

    def _number(self, row: int, column: int, marks: set[str]) -> float:
        cell, problem = self.rows[row][column], "is not a number"
        if (mark := doubtful_mark(cell)) and marks != {mark}:
            problem = "is ambiguous; remove thousands separators, or give one more decimal"
        elif (number := parse_number(cell)) is not None:
            return number
        raise ValueError(f"{self.where(row)}, column {self.header[column]}: {cell!r} {problem}")


def read_table(path: Path, is_header: Test, expected: str) -> Table:
    """All rows as one block."""
    for table in read_blocks(path, is_header, expected, _MOST_CELLS):
        if len(table.rows) * len(table.header) >= _MOST_CELLS:
            raise ValueError(f"{path}: is over the limit of {_MOST_CELLS:,} cells")
    return table


def read_blocks(
    path: Path, is_header: Test, expected: str, size: int, is_data: Test = lambda cells: False
) -> Iterator[Table]:
    """Blocks of `size` cells, from the first line that `is_header` accepts with any separator.

    A table may do without a header if `is_data` accepts its first row. `expected` describes the
    columns, for the error message. Blank lines, comments and repeats of the header are skipped.
    """
    text = _lines(path, size)
    head = list(islice(text, _HEADER_LINES))
    named = _find_start(head, path, lambda cells: is_header(_column_names(cells)))
    if (start := named or _find_start(head, path, is_data, is_bare=True)) is None:
        raise ValueError(f"{path}: no header line found; expected {expected}")
    first, separator, titles = start
    rows = (
        (line, cells)
        for line, cells in _rows(chain(head, text), separator, path)
        if line >= first and not _is_comment(cells) and not (named and cells == titles)
    )
    top = list(islice(rows, _HEADER_LINES))
    if named and top and _filled(top[0][1]) and all(_UNIT.fullmatch(c.strip()) for c in top[0][1]):
        units = top.pop(0)[1] + [""] * len(titles)
        titles = [f"{t} ({u.strip('()[] ')})" for t, u in zip(titles, units, strict=False)]
    if not top:
        raise ValueError(f"{path}: has a header but no rows")
    filled = max(_filled(cells) for _, cells in top)
    header = _column_names(titles) if named else [*map(str, range(1, (filled or len(titles)) + 1))]
    # A "#" may mark the header as a comment, rather than name a column.
    if titles[0].strip() == "#" and filled < _filled(titles):
        header = header[1:]
    width, marks, rest = len(header), set[str](), chain(top, rows)
    while block := list(islice(rest, -(-size // width))):
        for line, cells in block:
            if len(cells) > width and _filled(cells) > width:
                raise ValueError(
                    f"{path}, line {line}: {_filled(cells)} cells under {width} column names; "
                    "put quotes round any cell that holds the separator"
                )
            cells += [""] * (width - len(cells))
        yield Table(path, header, [c for _, c in block], [n for n, _ in block], separator, marks)


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    """CSV text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(to_cell, row) for row in rows)
    return text.getvalue()


def _lines(path: Path, sample_bytes: int) -> Iterator[str]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            found = chardet.detect(
                file.read(sample_bytes), max_bytes=sample_bytes, include_encodings=_ENCODINGS
            )
            if found["encoding"] is None:
                raise UnicodeError
            file.seek(0)
            yield from io.TextIOWrapper(file, found["encoding"], "surrogateescape", newline="")
    except FileNotFoundError:
        raise FileNotFoundError(f"{path}: no such file") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{path}: not a gzip file, or a truncated one") from None
    except UnicodeError:
        raise ValueError(f"{path}: not a text table; save it as CSV") from None


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    lines = map(str.strip, lines) if separator == " " else lines
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if reader.line_num > line and any(c.count(separator) >= len(cells) for c in cells):
                raise csv.Error("a quote is not closed")
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}") from None


def _find_start(
    head: list[str], path: Path, accept: Test, is_bare: bool = False
) -> tuple[int, str, list[str]] | None:
    """The earliest line that is accepted, with the separator that gives it the most cells."""
    starts = []
    for separator in ",;\t| ":
        above = 0
        with suppress(ValueError):
            for line, cells in _rows(head, separator, path):
                if accept(cells) and (_filled(cells) or not above):
                    # A full line of text above the numbers is a header that was not understood.
                    starts += [(line, separator, cells)] * (not is_bare or above < len(cells))
                    break
                above = max(above, _filled(cells))
    return min(starts, key=lambda s: (s[0], s[1] == " ", -len(s[2])), default=None)


def _column_names(cells: list[str]) -> list[str]:
    # OpenFace writes pixels as x_0, and millimetres as X_0.
    if {"x_0", "X_0"} <= {cell.strip() for cell in cells}:
        cells = [re.sub(r"^\s*(?=[XYZ]_\d)", "mm_", cell) for cell in cells]
    plain = (re.sub(r"(?i)[(\[]\s*(px|pixels?|mm|s)\s*[)\]]", "", cell) for cell in cells)
    words = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).replace("°", " deg") for cell in plain)
    names = [re.sub(r"[\W_]+", "_", name.lower()).strip("_") for name in words]
    return names if "file" in names else ["file" if _FILE.fullmatch(n) else n for n in names]


def _is_comment(cells: list[str]) -> bool:
    """A row of numbers is none, whatever its file is called."""
    if not cells[0].startswith(("#", "```")) or is_blank(cells[0]):
        return False
    return sum(not is_blank(cell) and parse_number(cell) is not None for cell in cells) < 2


def _filled(cells: list[str]) -> int:
    """The length without the empty cells at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)
