"""Running a model over a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from hpe_jax.data.landmarks import has_landmarks, screened, with_landmarks
from hpe_jax.data.pipeline import ordered_batches
from hpe_jax.evaluation.metrics import METRICS, Errors, pose_errors
from hpe_jax.evaluation.protocols import Side
from hpe_jax.io.progress import progress_bar
from hpe_jax.weights import Model, ModelConfig


def shardings() -> tuple[NamedSharding, NamedSharding]:
    """How to place an array whole on every device, and split by rows over all of them."""
    mesh = jax.make_mesh((jax.device_count(),), ("batch",), (AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))


def with_inputs(side: Side, config: ModelConfig, landmarks: Sequence[str]) -> Side:
    """The side with the landmarks that the model reads, from these sources, if it reads any."""
    if config.landmarks is None:
        return side
    samples = with_landmarks(side.samples, landmarks, config.landmarks.layout)
    return side._replace(samples=screened(samples, config.landmarks))


def predict(model: Model, side: Side, batch_size: int) -> np.ndarray:
    """The (n, 3, 3) pose of every sample in the camera's frame; NaN where landmarks are missing."""
    samples, config = side.samples, model.config
    if side.protocol.crop and config.picture:
        config = replace(config, picture=config.picture.with_crop(side.protocol.crop))
    whole, by_rows = shardings()
    model.tensors = jax.device_put(model.tensors, whole)
    # Every batch is padded to one size that the devices divide, so that one compilation serves.
    size = -(-min(batch_size, len(samples)) // jax.device_count()) * jax.device_count()
    poses: list[jax.Array] = []
    with progress_bar() as bar:
        batches = ordered_batches(samples, config, size)
        for batch in bar.track(batches, -(-len(samples) // size), description=samples.source):
            if (rows := len(batch["rotation"])) < size:
                batch = {key: value[np.arange(size) % rows] for key, value in batch.items()}
            poses.append(model.rotations(jax.device_put(batch, by_rows)))
            # Staying just one batch ahead overlaps loading with compute and keeps memory flat.
            jax.block_until_ready(poses[-2:-1])
    predicted = samples["ray"] @ np.concatenate(poses)[: len(samples)]
    if config.landmarks:
        predicted[~has_landmarks(samples)] = np.nan
    return predicted


def errors_on(sides: Sequence[Side], predictions: Sequence[np.ndarray]) -> Errors:
    """The errors of each side's predictions, one side after the other."""
    parts = [
        pose_errors(predicted, side.samples["rotation"], frontal=side.frontal)
        for side, predicted in zip(sides, predictions, strict=True)
    ]
    return {metric: np.concatenate([part[metric] for part in parts]) for metric in METRICS}
