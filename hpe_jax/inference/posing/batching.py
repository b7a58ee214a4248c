"""Running a compiled function on any number of inputs, in a few batch sizes."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

# Inputs of every length share the compilations of these.
LANDMARK_BATCHES = (1, 64, 2048)


def in_batches(run: Callable[[np.ndarray], Any], count: int, sizes: Sequence[int]) -> Any:
    """The joined results of `run` on the indices up to `count`, of which the last pads a batch."""
    parts, start = [], 0
    while start < count:
        size = max(size for size in sizes if size == sizes[0] or size <= 1.5 * (count - start))
        # Beyond a few calls, padding is cheaper.
        size = next((s for s in sizes if 8 * size < count - start <= s), size)
        parts.append(run(np.minimum(np.arange(start, start + size), count - 1)))
        start += size
    return jax.tree.map(lambda *arrays: np.concatenate([*map(np.asarray, arrays)])[:count], *parts)
