"""Running a compiled function on any number of inputs, in a few batch sizes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hpe_jax.io.ahead import PICTURE_THREADS, work_ahead

# Inputs of every length share the compilations of these.
LANDMARK_BATCHES = (1, 64, 2048)


def in_batches(
    run: Callable[[np.ndarray], Any], count: int, sizes: Sequence[int], *, threaded: bool = False
) -> Any:
    """The joined results of `run` on the indices up to `count`, of which the last pads a batch.

    A result is an array, or a dictionary of arrays. If `threaded`, batches run side by side.
    """
    batches, start = [], 0
    while start < count:
        left = count - start
        size = left if left in sizes else max(s for s in sizes if s == sizes[0] or s <= 1.5 * left)
        # Beyond a few calls, padding is cheaper.
        size = next((s for s in sizes if 8 * size < left <= s), size)
        batches.append(np.minimum(np.arange(start, start + size), count - 1))
        start += size
    if threaded:
        jobs = (partial(run, rows) for rows in batches)
        parts = [future.result() for future in work_ahead(jobs, PICTURE_THREADS)]
    else:
        parts = [*map(run, batches)]
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts], count) for key in parts[0]}
    return _joined(parts, count)


def _joined(arrays: list[Any], count: int) -> np.ndarray:
    return np.concatenate([*map(np.asarray, arrays)])[:count]
