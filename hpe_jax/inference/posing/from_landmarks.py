"""From landmarks to poses in one compiled function: screening, the network, and the angles."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from hpe_jax.geometry.boxes import box_of, is_proper
from hpe_jax.geometry.cloud_axes import check_axes
from hpe_jax.geometry.clouds import as_clouds, unit_clouds
from hpe_jax.inference.posing.batching import LANDMARK_BATCHES, in_batches
from hpe_jax.inference.results import Poses, other_forms
from hpe_jax.kinds.kind import Batch
from hpe_jax.weights import Model, ModelConfig
from hpe_jax.weights.model import poses_of


def read_points(
    model: Model, points: Any, image_size: Any, picture: np.ndarray | None, check: bool
) -> Poses:
    """The poses of a user's points, whose axes are checked on an even sample of the faces."""
    wanted = model.config.landmarks
    assert wanted
    clouds = as_clouds(points, wanted.layout, image_size)
    poses = read_clouds(model, clouds, picture)
    if check and len(faces := np.flatnonzero(~poses.missing)):
        some = clouds.reshape(-1, *clouds.shape[-2:])[faces[:: len(faces) // 256 + 1]]
        check_axes(wanted.affine_fits(some), some[0], image_size, not wanted.layout.normalised)
    return poses


def read_clouds(model: Model, points: np.ndarray, picture: np.ndarray | None) -> Poses:
    """The poses of (..., count, 3) points in one unit, by a model that may read a crop too."""
    leading, clouds = points.shape[:-2], points.reshape(-1, *points.shape[-2:])
    # In double precision, points may lie so far from the origin that single would lose the face.
    is_single = clouds.dtype == np.float32

    def run(rows: np.ndarray) -> jax.Array:
        some = clouds.take(rows, 0)
        with np.errstate(all="ignore"):
            batch = {"landmarks": some if is_single else (some - some[:, :1]).astype(np.float32)}
        if model.config.picture and picture is not None:
            boxes = box_of(some)
            usable = np.where(is_proper(boxes)[:, None], boxes, (0, 0, 1, 1))
            batch["images"] = model.crops(picture, usable)
        return model.run(_table_of, batch)

    sizes = model.batch_sizes if model.config.picture else LANDMARK_BATCHES
    table = in_batches(run, len(clouds), sizes) if len(clouds) else np.zeros((0, 20), np.float32)
    box = table[:, 16:] if is_single else table[:, 16:] + clouds[:, 0, [0, 1, 0, 1]]
    table = table.reshape(*leading, 20)
    yaw, pitch, roll = table[..., 9], table[..., 10], table[..., 11]
    matrices, wxyz = table[..., :9].reshape(*leading, 3, 3), table[..., 12:16]
    return Poses(matrices, yaw, pitch, roll, wxyz, box.reshape(*leading, 4), np.isnan(yaw))


def _table_of(config: ModelConfig, network: Any, batch: Batch) -> jax.Array:
    """Each row is a matrix, its angles, its quaternion and a box: one array is fetched soonest."""
    assert config.landmarks
    points = batch["landmarks"].T
    signs = config.landmarks.axis_signs(clouds := unit_clouds(points))
    matrices = poses_of(config, network, batch | {"landmarks": (clouds * signs).T})
    corners = points[:2].min(1).T, points[:2].max(1).T
    table = jnp.concatenate([matrices.reshape(-1, 9), *other_forms(matrices), *corners], 1)
    return table * signs[0].T
