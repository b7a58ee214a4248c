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
FRAME = r"frames?(_?(id|idx|index|num|number|no))?"

_POSE_WORD = r"(?:head|pose|euler|angle|pred(?:icted)?|deg(?:rees?)?|rad(?:ians?)?)"
_ANGLES = [f"({_POSE_WORD}_)*{angle}(_{_POSE_WORD})*" for angle in ANGLES]
# The relative angles that we write are never the pose.
_LIKE_ANGLE = r"(?!relative_)(.*_)?(yaw|pitch|roll)([_0-9].*)?"
_PARTS = [f"q_?{axis}|quat_{axis}" for axis in "wxyz"]
_POSE = "qw, qx, qy, qz or yaw, pitch, roll"


def read_pose_table(path: Path, columns: str = _POSE) -> Table:
    """A table with a `file` column. `columns` are the others, for the error message."""
    expected = f"the columns file, and {columns}"
    return read_table(path, lambda names: "file" in names and len({*names} - {""}) > 3, expected)


def poses_in(table: Table, convention: str | None) -> np.ndarray:
    """(rows, 3, 3) rotations; NaN where the pose cells are empty."""
    values = pose_numbers(table)
    if values.shape[1] == 3:
        if convention is None:
            raise ValueError(
                f"{table.path}: gives Euler angles, so say in which order they turn: --angles "
                "300w_lp (as datasets and papers do) or --angles yaw_first (as hpe-jax predicts)"
            )
        return np.asarray(rotations.euler_to_matrix(values, convention))
    poses = np.asarray(rotations.quaternion_to_matrix(values))
    if table.named(_LIKE_ANGLE):
        angles = _in_degrees(table)
        differs = np.isfinite(angles[:, 0])
        table.refuse(differs & np.isnan(values[:, 0]), "has angles but no quaternion")
        for order in ("yaw_first", "300w_lp", convention):
            if order and differs.any():
                other = np.asarray(rotations.euler_to_matrix(angles, order))
                differs &= (abs(other - poses) > 0.03).any((1, 2))
        table.refuse(differs, "the angles and the quaternion differ; remove the columns of one")
    return poses


def pose_numbers(table: Table) -> np.ndarray:
    """(rows, 4) quaternions if the table has them, or else (rows, 3) angles in degrees."""
    if table.named(any_part := "|".join(_PARTS)):
        values = table.together(_once_each(table, _PARTS, any_part))
        table.refuse((values == 0).all(-1), "the quaternion is zero; leave a missing pose empty")
        return values
    values = _in_degrees(table)
    table.refuse((abs(values) > 3600).any(-1), "an angle is over ten turns; check its decimals")
    table.refuse((abs(values) > 360).all(-1), "is no pose; leave a missing one empty")
    given = values[np.isfinite(values[:, 0])]
    # A few labels, as in AFLW2000, go past a whole turn.
    is_small = (abs(given) < 6.3).all(-1).sum() > 0.9 * len(given)
    if is_small and (given % 1).any() and not re.search("deg|rad", str(table.named(_LIKE_ANGLE))):
        raise ValueError(
            f"{table.path}: the angles look like radians; name the columns yaw_rad, pitch_rad, "
            "roll_rad if they are, or yaw_deg, pitch_deg, roll_deg if they are degrees"
        )
    return values


def _once_each(table: Table, patterns: list[str], alike: str) -> list[str]:
    """A column for each pattern. No other may be `alike`, for it could be the one that is meant."""
    found, suspects = [*map(table.named, patterns)], table.named(alike)
    if {*map(len, found)} != {1} or len(suspects) > len(found):
        has = ", ".join(suspects or table.header[:12])
        raise ValueError(f"{table.path}: needs the columns {_POSE}, once each; it has {has}")
    return [name for (name,) in found]


def _in_degrees(table: Table) -> np.ndarray:
    names = _once_each(table, _ANGLES, _LIKE_ANGLE)
    if len({"rad" in name for name in names}) > 1:
        raise ValueError(f"{table.path}: {', '.join(names)} must be in one unit, and named for it")
    return table.together(names) * (180 / np.pi if "rad" in names[0] else 1)


def landmark_columns(header: list[str]) -> np.ndarray:
    """The (points, axes) names of columns such as `x0`, `x_0`, `0_x` or `landmark_0_x`."""
    families: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
    for name in header:
        match = re.fullmatch(r"(?:[a-z]+_)?([xyz])_?(\d{1,6})", name)
        if match := match or re.fullmatch(r"[a-z_]*(\d{1,6})_?([xyz])", name):
            point, axis = sorted(match.groups())
            style = re.sub(r"\d+|(?<![a-z])[xyz](?![a-z])", "*", name)
            families[style].append((int(point), axis, name))
    family = max(map(sorted, families.values()), key=len, default=[])
    points, axes = {point for point, _, _ in family}, sorted({axis for _, axis, _ in family})
    # Two points are a box.
    if len(points) <= 2 or [axis for _, axis, _ in family] != axes * len(points):
        return np.zeros((0, 3), object)
    return np.array([name for _, _, name in family], object).reshape(len(points), -1)


def landmarks_in(table: Table) -> np.ndarray:
    """(rows, points, axes) from a column for each coordinate; no points if it has none."""
    names = landmark_columns(table.header)
    return table.numbers([*names.flat]).reshape(len(table.rows), *names.shape)
