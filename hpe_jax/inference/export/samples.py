"""Inputs that ship with the package, on which an export is calibrated and checked."""

from importlib.resources import files

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from hpe_jax.io.pictures import decode_picture
from hpe_jax.kinds.kind import Batch
from hpe_jax.weights.config import ModelConfig

_ROWS = 8


def sample_batch(config: ModelConfig) -> Batch:
    """What the model reads of: crops of rendered heads, and its mean face in random poses."""
    batch = {}
    if config.landmarks:
        poses = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.4, (_ROWS**2, 3)))
        batch["landmarks"] = (np.array(config.landmarks.mean_face) @ poses.as_matrix()).astype(
            np.float32
        )
    if config.picture:
        sheet = decode_picture(
            files(__package__).joinpath("samples.jpg").read_bytes(), "samples.jpg"
        )
        tiles = (tile for row in np.split(sheet, _ROWS) for tile in np.split(row, _ROWS, 1))
        batch["images"] = np.stack([cv2.resize(t, (config.picture.image_size,) * 2) for t in tiles])
    return batch
