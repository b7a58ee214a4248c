"""Training batches for the networks that locate heads: crops on, near and away from a head."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hpe_jax.data.augmentation import Augmentation, LocatingAugmentation
from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.boxes import box_of, centre_of, size_of
from hpe_jax.geometry.crop import (
    crop_transform,
    is_mirrored,
    transform_landmarks,
    transform_rotation,
    transform_squares,
)
from hpe_jax.geometry.face68 import MIRROR
from hpe_jax.geometry.head_box import head_box_of
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.models.detector import LARGEST, SMALLEST, STRIDE, cell_centres
from hpe_jax.weights import Model
from hpe_jax.weights.config import Batch, ModelConfig


def with_head_boxes(dataset: Dataset, locator: Model | None = None) -> Dataset:
    """The dataset with `head_box`, and with `all_heads`: the box of every head in the picture.

    Where there are no landmarks, `locator` finds the head from the sample's box. Without one, that
    box is taken to be round the whole head.
    """
    whole = dataset.whole()
    boxes = head_box_of(whole["landmarks"], whole.seen_rotations())
    unknown = dataset.select(np.isnan(boxes[dataset.rows, 0]))
    boxes = np.where(np.isnan(boxes), whole["box"], boxes)
    if locator:
        for chunk in unknown.chunks(64, "Locating heads"):
            corners = read_boxes(locator, *chunk.stored()).box.reshape(-1, 2, 2)
            boxes[chunk.rows] = box_of(chunk.in_original(np.pad(corners, ((0, 0), (0, 0), (0, 1)))))
    rows_of = defaultdict(list)
    for row, file in enumerate(whole["file"]):
        rows_of[file].append(row)
    all_heads = np.empty(len(whole), object)
    for rows in rows_of.values():
        together = boxes[rows if dataset.has_heads else []]
        for row in rows:
            all_heads[row] = together
    return (
        whole.with_column("head_box", boxes)
        .with_column("all_heads", all_heads)
        .select(dataset.rows)
    )


def reading_batch(
    samples: Dataset, config: ModelConfig, how: Augmentation, rng: np.random.Generator, rows: slice
) -> Batch:
    """Crops with the true values of a `HeadPrediction`, or placeholders where there is no head."""
    assert config.picture and config.head_crop
    locating, has_heads, own = (
        how.locating or LocatingAugmentation(),
        samples.has_heads,
        np.arange(len(samples)),
    )
    is_stray, is_loose, twins = locating.kinds(len(samples), rng, has_heads=has_heads)
    samples = samples.select(np.minimum(twins, own))
    size, boxes = config.picture.image_size, samples["head_box"]
    squares = centre_of(boxes), config.head_crop * size_of(boxes).max(-1)
    far = locating.far_transforms(
        *squares, size, rng, is_stray, how.geometric.flip, has_heads=has_heads
    )
    near = how.geometric.transforms(*squares, size, rng)
    transforms = np.where((is_stray | is_loose)[:, None, None], far, near)
    for row in np.flatnonzero(is_stray):
        # A stray crop that has landed on some head is put back on its own.
        centres, sides = transform_squares(transforms[row], samples["all_heads"][row])
        if (
            (np.abs(centres / size - 0.5).max(-1) < 0.4) & (abs(np.log(sides / size / 0.7)) < 1)
        ).any():
            transforms[row], is_stray[row] = near[row], False
    centre, side = transform_squares(transforms, boxes[:, None])
    points = transform_landmarks(transforms, samples["landmarks"], MIRROR) / size
    points -= np.concatenate(
        [np.full((len(points), 1, 2), 0.5), points[..., 2:].mean(1, keepdims=True)], -1
    )
    rotation = transform_rotation(transforms, samples.seen_rotations())
    labels = {
        "rotation": np.where(is_stray[:, None, None], np.eye(3), rotation),
        "centre": centre[:, 0] / size - 0.5,
        "side": side[:, 0] / size,
        "points": np.nan_to_num(points),
        "has_points": np.isfinite(points).all((1, 2)),
        "is_head": ~is_stray,
        "is_measured": np.full(len(samples), samples.teacher is None),
        "is_mirrored": is_mirrored(transforms),
        "to_twin": twins - own,
    }
    images = how.crops(samples, transforms, size, rng, rows)
    return {"images": images} | {k: v[rows].astype(np.float32) for k, v in labels.items()}


def finding_batch(
    samples: Dataset,
    config: ModelConfig,
    how: Augmentation,
    rng: np.random.Generator,
    rows: slice,
    scenes: Sequence[Dataset] = (),
) -> Batch:
    """Crops with heads of the detector's sizes, and now and then far larger, with cells' labels."""
    assert config.picture
    size, boxes, count = config.picture.image_size, samples["head_box"], len(samples)
    # Parts of a head that is too large must not be taken for heads.
    is_close = (rng.random(count) < 0.1) | (not samples.has_heads)
    low, high = np.where(
        is_close,
        np.array([[1.3], [8]] if samples.has_heads else [[0.7], [3.5]]) * LARGEST,
        [[SMALLEST], [LARGEST]],
    )
    own = size_of(boxes).max(-1)
    side = own * size / np.exp(rng.uniform(np.log(low), np.log(high)))
    centre = centre_of(boxes) + (is_close * own * samples.has_heads)[:, None] * rng.uniform(
        -0.4, 0.4, (count, 2)
    )
    transforms = how.geometric.transforms(centre, side, size, rng)
    labels = [
        _cell_labels(*transform_squares(transform, heads), size // STRIDE)
        for transform, heads in zip(transforms[rows], samples["all_heads"][rows], strict=True)
    ]
    batch = {key: np.array([one[key] for one in labels], np.float32) for key in labels[0]}
    behind = (
        _backdrops(scenes[int(rng.integers(len(scenes)))], count, size, rng, rows)
        if scenes
        else None
    )
    return batch | {"images": how.crops(samples, transforms, size, rng, rows, behind)}


def _backdrops(
    scenes: Dataset, count: int, size: int, rng: np.random.Generator, rows: slice
) -> np.ndarray:
    """Scenery to lie round a small picture. A patch in it shows that an edge promises no head."""
    # A few scenes serve a whole batch, and each is decoded once.
    picks = rng.choice(rng.integers(0, len(scenes), 3), (count, 2))[rows].ravel()
    chosen = replace(scenes.select(picks), read_picture=cache(scenes.read_picture))
    centre, side = centre_of(chosen["box"]), size_of(chosen["box"]).min(-1)
    zoom = rng.uniform((0.3, 1.3), (0.9, 5), (count, 2))[rows].ravel()
    shift = (
        rng.uniform(-0.5, 0.5, (count, 2, 2))[rows].reshape(-1, 2) * (side * abs(1 - zoom))[:, None]
    )
    transforms = crop_transform(centre + shift, side * zoom, size)
    behind = chosen.select(slice(0, None, 2)).crops(transforms[::2], size)
    # Large heads are met in small copies of a picture, which lie on black.
    behind[(rng.random(count) < 0.25)[rows]] = 0
    return chosen.select(slice(1, None, 2)).crops(transforms[1::2], size, behind)


def _cell_labels(centres: np.ndarray, sides: np.ndarray, cells: int) -> Batch:
    """Each cell goes to its nearest head. Those that are nearly right count neither way."""
    centres, sides = np.append(centres, [[-1e3, -1e3]], 0), np.append(sides, SMALLEST)
    offsets = np.abs(cell_centres(cells, cells)[:, :, None] - centres)
    distances = np.maximum(offsets[..., 0], offsets[..., 1]) / np.maximum(sides / 5, STRIDE * 0.55)
    nearest, distance = distances.argmin(-1), distances.min(-1)
    side = sides[nearest]
    on_head = (distance <= 1) & (side > SMALLEST * 0.85) & (side < LARGEST * 1.15)
    is_near = (distance <= 1.7) & (side < LARGEST * 1.7)
    return {
        "on_head": on_head,
        "counts": on_head | ~is_near,
        "centre": centres[nearest],
        "side": side,
    }
