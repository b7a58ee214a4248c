"""What the kinds that give only a pose share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.geometry.crop import transform_landmarks, transform_rotation
from hpe_jax.io.settings import Amount
from hpe_jax.kinds.kind import Arrays, AsMatrix, Batch, Draw, Kind
from hpe_jax.kinds.picture_input import PictureInput
from hpe_jax.models.losses import PoseLoss
from hpe_jax.models.outputs import Output


@dataclass(frozen=True)
class PoseWeights:
    """The weight of each term of the loss."""

    pose_weight: Amount = 1.0
    """Of the loss that --loss names."""


class Pose(Kind):
    """From a crop round a box, landmarks or both, to a rotation."""

    Weights = PoseWeights
    LABELS = frozenset({"rotation"})
    OUTPUTS = ("rotation",)

    def regress(self, network: Any, batch: Batch) -> tuple[Array, Output]:
        """The last layer's numbers, and the representation that they are in."""
        return network.regress(*self.inputs(batch)), self.settings.output

    def batch(self, draw: Draw) -> Batch:
        return pose_batch(draw, self.picture, self.landmarks)

    def losses(self, network: Any, batch: Batch, pose_loss: PoseLoss) -> Arrays:
        return pose_loss(*self.regress(network, batch), batch["rotation"])

    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        return {"rotation": as_matrix(*self.regress(network, batch))}


def pose_batch(
    draw: Draw,
    picture: PictureInput | None,
    landmarks: LandmarkInput | None,
    *,
    training: bool = True,
) -> Batch:
    """The crops, and the `landmarks` and the `rotation` as those crops show them."""
    samples, augmentation, rng, rows, _ = draw
    framed, batch = picture or PictureInput(), {}
    square, size = framed.squares(samples["box"], rng if training else None), framed.image_size
    transforms = augmentation.geometric.transforms(*square, size, rng)
    rotation = transform_rotation(transforms, samples.seen_rotations())
    if picture:
        batch = augmentation.crops(samples, transforms, size, rng, rows)
    if landmarks:
        points = transform_landmarks(transforms, samples["landmarks"], landmarks.mirror)
        if augmentation.landmark:
            points, rotation = augmentation.landmark.apply(points, rotation, rng)
        batch["landmarks"] = points[rows]
    return batch | {"rotation": rotation[rows].astype(np.float32)}
