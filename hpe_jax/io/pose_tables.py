"""Tables with a row for each head: its file, and its box, pose or landmarks."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from hpe_jax import rotations
from hpe_jax.io.tables import Table, read_table

BOX = ("x0", "y0", "x1", "y1")
QUATERNION = ("qw", "qx", "qy", "qz")
ANGLES = ("yaw", "pitch", "roll")
FRAME = r"frame(_?(id|idx|index|num|number|no))?"

_POSE_WORD = r"(?:head|pose|euler|angle|pred(?:icted)?|deg(?:rees?)?|rad(?:ians?)?)"


def read_file_table(path: Path, expected: str) -> Table:
    """A table with a `file` column."""
    return read_table(path, _names_files, expected).without_empty_rows()


def read_pose_table(path: Path) -> Table:
    return read_file_table(path, "the columns file, and qw, qx, qy, qz or yaw, pitch, roll")


def poses_in(table: Table, convention: str | None) -> np.ndarray:
    """(rows, 3, 3) rotations; NaN where the pose cells are empty. A quaternion wins over angles."""
    values = pose_numbers(table)
    if values.shape[1] == 4:
        return np.asarray(rotations.quaternion_to_matrix(values))
    if convention is None:
        raise ValueError(
            f"{table.path}: gives Euler angles, so say in which order they turn: --angles 300w_lp "
            "(as datasets and papers do) or --angles yaw_first (as hpe-jax predicts)"
        )
    return np.asarray(rotations.euler_to_matrix(values, convention))


def pose_numbers(table: Table) -> np.ndarray:
    """(rows, 4) quaternions if the table has them, or else (rows, 3) angles in degrees."""
    parts = [table.named(f"q_?{axis}|quat_{axis}") for axis in "wxyz"]
    angles = [table.named(f"(?:{_POSE_WORD}_)*{a}(?:_{_POSE_WORD})*") for a in ANGLES]
    names = [name for found in (parts if any(parts) else angles) for name in found]
    if {len(found) for found in (parts if any(parts) else angles)} != {1}:
        raise ValueError(
            f"{table.path}: needs the columns qw, qx, qy, qz or yaw, pitch, roll, once each; "
            f"it has {', '.join(names or table.header[:12])}"
        )
    values = table.together(names)
    if any(parts):
        table.refuse((values == 0).all(-1), "the quaternion is zero; leave a missing pose empty")
        if (is_empty := np.isnan(values[:, 0])).any():
            unused = table.numbers([name for found in angles for name in found])
            table.refuse(is_empty & np.isfinite(unused).any(-1), "has angles but no quaternion")
        return values
    table.refuse((abs(values) > 3600).any(-1), "an angle is over ten turns; check its decimals")
    given = values[np.isfinite(values)]
    is_small = (abs(given) < 3.15).all() or (abs(given - 3.14) < 3.15).all()
    if is_small and (given % 1).any() and not re.search("deg|rad", " ".join(names)):
        raise ValueError(
            f"{table.path}: the angles look like radians; name the columns yaw_rad, pitch_rad, "
            "roll_rad if they are, or yaw_deg, pitch_deg, roll_deg if they are degrees"
        )
    return np.where(["rad" in name for name in names], np.degrees(values), values)


def landmark_columns(header: list[str]) -> np.ndarray:
    """The (points, axes) indices of columns named like `x0`, `x_0`, `0_x` or `landmark_0_x`."""
    families: dict[str, list[tuple[int, str, int]]] = defaultdict(list)
    for column, name in enumerate(header):
        match = re.fullmatch(r"(?:[a-z]+_)?([xyz])_?(\d{1,6})", name)
        if match := match or re.fullmatch(r"[a-z_]*(\d{1,6})_?([xyz])", name):
            point, axis = sorted(match.groups())
            style = re.sub(r"\d+|(?<![a-z])[xyz](?![a-z])", "*", name)
            families[style].append((int(point), axis, column))
    family = max(families.values(), key=len, default=[])
    family.sort()
    points, axes = {point for point, _, _ in family}, sorted({axis for _, axis, _ in family})
    # Two points are a box.
    if len(points) <= 2 or [axis for _, axis, _ in family] != axes * len(points):
        return np.zeros((0, 3), int)
    return np.array([column for _, _, column in family]).reshape(len(points), -1)


def landmarks_in(table: Table) -> np.ndarray | None:
    """(rows, points, axes) from a column for each coordinate, if the table has those."""
    if not (columns := landmark_columns(table.header)).size:
        return None
    return table.numbers(columns.ravel().tolist()).reshape(-1, *columns.shape)


def _names_files(names: list[str]) -> bool:
    return "file" in names and len(set(names) - {""}) > 3
