"""Matching the rows of somebody's file to the samples of datasets."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from hpe_jax.geometry.boxes import iou
from hpe_jax.io.file_names import rows_by_picture

# A box round a head overlaps the box round its face by about 0.35.
_SAME_HEAD = 0.1
_SAME_BOX = 0.75


def match_rows(
    files: Sequence[str],
    boxes: np.ndarray,
    row_files: Sequence[str],
    row_boxes: np.ndarray,
    where: Callable[[int], str],
) -> np.ndarray:
    """For each sample, the index of its row, or -1. Two rows for one head are an error.

    Boxes, NaN where a row has none, decide only in pictures with several heads or several rows.
    `where` names a row in messages.
    """
    matches = np.full(len(files), -1)
    for samples, rows in rows_by_picture(files, row_files, where):
        if len(samples) == len(rows) == 1:
            matches[samples[0]] = rows[0]
            continue
        name, given = row_files[rows[0]], row_boxes[rows]
        if np.isnan(given).any():
            if len(samples) > 1:
                raise ValueError(
                    f"{where(rows[0])}: {name} shows {len(samples)} heads, "
                    "so its rows need x0, y0, x1, y1"
                )
            raise ValueError(f"{where(rows[1])}: a duplicate row for {name}")
        same = np.triu(iou(given[:, None], given) > _SAME_BOX, 1)
        if same.any():
            raise ValueError(
                f"{where(rows[same.any(0).argmax()])}: a duplicate row for a head in {name}"
            )
        fit = iou(boxes[samples][:, None], given)
        for sample, row in zip(*linear_sum_assignment(-fit), strict=True):
            if fit[sample, row] > _SAME_HEAD:
                matches[samples[sample]] = rows[row]
    return matches
