"""Model-labelling: a teacher's poses for unlabelled heads, kept where it agrees with itself."""

import hashlib
from dataclasses import replace

import numpy as np

from hpe_jax import rotations
from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.boxes import box_of, centre_of, size_of
from hpe_jax.inference.posing.refinement import (
    crops_round,
    locator_of,
    read_boxes,
    read_crops,
    with_locator,
)
from hpe_jax.io.cache import cached_array
from hpe_jax.weights import Model

# Part of the cache's key: raise it when the labels change.
_VERSION = 2
_LABELS = np.dtype([("rotation", "<f4", (3, 3)), ("landmarks", "<f4", (68, 3)), ("doubt", "<f4")])
# The views of a located head, as a clockwise turn in degrees and whether it is mirrored.
_VIEWS = ((8, False), (-8, True))
_SMALLEST_BOX = 48
# How far a view's pose may be from their mean, from the front and from behind.
_MOST_DOUBT_DEG = (6.0, 12.0)


def model_labelled(dataset: Dataset, teacher: Model, *, keeps_doubted: bool = False) -> Dataset:
    """The heads that the teacher can label, with its mean pose and landmarks over several views.

    Turned heads are rare in photos, so those past 35° count twice and those past 60° three times.
    With `keeps_doubted`, the other heads count twice too. They keep their own boxes, and get no
    landmarks and a pose that is good only for placing crops.
    """
    large = dataset.select(size_of(dataset["box"]).max(-1) >= _SMALLEST_BOX)
    name = _digest(teacher)
    locator = name if (own := locator_of(teacher)) is teacher else _digest(own.in_jax())
    labels = cached_array(
        "labels",
        dataset.pictures_key
        and f"{_VERSION} {name} {locator} {dataset.pictures_key} {large.digest()}",
        lambda: np.concatenate(
            [np.zeros(0, _LABELS)]
            + [_labels(part, teacher) for part in large.chunks(64, f"Labelling {dataset.source}")]
        ),
    )
    is_sure = labels["doubt"] < np.take(_MOST_DOUBT_DEG, labels["rotation"][:, 2, 2] < 0)
    if not is_sure.any():
        raise ValueError(
            f"{dataset.source}: the teacher is sure of no head of at least {_SMALLEST_BOX} px in it"
        )
    landmarks = np.where(is_sure[:, None, None], labels["landmarks"], np.nan)
    boxes = np.where(is_sure[:, None], box_of(landmarks), large["box"])
    large = large.with_column("rotation", labels["rotation"])
    large = large.with_column("landmarks", landmarks).with_column("box", boxes)
    others = f"{(~is_sure).sum()} more teach their boxes alone, and " * keeps_doubted
    large = large.with_note(
        f"{is_sure.sum()} of {len(dataset)} heads are model-labelled; {others}the rest are left out"
    )
    turned = np.degrees(np.arccos(labels["rotation"][:, 2, 2].clip(-1, 1)))
    counts = np.where(is_sure, 1 + np.digitize(turned, (35, 60)), 2 * keeps_doubted)
    return replace(large.select(np.repeat(np.arange(len(large)), counts)), teacher=name)


def _digest(model: Model) -> str:
    tensors = (np.asarray(model.tensors[key]).tobytes() for key in sorted(model.tensors))
    return hashlib.sha256(b"".join(tensors)).hexdigest()[:16]


def _labels(samples: Dataset, teacher: Model) -> np.ndarray:
    pictures, boxes = samples.stored()
    located = read_boxes(locator_of(teacher), pictures, boxes)
    views = [
        read_crops(teacher, pictures, crops_round(teacher, located.box, located.rotation, *view))
        for view in _VIEWS
    ]
    mean = with_locator(teacher, views, located)
    gaps = [rotations.geodesic_distance(view.rotation, mean.rotation) for view in views]
    # A box round a face in profile is far from the head's centre, and smaller than the head.
    reach = np.maximum(size_of(boxes), size_of(mean.box)).max(-1)
    shift = np.abs(centre_of(mean.box) - centre_of(boxes)).max(-1) / reach
    labels = np.zeros(len(samples), _LABELS)
    labels["rotation"], labels["landmarks"] = mean.rotation, samples.in_original(mean.landmarks)
    labels["doubt"] = np.where(
        (shift > 0.45) | (mean.score < 0.5), np.inf, np.degrees(np.max(gaps, 0))
    )
    return labels
