"""`hpe_jax.load` and what it returns."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import nnx

from hpe_jax import rotations
from hpe_jax.geometry.boxes import box_of, is_proper, is_within
from hpe_jax.geometry.clouds import as_clouds, unit_clouds
from hpe_jax.geometry.crop import crop_transform, warp
from hpe_jax.inference.results import Head, Poses
from hpe_jax.io.pictures import as_picture
from hpe_jax.weights import Model, load_model
from hpe_jax.weights.config import Batch

# Batches are padded to a few sizes, so that inputs of every length share their compilations.
_PICTURE_BATCHES, _LANDMARK_BATCHES = (1, 4, 32), (1, 64, 2048)


def load(model: str | os.PathLike[str], network: nnx.Module | None = None) -> "Estimator":
    """A bundled model by name, or a model or run folder. `network` is for your own architecture."""
    return Estimator(load_model(model, network))


class Estimator:
    """Poses from pictures with boxes, or from landmarks, whichever the model reads."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __call__(self, image: Any, boxes: Any) -> list[Head]:
        """One head for each `(x0, y0, x1, y1)` box round a face, from brows to chin, in order.

        `image` is a path, a PIL image or an RGB uint8 array.
        """
        if self.model.config.landmarks:
            raise ValueError("this model reads landmarks: call from_landmarks(points)")
        pixels, boxes = as_picture(image), np.asarray(boxes, float)
        if boxes.size == 0:
            return []
        if boxes.ndim != 2 or boxes.shape[1] != 4 or not is_proper(boxes).all():
            raise ValueError(
                "expected boxes as a list of (x0, y0, x1, y1), with x0 < x1 and y0 < y1"
            )
        if not is_within(boxes, pixels).all():
            raise ValueError("a box lies wholly outside the picture")
        matrices, angles, _ = self._run(
            len(boxes), lambda rows: {"images": self._crops(pixels, boxes[rows])}
        )
        return [
            Head(matrix, yaw, pitch, roll, tuple(box))
            for matrix, (yaw, pitch, roll), box in zip(
                matrices, angles.tolist(), boxes.tolist(), strict=True
            )
        ]

    def from_landmarks(self, points: Any, *, image_size: Any = None, image: Any = None) -> Poses:
        """The poses of (..., count, 3) landmarks with x right and y down; z may point either way.

        Coordinates are pixels or any one unit. MediaPipe's are divided by the picture's width and
        height, and need `image_size=(width, height)`. GADS-Hybrid needs the `image` as well.
        """
        config = self.model.config
        if (wanted := config.landmarks) is None:
            raise ValueError("this model reads pictures: call it with an image and boxes")
        if (config.picture is None) != (image is None):
            raise ValueError(f"this model needs {'image= too' if image is None else 'no image'}")
        clouds = as_clouds(points, wanted.layout, image_size)
        leading, clouds = clouds.shape[:-2], clouds.reshape(-1, *clouds.shape[-2:])
        boxes, pixels = np.empty((len(clouds), 4)), None if image is None else as_picture(image)

        def batch_of(rows: np.ndarray) -> Batch:
            faces = wanted.screen(clouds[rows])
            boxes[rows] = box_of(faces)
            # Centred in float64, so that a far origin costs no precision.
            batch = {"landmarks": unit_clouds(faces)[0].astype(np.float32)}
            if pixels is not None:
                batch["images"] = self._crops(
                    pixels, np.where(np.isnan(boxes[rows]), (0, 0, 1, 1), boxes[rows])
                )
            return batch

        results = self._run(len(clouds), batch_of)
        missing = np.isnan(boxes[:, 0])
        for array in results:
            array[missing] = np.nan
        matrices, angles, wxyz, boxes = (
            a.reshape(*leading, *a.shape[1:]) for a in (*results, boxes)
        )
        yaw, pitch, roll = np.moveaxis(angles, -1, 0)
        return Poses(matrices, yaw, pitch, roll, wxyz, boxes, missing.reshape(leading))

    def _crops(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        picture = self.model.config.picture
        assert picture is not None
        transforms = crop_transform(*picture.crop_rule.squares(boxes), picture.image_size)
        return np.stack([warp(pixels, transform, picture.image_size) for transform in transforms])

    def _run(self, count: int, batch_of: Callable[[np.ndarray], Batch]) -> list[np.ndarray]:
        """Matrices, angles and quaternions for `count` inputs, which `batch_of` gives by index."""
        sizes = _PICTURE_BATCHES if self.model.config.picture else _LANDMARK_BATCHES
        size = next((size for size in sizes if size >= count), sizes[-1])
        parts = [
            _all_forms(
                self.model.rotations(batch_of(np.arange(start, start + size).clip(0, count - 1)))
            )
            for start in range(0, count, size)
        ]
        empty = [np.zeros((0, *shape), np.float32) for shape in ((3, 3), (3,), (4,))]
        return [np.concatenate(column)[:count] for column in zip(empty, *parts, strict=True)]


@jax.jit
def _all_forms(matrices: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    angles = rotations.matrix_to_euler(matrices, "yaw_first")
    return matrices, angles, rotations.matrix_to_quaternion(matrices)
