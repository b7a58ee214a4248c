"""Writing `poses.csv`, or the same rows as JSON Lines, while they are being made."""

import json
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

from hpe_jax.io.pose_tables import ANGLES, BOX, QUATERNION
from hpe_jax.io.tables import format_rows

COLUMNS = ("file", "frame", "time", "track", *BOX, "score", *ANGLES, *QUATERNION, "error_deg")
POSITION = ("x_m", "y_m", "z_m")

Row = Sequence[object]


class RowWriter:
    """An earlier file stays until the first rows come. Short rows are filled with empty cells."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path, self._columns = path, columns
        self._is_json = path.suffix.lower() in (".jsonl", ".ndjson")
        self._file: BinaryIO | None = None
        if path.suffix.lower() in (".json", ".xlsx", ".xls", ".tsv"):
            raise ValueError(f"{path}: rows are written as .csv or, as JSON Lines, .jsonl")

    def write(self, rows: Iterable[Row]) -> None:
        full = [[*row, *[None] * (len(self._columns) - len(row))] for row in rows]
        if self._is_json:
            objects = (dict(zip(self._columns, map(_plain, row), strict=True)) for row in full)
            text = "".join(json.dumps(one) + "\n" for one in objects)
        else:
            text = format_rows(full if self._file else [self._columns, *full])
        try:
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                # Unbuffered, so that a killed run keeps every row.
                self._file = self._path.open("wb", buffering=0)
            data = memoryview(text.encode(errors="surrogateescape"))
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OSError(f"{self._path}: cannot be written ({error.strerror})") from error

    def close(self) -> None:
        if self._file:
            self._file.close()


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.7g}") if value == value else None
    return float(value) if isinstance(value, Decimal) else value
