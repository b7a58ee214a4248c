"""What each kind of network is trained to minimise."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from hpe_jax import rotations
from hpe_jax.models.compact import HeadPrediction
from hpe_jax.models.detector import Detections
from hpe_jax.models.losses import Loss, pose_loss
from hpe_jax.weights.config import Batch, ModelConfig


def objective(loss: Loss, config: ModelConfig, network: Any, batch: Batch) -> Array:
    if config.is_detector:
        return _finding_loss(network(*config.inputs(batch)), batch)
    if config.head_crop:
        return _reading_loss(loss, network.read(*config.inputs(batch)), batch)
    return pose_loss(loss, config.regress(network, batch), batch["rotation"])


def _reading_loss(loss: Loss, reading: HeadPrediction, batch: Batch) -> Array:
    """Lengths are measured in heads, so that a head counts the same at any zoom."""
    true, side = batch["rotation"], batch["side"]
    pose = jax.vmap(lambda ours, label: pose_loss(loss, ours[None], label[None]))(
        reading.rotation, true
    )
    centre = jnp.abs(reading.centre - batch["centre"]).mean(-1) / side
    size = jnp.abs(jnp.log(reading.side / side))
    points = jnp.abs(reading.landmarks - batch["points"]).mean((1, 2)) / side * batch["has_points"]
    # The likelihood of an exponential distribution, which is greatest at the mean error.
    error = jnp.degrees(jax.lax.stop_gradient(rotations.geodesic_distance(reading.rotation, true)))
    # A model is nearer to its teacher than to the truth, so a teacher's labels do not count.
    negative_log_likelihood = (error / reading.error_deg + jnp.log(reading.error_deg)) * batch[
        "is_measured"
    ]
    trust = jnp.where(batch["is_measured"], 1, 0.5)
    of_head = trust * (pose + 4 * points) + centre + 0.4 * size + 0.05 * negative_log_likelihood
    of_head += 0.7 * disagreement(reading.rotation, batch)
    presence = optax.sigmoid_binary_cross_entropy(reading.head_logit, batch["is_head"])
    return (batch["is_head"] * of_head + 0.25 * presence).mean()


def disagreement(poses: Array, batch: Batch) -> Array:
    """The angle between the poses read from two crops of one head, whatever its label says.

    The labels' own errors hide a pose that wobbles by a degree or two from the pose loss.
    """
    errors = jnp.matmul(batch["rotation"].mT, poses, precision="highest")
    mirror = 1 - 2 * batch["is_mirrored"][:, None] * jnp.array([1, 0, 0])
    errors = errors * mirror[:, None] * mirror[..., None]
    twins = jnp.arange(len(poses)) + batch["to_twin"].astype(int)
    return rotations.geodesic_distance(errors, errors[twins]) * (batch["to_twin"] != 0)


def _finding_loss(finds: Detections, batch: Batch) -> Array:
    """The focal loss of the cells that count, and the error of the boxes of those on a head."""
    on_head, side = batch["on_head"], batch["side"]
    focal = optax.sigmoid_focal_loss(finds.logit, on_head, gamma=1.5) * batch["counts"]
    centre = jnp.abs(finds.centre - batch["centre"]).sum(-1) / side
    box = (centre + jnp.abs(jnp.log(finds.side / side))) * on_head
    return (focal + box).sum() / jnp.maximum(on_head.sum(), 1)
