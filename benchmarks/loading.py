"""How many pictures a second one host core supplies to the recipe `6drepnet`, at 224 px.

    python benchmarks/loading.py PATH/300W_LP

Time is the process's CPU time, with OpenCV on one thread.
"""

import itertools
import statistics
import sys
import time
import timeit
from collections.abc import Callable

import cv2

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.pipeline import TrainingBatches
from hpe_jax.data.resident import shelve
from hpe_jax.data.sources import open_dataset
from hpe_jax.training import RECIPES
from hpe_jax.weights import ModelConfig

_RECIPE = RECIPES["6drepnet"]
_BATCH = _RECIPE.fitting.batch_size


def _rate(load: Callable[[int], object]) -> float:
    steps = itertools.count()
    seconds = timeit.repeat(lambda: load(next(steps)), timer=time.process_time, number=1, repeat=99)
    return _BATCH / statistics.median(seconds)


def _batches(dataset: Dataset) -> TrainingBatches:
    config = ModelConfig(_RECIPE.network, _RECIPE.picture)
    return TrainingBatches([dataset], [1], config, _RECIPE.augmentation, _BATCH, 0)


def main(folder: str) -> None:
    dataset = open_dataset(f"300w_lp:{folder}").select(slice(2000))
    cv2.setNumThreads(1)

    def decode(step: int) -> None:
        for row in range(step * _BATCH, (step + 1) * _BATCH):
            dataset.read_picture(row % len(dataset))

    (resident,), _ = shelve([dataset])
    print(f"--keep-pictures device: {_rate(_batches(resident)):,.0f}")
    (kept := dataset.in_memory()).stored()
    print(f"--keep-pictures memory: {_rate(_batches(kept)):,.0f}")
    print(f"--keep-pictures host: {_rate(_batches(dataset)):,.0f}")
    print(f"Reading and decoding alone: {_rate(decode):,.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
