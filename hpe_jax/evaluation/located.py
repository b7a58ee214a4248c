"""Scoring through the estimator, as users run it: with re-crops, and with or without boxes."""

from collections import defaultdict

import numpy as np
from scipy.optimize import linear_sum_assignment

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.head_batches import with_head_boxes
from hpe_jax.geometry.boxes import iou
from hpe_jax.inference import Estimator
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.io.ahead import read_ahead
from hpe_jax.io.progress import progress_bar
from hpe_jax.weights import Model

_SAME_HEAD = 0.3


def recropped(model: Model, samples: Dataset) -> np.ndarray:
    """Each sample's pose along its viewing ray, from its box."""
    stored = read_ahead(map(Dataset.stored, samples.chunks(64, samples.source)))
    return np.concatenate([read_boxes(model, *chunk).rotation for chunk in stored])


def detected(estimator: Estimator, samples: Dataset) -> tuple[np.ndarray, int]:
    """The same from the whole pictures, NaN for heads that were not found; and the other finds."""
    labelled, rows_of = with_head_boxes(samples)["head_box"], defaultdict(list)
    for row, file in enumerate(samples["file"]):
        rows_of[file].append(row)
    poses, others = np.full((len(samples), 3, 3), np.nan, np.float32), 0
    pictures = read_ahead(samples.original(rows[0]) for rows in rows_of.values())
    with progress_bar() as bar:
        for rows in bar.track(rows_of.values(), description=samples.source):
            heads = estimator(next(pictures))
            fit = iou(labelled[rows][:, None], np.reshape([head.box for head in heads], (-1, 4)))
            pairs = [
                p for p in zip(*linear_sum_assignment(-fit), strict=True) if fit[p] > _SAME_HEAD
            ]
            for label, head in pairs:
                poses[rows[label]] = heads[head].rotation
            others += len(heads) - len(pairs)
    return poses, others
