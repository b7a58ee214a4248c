"""Training pictures kept decoded on the device, where the compiled step cuts its crops.

Each picture is kept with its halvings, so that a crop is made as `geometry.crop.warp` makes it.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import loky
import numpy as np
from jax import Array

from hpe_jax.data.dataset import SHELVED, Dataset
from hpe_jax.geometry.crop import halvings_for, inverse_transform

# The pixels are cut into pages of this many bytes, so that 32-bit indices reach all of them.
_PAGE = 384
_LEVELS = 7
# The share of a device's memory that the pictures may take.
_ROOM = 0.4


class Window(NamedTuple):
    """Where each crop lies in the resident pixels."""

    picture: Any
    """The first page, the width and the height."""
    to_picture: Any
    """The (2, 3) transform from the crop's pixels."""

    @classmethod
    def of(cls, samples: Dataset, transforms: np.ndarray) -> "Window":
        """For the crops that `samples.crops` would make."""
        stored = samples.from_stored(transforms)
        level = halvings_for(stored).clip(max=_LEVELS - 1)
        to_picture = inverse_transform(stored) / 2.0 ** level[:, None, None]
        return cls(samples.columns[SHELVED][samples.rows, level], to_picture)

    def drawn_onto(self, crop: Array, pixels: Array) -> Array:
        """One (size, size, 3) crop, with its window's picture over it, sampled bilinearly."""
        page, width, height = self.picture
        rows, columns, channel = jnp.indices(crop.shape, sparse=True)
        x, y = (a * (columns + 0.5) + b * (rows + 0.5) + c - 0.5 for a, b, c in self.to_picture)
        drawn = jnp.zeros_like(crop)
        for right, down in np.ndindex(2, 2):
            column, row = jnp.floor(x).astype(int) + right, jnp.floor(y).astype(int) + down
            is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
            place = 3 * jnp.where(is_inside, row * width + column, 0) + channel
            value = jnp.where(is_inside, pixels[page + place // _PAGE, place % _PAGE], crop)
            drawn += (1 - abs(x - column)) * (1 - abs(y - row)) * value
        return drawn


def fit_on_device(sources: Sequence[Dataset]) -> bool:
    """Whether an accelerator has room for their pictures, judging by some of each source."""
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)

    def size(source: Dataset) -> float:
        some = source.rows[:: -(-len(source) // 32)].tolist()
        return 4 / 3 * len(source) * float(np.mean([source.read_picture(r).size for r in some]))

    return bool(memory) and sum(map(size, sources)) < _ROOM * memory


def shelve(sources: Sequence[Dataset]) -> tuple[list[Dataset], np.ndarray]:
    """The sources with the column `SHELVED`, and the pages that it refers to."""
    pixels, shelved = bytearray(), []
    with ThreadPoolExecutor(loky.cpu_count()) as threads:
        for source in sources:
            rows, repeats = np.unique(source.rows, return_inverse=True)
            places = []
            for chunk in source.whole().select(rows).chunks(1024, f"Decoding {source.source}"):
                for pyramid in threads.map(partial(_pyramid, source), chunk.rows.tolist()):
                    for level in pyramid:
                        places.append((len(pixels) // _PAGE, *level.shape[1::-1]))
                        pixels += level.data
                        pixels += bytes(-len(pixels) % _PAGE)
            column = np.array(places, np.int32).reshape(-1, _LEVELS, 3)[repeats]
            shelved.append(source.with_column(SHELVED, column))
    return shelved, np.frombuffer(pixels, np.uint8).reshape(-1, _PAGE)


def _pyramid(source: Dataset, row: int) -> list[np.ndarray]:
    levels = [np.ascontiguousarray(source.read_picture(row))]
    while len(levels) < _LEVELS:
        height, width, _ = levels[-1].shape
        even = cv2.copyMakeBorder(levels[-1], 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels
