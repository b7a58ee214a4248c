"""From landmarks to poses in one step of the model: screening, and the network."""

from typing import Any

import numpy as np

from hpe_jax.geometry.angles import angles_and_quaternions
from hpe_jax.geometry.boxes import box_of, is_proper
from hpe_jax.geometry.cloud_axes import check_axes
from hpe_jax.geometry.clouds import as_clouds, rolled, unit_clouds
from hpe_jax.inference.posing.batching import LANDMARK_BATCHES, in_batches
from hpe_jax.inference.results import Poses
from hpe_jax.weights.predictor import Predict, Predictor, Usage


def read_points(
    model: Predictor, points: Any, image_size: Any, picture: np.ndarray | None, check: bool
) -> Poses:
    """The poses of a user's points, whose axes are checked on an even sample of the faces."""
    wanted = model.usage.landmarks
    assert wanted
    clouds = as_clouds(points, wanted.layout, image_size)
    poses = read_clouds(model, clouds, picture)
    if check and len(faces := np.flatnonzero(~poses.missing)):
        some = clouds.reshape(-1, *clouds.shape[-2:])[faces[:: len(faces) // 256 + 1]]
        check_axes(wanted.affine_fits(some), some[0], image_size, not wanted.layout.normalised)
    return poses


def read_clouds(model: Predictor, points: np.ndarray, picture: np.ndarray | None) -> Poses:
    """The poses of (..., count, 3) points in one unit, by a model that may read a crop too."""
    leading, clouds = points.shape[:-2], points.reshape(-1, *points.shape[-2:])
    # In double precision, points may lie so far from the origin that single would lose the face.
    is_single = clouds.dtype == np.float32

    @np.errstate(all="ignore")
    def run(rows: np.ndarray) -> Any:
        some = clouds.take(rows, 0)
        batch = {"landmarks": some if is_single else (some - some[:, :1]).astype(np.float32)}
        if model.usage.image_size and picture is not None:
            boxes = box_of(some)
            usable = np.where(is_proper(boxes)[:, None], boxes, (0, 0, 1, 1))
            batch["images"] = model.crops(picture, usable)
        return model.run(_table_of, batch)

    sizes = LANDMARK_BATCHES[:2] if model.usage.image_size else LANDMARK_BATCHES
    table = np.zeros((0, 13), np.float32)
    if len(clouds):
        table = in_batches(run, len(clouds), sizes, threaded=len(clouds) > 2 * sizes[-1])
    box = table[:, 9:] if is_single else table[:, 9:] + clouds[:, 0, [0, 1, 0, 1]]
    angles, wxyz = angles_and_quaternions(matrices := table[:, :9].reshape(-1, 3, 3))
    columns = matrices, *angles.T, wxyz, box, np.isnan(angles[:, 0])
    return Poses(*(column.reshape(leading + column.shape[1:]) for column in columns))


def _table_of(usage: Usage, predict: Predict, batch: dict[str, Any]) -> Any:
    """Each row is a matrix and a box: one array is fetched soonest."""
    assert usage.landmarks
    points = batch["landmarks"].T
    signs = usage.landmarks.axis_signs(clouds := unit_clouds(points))
    clouds, rolls = clouds * signs, None
    # MediaPipe follows a face through any roll, but a model of its mesh has learnt upright ones.
    if usage.landmarks.layout.normalised and not usage.image_size:
        clouds = rolled(clouds, -(rolls := usage.landmarks.excess_rolls(clouds)))
    matrices = predict(batch | {"landmarks": clouds.T})["rotation"]
    if rolls is not None:
        matrices = rolled(matrices.mT.T, rolls).T.mT
    columns = [matrices.reshape(-1, 9), points[:2].min(1).T, points[:2].max(1).T]
    return points.__array_namespace__().concat(columns, axis=1) * signs[0].T
