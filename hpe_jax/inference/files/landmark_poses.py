"""From landmark files to the rows of `poses.csv`."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from hpe_jax.geometry.cloud_axes import check_axes
from hpe_jax.geometry.clouds import LandmarkInput, as_clouds, is_normalised
from hpe_jax.geometry.layouts import LAYOUTS
from hpe_jax.inference.files.options import Options
from hpe_jax.inference.posing.from_landmarks import read_clouds
from hpe_jax.inference.tables.rows import pose_cells
from hpe_jax.io.landmark_files import Faces, landmark_blocks
from hpe_jax.io.pose_rows import Row
from hpe_jax.io.progress import note
from hpe_jax.weights.opening import open_model
from hpe_jax.weights.predictor import Predictor

_DEFAULT_MODELS = {
    count: f"gads-{name}" for name in ("68", "mesh") for count in LAYOUTS[name].points
}
_bundled = cache(open_model)


def pose_rows(path: Path, model: Predictor | None, options: Options) -> Iterator[list[Row]]:
    """Read a file now, and give its rows later. Without a model, the point count chooses one."""
    if model and (model.usage.image_size or not model.usage.landmarks):
        raise ValueError(f"{options.model}: reads pictures, and {path} is not one")
    wanted = model.usage.landmarks if model else None
    blocks, fits, example, has_points, strays = [], [], None, False, 0
    for faces in landmark_blocks(path, wanted.layout.points if wanted else [*_DEFAULT_MODELS]):
        if not (model or faces.points.shape[1] in _DEFAULT_MODELS):
            raise ValueError(
                f"{path}: expected 68, 468 or 478 points of x, y and z a face, "
                f"got shape {faces.points.shape}"
            )
        if options.needs_times and not faces.times:
            raise ValueError(
                f"{path}: has no times, which --velocity, --neutral-seconds and --summary need; "
                "give a table a column time, or an .npz file an array times"
            )
        model = model or _bundled(_DEFAULT_MODELS[faces.points.shape[1]])
        wanted, size = model.usage.landmarks, options.image_size or faces.image_size
        assert wanted
        with _named(path):
            clouds = _clouds(faces.points, wanted, size)
        poses = read_clouds(model, clouds, None)
        has_points |= bool((np.fmax.reduce(clouds, 1) > np.fmin.reduce(clouds, 1)).any())
        if len(found := clouds[~poses.missing]):
            fits.append(wanted.affine_fits(found))
            example = found[0], size
            strays += _far_from(fits[-1], poses.rotation[~poses.missing]).sum()
        blocks.append((faces._replace(points=np.zeros(0)), pose_cells(poses)))
    missing = np.concatenate([np.isnan(numbers[:, -1]) for _, numbers in blocks] or [[]])
    if example is None and (has_points or not blocks):
        raise ValueError(f"{path}: holds no face; expected x, y and z of each point in its turn")
    if options.check_axes and example:
        with _named(path):
            check_axes(np.concatenate(fits), *example, from_behind=False)
    if missing.any():
        note(f"{path}: {missing.sum()} of {len(missing)} faces lack points or are no face")
    if strays:
        note(
            f"{path}: the poses of {strays} faces are far from how their points lie; "
            "the model may not know such poses, as upside down"
        )
    starts = np.cumsum([0, *(len(numbers) for _, numbers in blocks)]).tolist()
    return chain.from_iterable(
        _rows(path, start, *block) for start, block in zip(starts, blocks, strict=False)
    )


def _far_from(fits: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Where the x or y of a pose is 45° from that of the affine fit, whichever way z points."""
    cosines = (fits * poses).sum(-1) / np.linalg.norm(fits, axis=-1)
    return (cosines[:, :2] < 0.7).any(-1)


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _clouds(points: np.ndarray, wanted: LandmarkInput, size: object) -> np.ndarray:
    layout = wanted.layout
    # py-feat scales the x and y of MediaPipe's mesh to pixels, and leaves z in its crop's unit.
    is_mesh = layout.normalised and points.shape[1] in layout.points and points.shape[2] == 3
    if is_mesh and not is_normalised(points):
        points = wanted.with_depth_to_scale(points[:, : layout.count])
    return as_clouds(points, layout, size)


def _rows(path: Path, start: int, faces: Faces, numbers: np.ndarray) -> Iterator[list[Row]]:
    for first in range(0, len(numbers), 1000):
        yield [
            (
                faces.files[row] if faces.files else str(path),
                _exact(faces.frames[row]) if faces.frames else start + row,
                _exact(faces.times[row]) if faces.times else None,
                _exact(faces.tracks[row]) if faces.tracks else None,
                *values,
            )
            for row, values in enumerate(numbers[first : first + 1000].tolist(), first)
        ]


def _exact(value: object) -> object:
    """A frame number or a time as it came, not rounded like a measurement."""
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else Decimal(repr(value))
    return value
