"""Heads in a whole picture: the detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from flax.typing import Dtype

from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import crop_transform, transform_squares
from hpe_jax.io.settings import Amount
from hpe_jax.kinds.kind import Arrays, AsMatrix, Batch, Draw, Kind
from hpe_jax.models import DetectorConfig, HeadDetector
from hpe_jax.models.detector import LARGEST, SMALLEST, STRIDE, cell_centres
from hpe_jax.models.losses import PoseLoss

if TYPE_CHECKING:
    from hpe_jax.data.dataset import Dataset


@dataclass(frozen=True)
class DetectionWeights:
    """The weight of each term of the loss."""

    focal_weight: Amount = 1.0
    """Of the focal loss of the cells' scores."""
    box_weight: Amount = 1.0
    """Of the error of the boxes of the cells on a head."""


class HeadDetection(Kind):
    Settings = DetectorConfig
    Weights = DetectionWeights
    LABELS = frozenset({"head_box"})
    OUTPUTS = ("score", "centre", "side")

    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        return HeadDetector(self.settings, dtype=dtype, rngs=rngs)

    def batch(self, draw: Draw) -> Batch:
        """Crops with heads of its sizes, and now and then far larger, and a label for each cell."""
        samples, how, rng, rows, scenes = draw
        assert self.picture
        size, boxes, count = self.picture.image_size, samples["head_box"], len(samples)
        # Parts of a head that is too large must not be taken for heads.
        is_close = (rng.random(count) < 0.1) | (not samples.has_heads)
        low, high = np.where(
            is_close,
            np.array([[1.3], [8]] if samples.has_heads else [[0.7], [3.5]]) * LARGEST,
            [[SMALLEST], [LARGEST]],
        )
        own = size_of(boxes).max(-1)
        # A tiny head, much enlarged, is a blob like any other.
        high = np.where(is_close, high, np.clip(2 * own, 1.3 * SMALLEST, high))
        side = own * size / np.exp(rng.uniform(np.log(low), np.log(high)))
        centre = centre_of(boxes) + (is_close * own * samples.has_heads)[:, None] * rng.uniform(
            -0.4, 0.4, (count, 2)
        )
        transforms = how.geometric.transforms(centre, side, size, rng)
        samples = samples.in_memory()
        labels, mine = [], samples.select(rows)
        # A dataset of poses labels one face in a group.
        is_complete = samples.has_head_boxes or not samples.has_heads
        for transform, heads, stored in zip(
            transforms[rows], mine["all_heads"], mine.stored_boxes(), strict=True
        ):
            # Beyond the stored part of a picture lies the backdrop.
            centres = centre_of(heads)
            shown = heads[((centres > stored[:2]) & (centres < stored[2:])).all(1)]
            squares = transform_squares(transform, shown)
            labels.append(_cell_labels(*squares, size // STRIDE, is_complete))
        batch = {key: np.array([one[key] for one in labels], np.float32) for key in labels[0]}
        behind = _backdrops(scenes, count, size, rng) if scenes else []
        return batch | how.crops(samples, transforms, size, rng, rows, behind)

    def losses(self, network: Any, batch: Batch, pose_loss: PoseLoss) -> Arrays:
        # Imported here, so that prediction starts without it.
        from optax import sigmoid_focal_loss

        found, on_head, side = network(*self.inputs(batch)), batch["on_head"], batch["side"]
        focal = sigmoid_focal_loss(found.logit, on_head, gamma=1.5) * batch["counts"]
        centre = jnp.abs(found.centre - batch["centre"]).sum(-1) / side
        box = (centre + jnp.abs(jnp.log(found.side / side))) * on_head
        cells = jnp.maximum(on_head.sum(), 1)
        return {"focal": focal.sum() / cells, "box": box.sum() / cells}

    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        logit, centre, side = network(*self.inputs(batch))
        return {"score": jax.nn.sigmoid(logit), "centre": centre, "side": side}


def _backdrops(
    sources: Sequence["Dataset"], count: int, size: int, rng: np.random.Generator
) -> list[tuple["Dataset", np.ndarray]]:
    """Scenery to lie round a small picture. A patch in it shows that an edge promises no head."""
    # A few scenes serve a whole batch, and each is decoded once.
    scenes = sources[int(rng.integers(len(sources)))]
    scenes = scenes.in_memory()
    few, layers = rng.integers(0, len(scenes), 3), []
    # Large heads are met in small copies of a picture, which lie on black.
    for least, most, on_black in ((0.3, 0.9, 0.25), (1.3, 5, 0)):
        chosen, zoom = scenes.select(rng.choice(few, count)), rng.uniform(least, most, count)
        side = size_of(chosen["box"]).min(-1)
        shift = rng.uniform(-0.5, 0.5, (count, 2)) * (side * abs(1 - zoom))[:, None]
        shift[rng.random(count) < on_black] = -1e5
        layers.append((chosen, crop_transform(centre_of(chosen["box"]) + shift, side * zoom, size)))
    return layers


def _cell_labels(centres: np.ndarray, sides: np.ndarray, cells: int, is_complete: bool) -> Batch:
    """Each cell goes to its nearest head. Those that are nearly right count neither way.

    Nor do those beside a head, unless the labels are known to hold its neighbours.
    """
    centres, sides = np.append(centres, [[-1e3, -1e3]], 0), np.append(sides, SMALLEST)
    offsets = np.abs(cell_centres(cells, cells)[:, :, None] - centres)
    distances = np.maximum(offsets[..., 0], offsets[..., 1]) / np.maximum(sides / 5, STRIDE * 0.55)
    nearest, distance = distances.argmin(-1), distances.min(-1)
    side = sides[nearest]
    on_head = (distance <= 1) & (side > SMALLEST * 0.85) & (side < LARGEST * 1.15)
    is_near = (distance <= 1.7) & (side < LARGEST * 1.7)
    is_beside = (distance > 3.5) & (distance < 8) & (not is_complete)
    return {
        "on_head": on_head,
        "counts": on_head | ~(is_near | is_beside),
        "centre": centres[nearest],
        "side": side,
    }
