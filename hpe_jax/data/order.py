"""Which samples each training step sees, as a function of the step alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np


def samples_of_step(
    step: int, batch_size: int, sizes: Sequence[int], weights: Sequence[float], seed: int
) -> Iterator[np.ndarray]:
    """For each source, the indices that it gives to this step's batch.

    Each source is gone through again and again, in a new order each time, at a pace that keeps
    its share of all samples so far at its share of the weights.
    """
    start, stop = step * batch_size, (step + 1) * batch_size
    for source, size in enumerate(sizes):
        share = weights[source] / sum(weights[source:])
        first, last = round(start * share), round(stop * share)
        start, stop = start - first, stop - last
        epochs, places = np.divmod(np.arange(first, last), size)
        for epoch in np.unique(epochs):
            now = epochs == epoch
            places[now] = _shuffled(size, seed, source, int(epoch))[places[now]]
        yield places


@lru_cache(maxsize=32)
def _shuffled(size: int, seed: int, source: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, source, epoch]).permutation(size)
