"""The rows of a table of poses, with the cells of `COLUMNS`."""

from collections.abc import Sequence

import numpy as np

from hpe_jax.inference.results import Head, Poses
from hpe_jax.io.pose_rows import Row


def head_rows(start: Row, heads: Sequence[Head], position: bool, landmarks: bool) -> list[Row]:
    """A row for each head, or else `start` alone, which holds the file, the frame and the time."""
    return [
        [
            *(*start, head.track, *head.box, head.score, head.yaw, head.pitch, head.roll),
            *(*head.quaternion.tolist(), head.error_deg),
            *(_cells(head.position, 3) if position else ()),
            *(_cells(head.landmarks, 68 * 3) if landmarks else ()),
        ]
        for head in heads
    ] or [start]


def pose_cells(poses: Poses) -> np.ndarray:
    """Each face's cells from `x0` to `qz`, along a last axis."""
    score = np.full(poses.yaw.shape, np.nan)
    scalars = np.stack([score, poses.yaw, poses.pitch, poses.roll], -1)
    return np.concatenate([poses.box, scalars, poses.quaternion], -1)


def _cells(values: np.ndarray | None, count: int) -> Row:
    return [None] * count if values is None else values.ravel().tolist()
