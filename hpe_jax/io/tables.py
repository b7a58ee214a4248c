"""The table reader and writer, for CSV as programs, spreadsheets and people write it."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from hpe_jax.io.cells import BLANKS, parse_number, text_of, to_cell

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_HEADER_LINES, _MOST_CELLS = 100, 10**8
_UNIT = re.compile(r"(?i)\s*[(\[]?(°|deg(rees?)?|rad(ians?)?|px|pixels?|mm|m?s|)[)\]]?\s*")
_FILE = re.compile(r"file_?(name|path)|path|image(_name|_path)?|picture")
# A mark with these digits beside it separates no thousands.
_DECIMAL = r"[{}](?:\d\d?(?!\d)|\d{{4}}|\d+[eE]|(?<=\d{{4}}.)|(?<=(?<!\d)0.))"
_THOUSANDS = r"(?m)^[^\w\n]*[1-9]\d{{0,2}}[{}]\d{{3}}[^\w\n]*$"

Test = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    """Column names in lower case, with `_` between words; numbers if the table has no header."""
    rows: dict[int, list[str]]
    """By their lines in the file, from 1."""
    separator: str = ","
    marks: set[str] = field(default_factory=set)
    """The decimal marks met so far, which all blocks of a file share."""

    def where(self, row: int) -> str:
        return f"{self.path}, line {[*self.rows][row]}"

    def refuse(self, rows: np.ndarray | np.bool, reason: str) -> None:
        """Raise an error that names the first of the rows in this mask, if there is one."""
        if rows.any():
            raise ValueError(f"{self.where(int(rows.argmax()))}: {reason}")

    def named(self, pattern: str) -> list[str]:
        """The names that a regular expression matches."""
        return list(filter(re.compile(pattern).fullmatch, self.header))

    def without_empty_rows(self) -> "Table":
        rows = self.rows.items()
        kept = {n: row for n, row in rows if any(c.strip().lower() not in BLANKS for c in row)}
        return replace(self, rows=kept)

    def text(self, name: str) -> list[str]:
        return [*map(text_of, self._cells([name]))]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """(rows, columns) floats, NaN where a cell is empty. A decimal comma is understood."""
        cells = self._cells(names)
        values = [*map(parse_number, cells)]
        if None in values:
            index, problem = values.index(None), "is not a number"
        elif (index := self._first_ambiguous(cells)) >= 0:
            problem = "is ambiguous; remove thousands separators, or give one more decimal"
        else:
            return np.reshape(np.array(values, float), (len(self.rows), len(names)))
        row, column = divmod(index, len(names))
        raise ValueError(f"{self.where(row)}, column {names[column]}: {cells[index]!r} {problem}")

    def together(self, names: Sequence[str]) -> np.ndarray:
        """Numbers that make sense only with each other."""
        values = self.numbers(names)
        is_whole = (abs(values) < 1e9).all(-1) | np.isnan(values).all(-1)
        self.refuse(~is_whole, f"{', '.join(names)} must be all numbers, below 1e9, or all empty")
        return values

    def _cells(self, names: Sequence[str]) -> list[str]:
        last = {name: column for column, name in enumerate(self.header)}
        if twice := {name for c, name in enumerate(self.header) if c != last[name]} & {*names}:
            raise ValueError(f"{self.path}: has more than one column {min(twice)}")
        columns = [last[name] for name in names]
        return [row[column] for row in self.rows.values() for column in columns]

    def _first_ambiguous(self, cells: list[str]) -> int:
        """The index of a cell such as 1,234 whose mark may not be the decimal one, or -1."""
        text = "\n".join(map(str.strip, cells))
        used = {mark for mark in ".," if mark in text}
        self.marks.update(mark for mark in used if re.search(_DECIMAL.format(mark), text))
        marks = self.marks or ({"."} if self.separator == "," else set())
        # Without one whole number among them, they were all written with three decimals.
        marks = marks or (set() if re.search(r"(?m)^\W*[1-9]\d*\W*$", text) else used)
        doubtful = "".join(mark for mark in used if marks != {mark})
        match = re.search(_THOUSANDS.format(doubtful), text) if doubtful else None
        return text.count("\n", 0, match.start()) if match else -1


def read_table(path: Path, is_header: Test, expected: str) -> Table:
    """All rows that are not empty."""
    table = next(read_blocks(path, is_header, expected, _MOST_CELLS))
    if len(table.rows) * len(table.header) >= _MOST_CELLS:
        raise ValueError(f"{path}: is over the limit of {_MOST_CELLS:,} cells")
    return table.without_empty_rows()


def read_blocks(path: Path, is_header: Test, expected: str, size: int) -> Iterator[Table]:
    """Blocks of `size` cells, from the first line that `is_header` accepts with any separator.

    Numbers need no header if it accepts the names 0, 1, and so on. `expected` describes the
    columns, for the error message. Blank lines, comments and repeats of the header are skipped.
    """
    text = _lines(path, size)
    head = list(islice(text, _HEADER_LINES))
    if (start := min(_starts(head, path, is_header), default=None)) is None:
        raise ValueError(f"{path}: no header line found; expected {expected}")
    is_bare, first, *_, separator, titles = start
    rows = (
        (line, cells)
        for line, cells in _rows(chain(head, text), separator, path)
        if line >= first and not _is_comment(cells) and (is_bare or cells != titles)
    )
    top = list(islice(rows, _HEADER_LINES))
    if top and _filled(top[0][1]) and all(map(_UNIT.fullmatch, top[0][1])):
        units = iter(top.pop(0)[1])
        titles = [f"{title} ({next(units, '').strip('()[] ')})" for title in titles]
    if not top:
        raise ValueError(f"{path}: has a header but no rows")
    filled = max(_filled(cells) for _, cells in top)
    # A "#" may mark the header as a comment, rather than name a column.
    titles = titles[1:] if titles[0].strip() == "#" and filled < _filled(titles) else titles
    header = [*map(str, range(filled or len(titles)))] if is_bare else column_names(titles)
    table, rest = Table(path, header, {}, separator), chain(top, rows)
    while block := dict(islice(rest, -(-size // len(header)))):
        for line, cells in block.items():
            if _filled(cells) > len(header):
                raise ValueError(
                    f"{path}, line {line}: {_filled(cells)} cells under {len(header)} column "
                    "names; put quotes round any cell that holds the separator"
                )
            cells += [""] * (len(header) - len(cells))
        yield replace(table, rows=block)


def format_rows(rows: Iterable[Sequence[object]]) -> str:
    """CSV text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(to_cell, row) for row in rows)
    return text.getvalue()


def column_names(cells: list[str]) -> list[str]:
    # OpenFace writes pixels as x_0, and millimetres as X_0.
    if {"x_0", "X_0"} <= {cell.strip() for cell in cells}:
        cells = [re.sub(r"^\s*(?=[XYZ]_\d)", "mm_", cell) for cell in cells]
    plain = (re.sub(r"(?i)[(\[]\s*(px|pixels?|mm|s)\s*[)\]]", "", cell) for cell in cells)
    words = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).replace("°", " deg") for cell in plain)
    names = [re.sub(r"[\W_]+", "_", name.lower()).strip("_") for name in words]
    return names if "file" in names else ["file" if _FILE.fullmatch(n) else n for n in names]


def _lines(path: Path, sample_bytes: int) -> Iterator[str]:
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            sample = file.read(sample_bytes)
            found = chardet.detect(sample, max_bytes=sample_bytes, include_encodings=_ENCODINGS)
            if found["encoding"] is None:
                raise UnicodeError
            file.seek(0)
            yield from io.TextIOWrapper(file, found["encoding"], "surrogateescape", newline="")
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
            if len(cells) > 1 or "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}") from None


def _starts(head: list[str], path: Path, is_header: Test) -> Iterator[tuple[Any, ...]]:
    """Lines where the table may start. A header sorts first, then the earliest, then the widest."""
    for separator in ",;\t| ":
        above = 0
        with suppress(ValueError):
            for line, cells in _rows(head, separator, path):
                width = _filled(cells) or len(cells) * (not above)
                is_bare = not is_header(column_names(cells))
                # A full line of text above the numbers is a header that was not understood.
                is_data = (
                    above < width < 2 * sum(parse_number(c) is not None for c in cells[:width])
                )
                if not is_bare or (is_data and is_header([*map(str, range(width))])):
                    yield is_bare, line, separator == " ", -len(cells), separator, cells
                if not is_bare:
                    break
                above = max(above, _filled(cells))


def _is_comment(cells: list[str]) -> bool:
    """A row with numbers, or with a file's name and a list, is none."""
    is_marked = cells[0].startswith(("#", "```")) and cells[0].lower() not in BLANKS
    return is_marked and sum(bool(re.search(r"^[^#\w]*\d|\.\w+$", cell)) for cell in cells) < 2


def _filled(cells: list[str]) -> int:
    """The length without the empty cells at the end."""
    return next((i + 1 for i in reversed(range(len(cells))) if cells[i].strip()), 0)
