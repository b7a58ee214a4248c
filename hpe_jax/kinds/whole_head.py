"""The whole head from a crop: its pose, box, landmarks, score and expected error."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype
from jax import Array

from hpe_jax import rotations
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import (
    is_mirrored,
    transform_landmarks,
    transform_rotation,
    transform_squares,
)
from hpe_jax.geometry.face68 import MIRROR
from hpe_jax.geometry.head_box import upright_turn
from hpe_jax.io.settings import Amount
from hpe_jax.kinds.kind import Arrays, AsMatrix, Batch, Draw, Kind
from hpe_jax.models import CompactConfig, CompactNet
from hpe_jax.models.losses import PoseLoss


@dataclass(frozen=True)
class HeadWeights:
    """The weight of each term of the loss. Lengths are measured in heads."""

    pose_weight: Amount = 1.0
    """Of the loss that --loss names."""
    landmark_weight: Amount = 4.0
    """Of the landmarks' mean absolute error."""
    centre_weight: Amount = 1.0
    """Of the same for the head's centre."""
    size_weight: Amount = 0.4
    """Of the same for the logarithm of its size."""
    likelihood_weight: Amount = 0.05
    """Of the negative log-likelihood of the pose's error, given the error that was expected."""
    consistency_weight: Amount = 0.7
    """Of the angle between the poses of paired crops."""
    presence_weight: Amount = 0.25
    """Of the cross-entropy of the head score."""


class WholeHead(Kind):
    Settings = CompactConfig
    Weights = HeadWeights
    LABELS = frozenset({"rotation", "head_box"})
    OUTPUTS = ("rotation", "centre", "error_deg", "landmarks", "score", "side", "features")

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        assert self.picture
        return CompactNet(self.settings, self.picture.image_size, dtype=dtype, rngs=rngs)

    def batch(self, draw: Draw) -> Batch:
        """Crops on, near and away from a head. Where there is none, the labels are placeholders."""
        samples, how, rng, rows, _ = draw
        assert self.picture
        has_heads, own = samples.has_heads, np.arange(len(samples))
        is_stray, is_loose, twins = how.locating.kinds(len(samples), rng, has_heads=has_heads)
        samples = samples.select(np.minimum(twins, own))
        size, boxes = self.picture.image_size, samples["head_box"]
        poses = samples.seen_rotations() if has_heads else np.eye(3) + np.zeros((len(own), 1, 1))
        wide = centre_of(boxes), self.settings.head_crop * size_of(boxes).max(-1)
        far = how.locating.far_transforms(
            *wide, size, rng, is_stray, how.geometric.flip, has_heads=has_heads
        )
        turn = upright_turn(poses) * how.locating.upright
        middle, extent = self.settings.squares(boxes, poses)
        near = how.geometric.transforms(middle, extent, size, rng, turn)
        transforms = np.where((is_stray | is_loose)[:, None, None], far, near)
        for row in np.flatnonzero(is_stray):
            if shows_a_head(transforms[row], samples["all_heads"][row], size):
                transforms[row], is_stray[row] = near[row], False
        centre, side = transform_squares(transforms, boxes[:, None])
        points = transform_landmarks(transforms, samples["landmarks"], MIRROR) / size
        points[..., :2] -= 0.5
        points[..., 2] -= points[..., 2].mean(1, keepdims=True)
        rotation = transform_rotation(transforms, poses)
        labels = {
            "rotation": np.where(is_stray[:, None, None], np.eye(3), rotation),
            "centre": centre[:, 0] / size - 0.5,
            "side": side[:, 0] / size,
            "points": np.nan_to_num(points),
            "has_points": np.isfinite(points).all((1, 2)),
            "is_head": ~is_stray,
            "is_measured": np.full(len(samples), samples.teacher is None),
            "is_mirrored": is_mirrored(transforms),
            "to_twin": twins - own,
        }
        crops = how.crops(samples, transforms, size, rng, rows)
        return crops | {k: v[rows].astype(np.float32) for k, v in labels.items()}

    def losses(self, network: Any, batch: Batch, pose_loss: PoseLoss) -> Arrays:
        seen, true, side = network.read(*self.inputs(batch)), batch["rotation"], batch["side"]
        poses = jax.vmap(lambda ours, label: pose_loss(ours[None], "matrix", label[None]))(
            seen.rotation, true
        )
        points = jnp.abs(seen.landmarks - batch["points"]).mean((1, 2)) / side
        error = jnp.degrees(jax.lax.stop_gradient(rotations.geodesic_distance(seen.rotation, true)))
        # A head that its teacher doubted has no landmarks, and its pose is no label.
        trust = jnp.where(batch["is_measured"], 1, 0.5 * batch["has_points"])
        of_heads = {name: trust * term for name, term in poses.items()} | {
            "landmark": trust * points * batch["has_points"],
            "centre": jnp.abs(seen.centre - batch["centre"]).mean(-1) / side,
            "size": jnp.abs(jnp.log(seen.side / side)),
            # That of an exponential distribution, which is least at the mean error. A model is
            # nearer to its teacher than to the truth, so a teacher's labels do not count.
            "likelihood": (error / seen.error_deg + jnp.log(seen.error_deg)) * batch["is_measured"],
            "consistency": disagreement(seen.rotation, batch),
        }
        terms = {name: (term * batch["is_head"]).mean() for name, term in of_heads.items()}
        return terms | {"presence": presence_loss(seen.head_logit, batch)}

    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        seen = network.read(*self.inputs(batch), as_matrix)._asdict()
        return {"score": jax.nn.sigmoid(seen.pop("head_logit"))} | seen

    def metadata(self) -> dict[str, Any]:
        crops = {"head_crop": self.settings.head_crop, "face_crop": self.settings.face_crop}
        return super().metadata() | crops


def disagreement(poses: Array, batch: Batch) -> Array:
    """The angle between the poses read from two crops of one head, whatever its label says.

    The labels' own errors hide a pose that wobbles by a degree or two from the pose loss.
    """
    errors = jnp.matmul(batch["rotation"].mT, poses, precision="highest")
    mirror = 1 - 2 * batch["is_mirrored"][:, None] * jnp.array([1, 0, 0])
    errors = errors * mirror[:, None] * mirror[..., None]
    twins = jnp.arange(len(poses)) + batch["to_twin"].astype(int)
    return rotations.geodesic_distance(errors, errors[twins]) * (batch["to_twin"] != 0)


def presence_loss(logit: Array, batch: Batch) -> Array:
    """The mean cross-entropy against `is_head`."""
    return jax.nn.softplus(jnp.where(batch["is_head"], -logit, logit)).mean()


def shows_a_head(transform: np.ndarray, heads: np.ndarray, size: int) -> bool:
    """Whether a crop is too near to one of these boxes to be learnt as no head."""
    centres, sides = transform_squares(transform, heads)
    is_central = np.abs(centres / size - 0.5).max(-1) < 0.4
    return bool((is_central & (abs(np.log(sides / size / 0.7)) < 1)).any())
