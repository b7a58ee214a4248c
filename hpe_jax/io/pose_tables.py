"""Tables with a row for each head: its file, and its box, pose or landmarks."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from hpe_jax import rotations
from hpe_jax.geometry.boxes import is_proper
from hpe_jax.io.tables import Table, read_table

BOX = ("x0", "y0", "x1", "y1")
QUATERNION = ("qw", "qx", "qy", "qz")
ANGLES = ("yaw", "pitch", "roll")


def read_file_table(path: Path, expected: str) -> Table:
    """A table with a `file` column."""
    table = read_table(path, lambda names: "file" in names and len(set(names) - {""}) > 3, expected)
    return table.without_empty_rows()


def read_pose_table(path: Path) -> Table:
    return read_file_table(path, "the columns file, and qw, qx, qy, qz or yaw, pitch, roll")


def poses_in(table: Table, convention: str | None, unit_deg: float = 1.0) -> np.ndarray:
    """(rows, 3, 3) rotations; NaN where the pose cells are empty. A quaternion wins over angles."""
    if table.has(*QUATERNION):
        wxyz = _whole(table, QUATERNION)
        table.refuse((wxyz == 0).all(-1), "the quaternion is zero; leave a missing pose empty")
        return np.asarray(rotations.quaternion_to_matrix(wxyz))
    if not table.has(*ANGLES):
        raise ValueError(f"{table.path}: needs the columns qw, qx, qy, qz or yaw, pitch, roll")
    if convention is None:
        raise ValueError(
            f"{table.path}: gives Euler angles, so say in which order they turn: --angles 300w_lp "
            "(as datasets and papers do) or --angles yaw_first (as hpe-jax predicts)"
        )
    return np.asarray(rotations.euler_to_matrix(_whole(table, ANGLES) * unit_deg, convention))


def boxes_in(table: Table) -> np.ndarray:
    """(rows, 4) boxes; NaN where the table gives none."""
    taken = landmark_columns(table.header)
    present = [name for name in BOX if name in table.header and table.index(name) not in taken]
    if not present:
        return np.full((len(table.rows), 4), np.nan)
    if len(present) < 4:
        raise ValueError(
            f"{table.path}: a box needs the columns x0, y0, x1, y1, not only {', '.join(present)}"
        )
    boxes = _whole(table, BOX)
    table.refuse(
        np.isfinite(boxes[:, 0]) & ~is_proper(boxes),
        "the box is empty; expected x0 < x1 and y0 < y1",
    )
    return boxes


def landmark_columns(header: list[str]) -> np.ndarray:
    """The (points, axes) indices of columns named like `x0`, `x_0`, `0_x` or `landmark_0_x`."""
    families: dict[str, dict[tuple[int, str], int]] = defaultdict(dict)
    for column, name in enumerate(header):
        match = re.fullmatch(r"(?:[a-z]+_)?([xyz])_?(\d+)", name)
        match = match or re.fullmatch(r"[a-z_]*(\d+)_?([xyz])", name)
        if match:
            point, axis = sorted(match.groups())
            style = re.sub(r"\d+|(?<![a-z])[xyz](?![a-z])", "*", name)
            families[style][int(point), axis] = column
    family = max(families.values(), key=len, default={})
    points, axes = sorted({point for point, _ in family}), sorted({axis for _, axis in family})
    # Two points are a box.
    if len(points) <= 2 or len(family) != len(points) * len(axes):
        return np.zeros((0, 3), int)
    return np.array([[family[point, axis] for axis in axes] for point in points])


def landmarks_in(table: Table) -> np.ndarray | None:
    """(rows, points, axes) from a column for each coordinate, if the table has those."""
    columns = landmark_columns(table.header)
    return (
        table.numbers(columns.ravel().tolist()).reshape(-1, *columns.shape)
        if columns.size
        else None
    )


def _whole(table: Table, columns: tuple[str, ...]) -> np.ndarray:
    """Numbers that make sense only together."""
    values = table.numbers(columns)
    table.refuse(
        ~np.isfinite(values).all(-1) & ~np.isnan(values).all(-1),
        f"{', '.join(columns)} must be all numbers or all empty",
    )
    return values
