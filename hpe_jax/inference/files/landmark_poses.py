"""From landmark files to the rows of `poses.csv`."""

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from hpe_jax.geometry.layouts import LAYOUTS
from hpe_jax.inference.estimator import Estimator, load
from hpe_jax.io.landmark_files import read_landmarks
from hpe_jax.io.pose_rows import Row
from hpe_jax.io.progress import note

_DEFAULT_MODELS = {
    count: f"gads-{name}" for name in ("68", "mesh") for count in LAYOUTS[name].points
}


def pose_rows(
    paths: Sequence[Path], model: str | None, image_size: tuple[int, int] | None
) -> dict[Path, list[Row]]:
    """For each file, a row for every frame. Without `model`, the point count chooses one."""
    estimators: dict[str, Estimator] = {}
    counts: Sequence[int] = list(_DEFAULT_MODELS)
    if model and paths:
        config = estimators.setdefault(model, load(model)).model.config
        if config.picture or not config.landmarks:
            raise ValueError(f"{model}: reads pictures, and {paths[0]} is not named like one")
        counts = config.landmarks.layout.points
    rows: dict[Path, list[Row]] = {path: [] for path in paths}
    for path in paths:
        given = read_landmarks(path, counts)
        name = model or _DEFAULT_MODELS.get(given.points.shape[1])
        if name is None:
            raise ValueError(
                f"{path}: expected 68, 468 or 478 points of x, y and z a face, "
                f"got shape {given.points.shape}"
            )
        if name not in estimators:
            estimators[name] = load(name)
        try:
            size = given.image_size if image_size is None else image_size
            poses = estimators[name].from_landmarks(given.points, image_size=size)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        count = len(poses.missing)
        if poses.missing.any():
            note(f"{path}: {poses.missing.sum()} of {count} frames lack points or are no face")
        blank = np.full(count, np.nan)
        times = blank if given.times is None else given.times
        numbers = [
            blank,
            poses.box,
            blank,
            poses.yaw,
            poses.pitch,
            poses.roll,
            poses.quaternion,
            blank,
        ]
        for file, frame, time, rest in zip(
            given.files or [str(path)] * count,
            range(count) if given.frames is None else given.frames.tolist(),
            times.tolist(),
            np.column_stack(numbers).tolist(),
            strict=True,
        ):
            rows[path].append((file, _exact(frame), _exact(time), *rest))
    return rows


def _exact(value: object) -> object:
    """A frame number or a time as it came, not rounded like a measurement."""
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else Decimal(repr(value))
    return value
