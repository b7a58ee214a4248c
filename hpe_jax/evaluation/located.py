"""Scoring through the estimator, as users run it: without boxes."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.head_boxes import with_head_boxes
from hpe_jax.geometry.boxes import iou
from hpe_jax.inference import Estimator
from hpe_jax.io.progress import progress_bar

_SAME_HEAD = 0.3


def detected(estimator: Estimator, samples: Dataset) -> tuple[np.ndarray, int]:
    """Each sample's pose along its viewing ray, or NaN; and how many other heads were found."""
    labelled, files = with_head_boxes(samples)["head_box"], samples.by_file()
    poses, others = np.full((len(samples), 3, 3), np.nan, np.float32), 0
    found = estimator.batch(samples.original(rows[0]) for rows in files)
    with progress_bar() as bar:
        for rows in bar.track(files, description=samples.source):
            heads = next(found)
            fit = iou(labelled[rows][:, None], np.reshape([head.box for head in heads], (-1, 4)))
            pairs = [
                p for p in zip(*linear_sum_assignment(-fit), strict=True) if fit[p] > _SAME_HEAD
            ]
            for label, head in pairs:
                poses[rows[label]] = heads[head].rotation
            others += len(heads) - len(pairs)
    return poses, others
