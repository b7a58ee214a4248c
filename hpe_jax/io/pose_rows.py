"""Writing `poses.csv`, or the same rows as JSON Lines, while they are being made."""

import gzip
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

from hpe_jax.io.pose_tables import ANGLES, BOX, QUATERNION
from hpe_jax.io.signals import uninterrupted
from hpe_jax.io.tables import format_rows

COLUMNS = ("file", "frame", "time", "track", *BOX, "score", *ANGLES, *QUATERNION, "error_deg")
POSITION = ("x_m", "y_m", "z_m")
VELOCITY = ("velocity_x", "velocity_y", "velocity_z", "speed")
RELATIVE = tuple(f"relative_{angle}" for angle in ANGLES)
LANDMARKS = tuple(f"landmark_{point}_{axis}" for point in range(68) for axis in "xyz")

Row = Sequence[object]

STANDARD_OUTPUT = Path("-")
_OTHER_FORMATS = (
    ".json .yaml .yml .xml .html .xlsx .xls .ods .tsv .parquet .feather .arrow .npy .npz .pkl "
    ".pickle .mat .h5 .hdf5 .db .sqlite .zip .tar .tgz .7z .gzip .bz2 .xz .lzma .zst .lz4 .br"
)
_GZIP_MEMBER_BYTES = 2**16


class RowWriter:
    """An earlier file stays until the first rows come. Short rows are filled with empty cells.

    However the run ends, the file holds whole rows.
    """

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path, self._columns = path, columns
        self._is_gzip = path.suffix.lower() == ".gz"
        suffix = Path(path.stem if self._is_gzip else path).suffix.lower()
        self._is_json = suffix in (".jsonl", ".ndjson")
        self._header: list[Row] = [columns]
        self._pending = bytearray()
        self._file: BinaryIO | None = None
        if suffix in _OTHER_FORMATS.split():
            raise ValueError(
                f"{path}: rows are written as .csv or, as JSON Lines, .jsonl; add .gz to compress"
            )

    def write(self, rows: Iterable[Row]) -> None:
        full = [[*row, *[None] * (len(self._columns) - len(row))] for row in rows]
        if self._is_json:
            objects = (dict(zip(self._columns, map(_plain, row), strict=True)) for row in full)
            text = "".join(json.dumps(one) + "\n" for one in objects)
        else:
            text = format_rows([*self._header, *full])
        self._header = []
        self._pending += text.encode(errors="surrogateescape")
        if not (self._is_gzip and self._file and len(self._pending) < _GZIP_MEMBER_BYTES):
            self._flush()

    def close(self) -> None:
        try:
            if self._pending:
                self._flush()
        finally:
            if self._file:
                self._file.close()

    @uninterrupted()
    def _flush(self) -> None:
        # A gzip file may have many members, and is whole after each.
        data = gzip.compress(self._pending, 6) if self._is_gzip else bytes(self._pending)
        self._pending.clear()
        done = 0
        try:
            self._file = self._file or self._open()
            while done < len(data):
                done += self._file.write(data[done:])
        except BrokenPipeError:
            raise
        except OSError as error:
            if self._file and done:
                whole = 0 if self._is_gzip else data.rfind(b"\n", 0, done) + 1
                with suppress(OSError):
                    self._file.truncate(self._file.tell() - done + whole)
            raise OSError(f"{self._path}: cannot be written ({error.strerror})") from error

    def _open(self) -> BinaryIO:
        """Unbuffered, so that a killed run keeps every row."""
        if self._path == STANDARD_OUTPUT:
            return open(1, "wb", buffering=0, closefd=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.open("wb", buffering=0)


def _plain(value: object) -> object:
    if isinstance(value, float):
        return float(f"{value:.7g}") if value == value else None
    return float(value) if isinstance(value, Decimal) else value
