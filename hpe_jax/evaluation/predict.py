"""Running a model over a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.devices import host_rows, on_every_host, to_devices
from hpe_jax.data.landmarks import has_landmarks, screened, with_landmarks
from hpe_jax.data.pipeline import ordered_batches
from hpe_jax.evaluation.metrics import METRICS, Errors, pose_errors
from hpe_jax.evaluation.protocols import Split
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.io.ahead import PICTURE_THREADS, read_ahead, work_ahead
from hpe_jax.io.progress import progress_bar
from hpe_jax.weights import Model, ModelConfig
from hpe_jax.weights.predictor import Predictor, Step


def with_inputs(split: Split, config: ModelConfig, landmarks: Sequence[str]) -> Split:
    """The side with the landmarks that the model reads, from these sources, if it reads any."""
    if config.landmarks is None:
        return split
    samples = with_landmarks(split.samples, landmarks, config.landmarks.layout)
    return split._replace(samples=screened(samples, config.landmarks))


class _OnAllDevices(Predictor):
    """A model that pads every batch to a size that the devices divide, and shares it out."""

    def __init__(self, model: Model, batch_size: int) -> None:
        self._model, self.usage = model, model.usage
        # The few heads that need another look would otherwise cost a whole batch.
        few = -(-batch_size // (8 * jax.device_count())) * jax.device_count()
        self.batch_sizes = sorted({few, batch_size})

    def run(self, step: Step, arrays: Any) -> Any:
        own = jax.tree.map(lambda array: array[host_rows(len(array))], arrays)
        return jax.tree.map(on_every_host, self._model.run(step, to_devices(own, 0)))

    def in_jax(self) -> Model:
        return self._model


def predict(
    model: Model, split: Split, batch_size: int, graph: Predictor | None = None
) -> np.ndarray:
    """The (n, 3, 3) pose of every sample in the camera's frame; NaN where landmarks are missing.

    `graph` is the same model in ONNX Runtime, which then reads the heads that it locates.
    """
    samples, config = split.samples, model.config
    if split.protocol.crop and config.picture:
        config = replace(config, picture=config.picture.with_crop(split.protocol.crop))
    size = -(-min(batch_size, len(samples)) // jax.device_count()) * jax.device_count()
    model = model.holding(to_devices(model.tensors))
    if model.kind.locates and not split.protocol.crop:
        stored = read_ahead(map(Dataset.stored, samples.chunks(size, samples.source)))
        if graph:
            jobs = (partial(read_boxes, graph, *one) for one in stored)
            seen = [future.result().rotation for future in work_ahead(jobs, PICTURE_THREADS)]
        else:
            shared = _OnAllDevices(model, size)
            seen = [read_boxes(shared, *one).rotation for one in stored]
        return samples["ray"] @ np.concatenate(seen)
    poses: list[jax.Array] = []
    with progress_bar() as bar:
        batches = ordered_batches(samples, config, size)
        for batch in bar.track(batches, -(-len(samples) // size), description=samples.source):
            poses.append(on_every_host(model.rotations(to_devices(batch, 0))))
            # Staying just one batch ahead overlaps loading with compute and keeps memory flat.
            jax.block_until_ready(poses[-2:-1])
    predicted = samples["ray"] @ np.concatenate(poses)[: len(samples)]
    if config.landmarks:
        predicted[~has_landmarks(samples)] = np.nan
    return predicted


def errors_on(splits: Sequence[Split], predictions: Sequence[np.ndarray]) -> Errors:
    """The errors of each split's predictions, one split after the other."""
    parts = [
        pose_errors(predicted, split.samples["rotation"], frontal=split.frontal)
        for split, predicted in zip(splits, predictions, strict=True)
    ]
    return {metric: np.concatenate([part[metric] for part in parts]) for metric in METRICS}
