"""Grain pipelines. Their element is a whole batch, so that only the pixel work is per sample."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import grain
import jax
import loky
import numpy as np

from hpe_jax.data.augmentation import UNCHANGED, Augmentation
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.devices import host_rows
from hpe_jax.data.order import samples_of_step
from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.kinds.kind import Batch, Draw
from hpe_jax.kinds.pose import pose_batch
from hpe_jax.weights import ModelConfig, PictureInput

# A step on landmarks alone takes about as long as handing it to the device, so they go in blocks.
_LANDMARK_BLOCK = 32


def load_batch(
    samples: Dataset,
    picture: PictureInput | None,
    landmarks: LandmarkInput | None = None,
    augmentation: Augmentation = UNCHANGED,
    rng: np.random.Generator | None = None,
) -> Batch:
    """The crops round these samples' boxes, with their landmarks and rotations."""
    draw = Draw(samples, augmentation, rng or np.random.default_rng(0))
    batch = pose_batch(draw, picture, landmarks, training=False)
    return jax.device_get(augmentation.finished(batch, picture.image_size)) if picture else batch


@dataclass(frozen=True)
class TrainingBatches:
    """Any block of steps. It does not depend on which were loaded before, or on which host."""

    sources: Sequence[Dataset]
    weights: Sequence[float]
    config: ModelConfig
    augmentation: Augmentation
    batch_size: int
    seed: int
    rows: slice = field(default_factory=lambda: slice(None))
    """The part of each batch to load."""
    shares: int = 1
    """A batch is this many smaller ones, each with its own mix of the sources and its own pairs."""

    @property
    def block_steps(self) -> int:
        return 1 if self.config.picture else _LANDMARK_BLOCK

    def __call__(self, block: int) -> Batch:
        """Arrays of shape (rows, block_steps, ...)."""
        steps, size = self.block_steps, self.block_steps * self.batch_size // self.shares
        start, stop = (steps * row for row in self.rows.indices(self.batch_size)[:2])
        parts = [
            part
            for n in range(start // size, -(-stop // size))
            for part in self._parts(
                block * self.shares + n, size, start - n * size, stop - n * size
            )
        ]
        joined = parts[0] if len(parts) == 1 else jax.tree.map(lambda *a: np.concatenate(a), *parts)
        return jax.tree.map(lambda array: array.reshape(-1, steps, *array.shape[1:]), joined)

    def _parts(self, turn: int, size: int, start: int, stop: int) -> Iterator[Batch]:
        """Each source's rows between `start` and `stop`, of the `size` samples of a turn."""
        sizes = [len(source) for source in self.sources]
        picks = samples_of_step(turn, size, sizes, self.weights, self.seed)
        scenes = [source for source in self.sources if not source.has_heads]
        for number, (source, pick) in enumerate(zip(self.sources, picks, strict=True)):
            if max(start, 0) < min(stop, len(pick)):
                rng = np.random.default_rng([self.seed, 1, turn, number])
                rows = slice(max(start, 0), stop)
                draw = Draw(source.select(pick), self.augmentation, rng, rows, scenes)
                yield self.config.kind.batch(draw)
            start, stop = start - len(pick), stop - len(pick)

    def between(self, start: int, stop: int, workers: int = 0) -> closing[Any]:
        """The blocks that hold steps `start` to `stop`, loaded ahead by threads or processes."""
        blocks = grain.MapDataset.range(start // self.block_steps, -(-stop // self.block_steps))
        return _prefetched(blocks.map(self), workers)


def ordered_batches(dataset: Dataset, config: ModelConfig, batch_size: int) -> Iterator[Batch]:
    """This host's rows of every batch, in order and unchanged; the last sample pads the last."""
    rows = np.arange(batch_size)[host_rows(batch_size)]

    def load(start: int) -> Batch:
        samples = dataset.select(np.minimum(start + rows, len(dataset) - 1))
        return load_batch(samples, config.picture, config.landmarks)

    with _prefetched(grain.MapDataset.range(0, len(dataset), batch_size).map(load), 0) as batches:
        yield from batches


def _prefetched(batches: grain.MapDataset, workers: int) -> closing[Any]:
    # OpenCV and NumPy release the GIL, so threads can use the cores an accelerator leaves free.
    threads = 1 if workers else 2 if jax.default_backend() == "cpu" else min(loky.cpu_count(), 16)
    stream = batches.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=2 * threads))
    if workers:
        options = grain.MultiprocessingOptions(workers, per_worker_buffer_size=2)
        stream = stream.mp_prefetch(options, _start_worker)
    return closing(iter(stream))


def _start_worker(*_: int) -> None:
    """Grain calls this in the worker's main thread, before it unpickles the data."""
    # A user's own source may compute with JAX, which would take the run's GPU or TPU.
    jax.config.update("jax_platforms", "cpu")
    # A scheduler signals every process of a job, and the run needs batches until it has saved.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
