"""Inputs that ship with the package, on which an export is calibrated and checked."""

from importlib.resources import files

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.io.pictures import decode_picture
from hpe_jax.kinds.kind import Batch
from hpe_jax.weights.predictor import Usage

_ROWS = 8


def sample_batch(usage: Usage) -> Batch:
    """What the model reads of: crops of rendered heads, and its mean face in random poses."""
    batch = {}
    if usage.landmarks:
        poses = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.4, (_ROWS**2, 3)))
        batch["landmarks"] = (np.array(usage.landmarks.mean_face) @ poses.as_matrix()).astype(
            np.float32
        )
    if usage.image_size:
        sheet = decode_picture(
            files(__package__).joinpath("samples.jpg").read_bytes(), "samples.jpg"
        )
        if usage.role == "detector":
            # Rows of heads, of a size that a detector finds.
            return {"images": cv2.resize(sheet, (48 * _ROWS,) * 2).reshape(_ROWS, 48, -1, 3)}
        tiles = (tile for row in np.split(sheet, _ROWS) for tile in np.split(row, _ROWS, 1))
        batch["images"] = np.stack([cv2.resize(t, (usage.image_size,) * 2) for t in tiles])
    return batch
