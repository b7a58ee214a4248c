"""Grain pipelines. Their element is a whole batch, so that only the pixel work is per sample."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import grain
import numpy as np

from hpe_jax.data.augmentation import Augmentation
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.order import samples_of_step
from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.geometry.crop import (
    crop_transform,
    is_mirrored,
    transform_points,
    transform_rotation,
)
from hpe_jax.weights.config import Batch, ModelConfig, PictureInput


def load_batch(
    samples: Dataset,
    picture: PictureInput | None,
    landmarks: LandmarkInput | None = None,
    augmentation: Augmentation | None = None,
    rng: np.random.Generator | None = None,
) -> Batch:
    """What the model reads of these samples, uint8 `images` and `landmarks`, and the `rotation`.

    Landmarks and rotations are as the crops show them.
    """
    framed, rng = picture or PictureInput(), rng or np.random.default_rng(0)
    square, size = framed.crop_rule.squares(samples["box"]), framed.image_size
    if augmentation:
        transforms = augmentation.framing.transforms(*square, size, rng)
    else:
        transforms = crop_transform(*square, size)
    batch = {}
    rotation = transform_rotation(transforms, samples.seen_rotations())
    if picture:
        batch["images"] = samples.crops(transforms, size)
        if augmentation and augmentation.paint:
            augmentation.paint.apply(batch["images"], rng)
    if landmarks:
        points = samples["landmarks"]
        if (mirrored := is_mirrored(transforms)).any():
            points[mirrored] = points[mirrored].take(landmarks.mirror, 1)
        batch["landmarks"] = transform_points(transforms, points)
        if augmentation and augmentation.cloud:
            batch["landmarks"], rotation = augmentation.cloud.apply(
                batch["landmarks"], rotation, rng
            )
    return batch | {"rotation": rotation.astype(np.float32)}


@dataclass(frozen=True)
class TrainingBatches:
    """The batch of any step. It does not depend on which steps were loaded before, or where."""

    sources: Sequence[Dataset]
    weights: Sequence[float]
    config: ModelConfig
    augmentation: Augmentation
    batch_size: int
    seed: int

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, 1, step])
        sizes = [len(source) for source in self.sources]
        picks = samples_of_step(step, self.batch_size, sizes, self.weights, self.seed)
        parts = [
            load_batch(
                source.select(pick),
                self.config.picture,
                self.config.landmarks,
                self.augmentation,
                rng,
            )
            for source, pick in zip(self.sources, picks, strict=True)
            if len(pick)
        ]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def between(self, start: int, stop: int, workers: int = 0) -> closing[Any]:
        """Steps `start` to `stop`, loaded ahead by threads or by `workers` processes."""
        return _prefetched(grain.MapDataset.range(start, stop).map(self), workers)


def ordered_batches(dataset: Dataset, config: ModelConfig, batch_size: int) -> Iterator[Batch]:
    """Every sample once, in order and unchanged. The last batch may be short."""
    batches = grain.MapDataset.range(0, len(dataset), batch_size).map(
        lambda start: load_batch(
            dataset.select(slice(start, start + batch_size)), config.picture, config.landmarks
        )
    )
    with _prefetched(batches, 0) as iterator:
        yield from iterator


def _prefetched(batches: grain.MapDataset, workers: int) -> closing[Any]:
    threads = 1 if workers else 2
    stream = batches.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=2 * threads))
    if workers:
        stream = stream.mp_prefetch(grain.MultiprocessingOptions(workers, per_worker_buffer_size=2))
    return closing(iter(stream))
