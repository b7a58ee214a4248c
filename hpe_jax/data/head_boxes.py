"""A box round each whole head, for the networks that locate heads."""

import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.geometry.boxes import box_of
from hpe_jax.geometry.head_box import head_box_of
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.weights import Model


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
    all_heads = np.empty(len(whole), object)
    for rows in whole.by_file():
        together = boxes[rows if dataset.has_heads else []]
        for row in rows:
            all_heads[row] = together
    return (
        whole.with_column("head_box", boxes)
        .with_column("all_heads", all_heads)
        .select(dataset.rows)
    )
